// This file adds cache breakpoints for Claude, in the form that the request's own breakpoints have.

import { asRecord, type Fields, getAt, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import {
  CLAUDE_FIELD,
  hasBreakpoint,
  isCachePoint,
  isClaudeBreakpoint,
  removeBreakpoint,
  removeFromBlocks,
} from "./breakpoints.ts";

/** Claude refuses a request with more. One at the top level of the request counts too. */
const MAX_BREAKPOINTS = 4;
/** A breakpoint can be in these lists besides the conversation. They are in the order in which Claude reads them. */
const HEAD_PATHS = ["tools", "toolConfig.tools", "system"];
/** These types of block take a breakpoint and can end a message. Bedrock's blocks have a key in place of a type. */
const TAKING_TYPES = ["text", "image", "tool_use", "tool_result", "toolUse", "toolResult"];

/** Returns the blocks of the request that carry a breakpoint, in order. One at the top level comes last. */
export function listClaudeBreakpoints(wire: Wire, payload: unknown): Fields[] {
  const head = HEAD_PATHS.flatMap((path) => listRecords(getAt(payload, path)));
  const conversation = listBlocksOf(listRecords(getAt(payload, wire.itemsAt)));
  return [...head, ...conversation, asRecord(payload)].filter(isClaudeBreakpoint);
}

/** Puts a breakpoint just before each of these items. A request that has none gets none. */
export function addClaudeBreakpoints(wire: Wire, payload: unknown, indexes: readonly number[]): unknown {
  const existing = listClaudeBreakpoints(wire, payload);
  if (existing.length === 0) return payload;
  const lastExplicit = existing.findLast((block) => block !== payload);
  const items = listRecords(getAt(payload, wire.itemsAt));
  const ours = new Set<Fields>();
  let hasAdded = false;

  for (const index of indexes) {
    const at = items.slice(0, index).findLastIndex((item) => wire.roleOf(item) !== "system" && takesBreakpoint(item));
    if (at < 0) continue;
    if (!endsWithBreakpoint(items[at])) {
      // A breakpoint for an hour must not follow one for five minutes. The lifetime of the next one is always allowed.
      const example = listBlocksOf(items.slice(at + 1)).find(isClaudeBreakpoint) ?? lastExplicit ?? existing[0];
      items[at] = appendBreakpoint(removeBreakpoint(items[at]), example);
      hasAdded = true;
    }
    ours.add(items[at]);
  }
  return hasAdded ? dropSurplus(wire, setAt(payload, wire.itemsAt, items), ours) : payload;
}

function listBlocksOf(items: readonly Fields[]): Fields[] {
  return items.flatMap(({ content }) => listRecords(content));
}

function toBlocks({ content }: Fields): Fields[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : listRecords(content);
}

function takesBreakpoint(item: Fields): boolean {
  const last = toBlocks(item).findLast((block) => !isCachePoint(block));
  if (!last || last.text === "") return false;
  return TAKING_TYPES.some((type) => last.type === type || type in last);
}

function endsWithBreakpoint(item: Fields): boolean {
  return isClaudeBreakpoint(asRecord(toBlocks(item).at(-1)));
}

function appendBreakpoint(item: Fields, example: Fields): Fields {
  const blocks = toBlocks(item);
  if (isCachePoint(example)) return { ...item, content: [...blocks, example] };
  const last = { ...blocks.at(-1), [CLAUDE_FIELD]: example[CLAUDE_FIELD] };
  return { ...item, content: blocks.with(-1, last) };
}

/** The earliest breakpoints give way, but not those of the items in `ours`. */
function dropSurplus(wire: Wire, payload: unknown, ours: ReadonlySet<Fields>): unknown {
  let surplus = listClaudeBreakpoints(wire, payload).length - MAX_BREAKPOINTS;
  const dropFrom = (blocks: unknown): Fields[] =>
    listRecords(blocks).flatMap((block) => {
      if (surplus <= 0 || !isClaudeBreakpoint(block)) return [block];
      surplus--;
      return removeFromBlocks([block]);
    });

  let limited = payload;
  for (const path of HEAD_PATHS) {
    const blocks = getAt(payload, path);
    if (Array.isArray(blocks)) limited = setAt(limited, path, dropFrom(blocks));
  }
  const items = listRecords(getAt(payload, wire.itemsAt)).map((item) => {
    const givesWay = hasBreakpoint(item) && !ours.has(item);
    return givesWay ? { ...item, content: dropFrom(item.content) } : item;
  });
  return setAt(limited, wire.itemsAt, items);
}
