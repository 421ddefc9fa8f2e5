// This file adds cache breakpoints for GPT-5.6 and later, on OpenAI's Responses API.

import { type Fields, getAt, listRecords, setAt } from "../json.ts";
import { GPT_FIELD } from "./breakpoints.ts";
import { responses } from "./responses.ts";

/** A request may save four prefixes, and the provider takes one of those for the end of the request. */
const MAX_BREAKPOINTS = 3;

/** In "explicit" mode the provider saves nothing unasked. pi-ai switches the cache off in that way. */
export function isGptCacheOff(payload: unknown): boolean {
  return getAt(payload, "prompt_cache_options.mode") === "explicit" && countBreakpoints(listItems(payload)) === 0;
}

/**
 * Puts a breakpoint on the last user message or tool result before each of these items, since a reply takes none.
 * Breakpoints that another extension has set stay, and the latest of ours get the room that is left.
 */
export function addGptBreakpoints(payload: unknown, indexes: readonly number[]): unknown {
  const items = listItems(payload);
  let hasAdded = false;
  for (const index of indexes.toSorted((a, b) => b - a)) {
    const at = items.slice(0, index).findLastIndex(takesBreakpoint);
    if (at < 0 || countBreakpoints(items) >= MAX_BREAKPOINTS) continue;
    const blocks = toBlocks(items[at]);
    const textAt = blocks.findLastIndex(isText);
    if (blocks[textAt][GPT_FIELD]) continue;
    const text = { ...blocks[textAt], [GPT_FIELD]: { mode: "explicit" } };
    items[at] = { ...items[at], [findContentKey(items[at])]: blocks.with(textAt, text) };
    hasAdded = true;
  }
  return hasAdded ? setAt(payload, responses.itemsAt, items) : payload;
}

function listItems(payload: unknown): Fields[] {
  return listRecords(getAt(payload, responses.itemsAt));
}

function countBreakpoints(items: readonly Fields[]): number {
  return items.flatMap(toBlocks).filter((block) => block[GPT_FIELD]).length;
}

function takesBreakpoint(item: Fields): boolean {
  const role = responses.roleOf(item);
  return (role === "user" || role === "tool") && toBlocks(item).some(isText);
}

function findContentKey(item: Fields): string {
  return responses.roleOf(item) === "tool" ? "output" : "content";
}

function toBlocks(item: Fields): Fields[] {
  const content = item[findContentKey(item)];
  return typeof content === "string" ? [{ type: "input_text", text: content }] : listRecords(content);
}

function isText({ type, text }: Fields): boolean {
  return type === "input_text" && text !== "";
}
