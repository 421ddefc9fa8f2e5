// Cache markers say up to where a provider should cache. pi-ai moves them with each request, and they are not content.

import { type Fields, getAt, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";

/** A field of a block, in Anthropic's format, which some Chat Completions providers take too. */
export const BREAKPOINT_FIELD = "cache_control";

/** Claude refuses a request with more. */
const MAX_BREAKPOINTS = 4;
/** Where a marker can be besides the conversation, in the order in which Claude reads. */
const HEAD_PATHS = ["tools", "toolConfig.tools", "system"];
/** The types of block that take a marker and can end a message. Bedrock's blocks have a key instead. */
const MARKABLE = ["text", "image", "tool_use", "tool_result", "toolUse", "toolResult"];

/** Bedrock's marker is a block of its own, at the end. */
export function isBreakpointBlock(block: unknown): boolean {
  return (block as Fields | undefined)?.cachePoint !== undefined;
}

export function hasBreakpoint(item: Fields): boolean {
  return Array.isArray(item.content) && item.content.some((block) => isMarked(block ?? {}));
}

function isMarked(block: Fields): boolean {
  return block[BREAKPOINT_FIELD] !== undefined || isBreakpointBlock(block);
}

export function removeBreakpoint(item: Fields): Fields {
  return hasBreakpoint(item) ? { ...item, content: listRecords(item.content).flatMap(unmark) } : item;
}

/** An item or a tool as its provider reads it: without a marker, and with its text in a block. */
export function toPlain(item: Fields): Fields {
  const [plain] = unmark(removeBreakpoint(item));
  return typeof item.content === "string" ? { ...plain, content: listBlocks(item) } : plain;
}

function unmark(block: Fields): Fields[] {
  const { [BREAKPOINT_FIELD]: _marker, ...rest } = block;
  return isBreakpointBlock(block) ? [] : [rest];
}

/** Puts a marker like pi's own just before each of these items. A payload without one in its messages gets none. */
export function markBefore(wire: Wire, payload: unknown, indexes: readonly number[]): unknown {
  const items = listRecords(getAt(payload, wire.itemsAt));
  const model = listRecords(items.findLast(hasBreakpoint)?.content).findLast(isMarked);
  if (!model) return payload;
  const ours = new Set<Fields>();
  for (const index of indexes) {
    const at = items.findLastIndex((item, at) => at < index && wire.roleOf(item) !== "system" && canMark(item));
    if (at < 0) continue;
    items[at] = mark(removeBreakpoint(items[at]), model);
    ours.add(items[at]);
  }
  return limitBreakpoints(wire, setAt(payload, wire.itemsAt, items), ours);
}

function listBlocks({ content }: Fields): Fields[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : listRecords(content);
}

function canMark(item: Fields): boolean {
  const last = listBlocks(item).findLast((block) => !isBreakpointBlock(block));
  return last !== undefined && last.text !== "" && MARKABLE.some((type) => last.type === type || type in last);
}

function mark(item: Fields, model: Fields): Fields {
  const blocks = listBlocks(item);
  if (isBreakpointBlock(model)) return { ...item, content: [...blocks, model] };
  return { ...item, content: blocks.with(-1, { ...blocks.at(-1), [BREAKPOINT_FIELD]: model[BREAKPOINT_FIELD] }) };
}

/** The earliest markers give way, but not those of the items in `ours`. */
function limitBreakpoints(wire: Wire, payload: unknown, ours: ReadonlySet<Fields>): unknown {
  const items = listRecords(getAt(payload, wire.itemsAt));
  const lists = [...HEAD_PATHS.map((path) => getAt(payload, path)), ...items.map(({ content }) => content)];
  let surplus = lists.flatMap(listRecords).filter(isMarked).length - MAX_BREAKPOINTS;
  const thin = (blocks: unknown): Fields[] =>
    listRecords(blocks).flatMap((block) => isMarked(block) && surplus-- > 0 ? unmark(block) : [block]);

  let limited = payload;
  for (const path of HEAD_PATHS) {
    const blocks = getAt(payload, path);
    if (Array.isArray(blocks)) limited = setAt(limited, path, thin(blocks));
  }
  const mayYield = (item: Fields): boolean => surplus > 0 && hasBreakpoint(item) && !ours.has(item);
  const thinned = items.map((item) => mayYield(item) ? { ...item, content: thin(item.content) } : item);
  return setAt(limited, wire.itemsAt, thinned);
}
