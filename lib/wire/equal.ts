// Equality as a provider's cache has it: blind to markers. This walks the whole conversation at each request, and pi's
// loader sends each use of an import through a proxy, so the loops use none.

import type { Fields } from "../json.ts";
import * as markers from "./breakpoints.ts";

const { isBreakpointBlock, BREAKPOINT_FIELD } = markers;

/** How many leading items two conversations have in common. */
export function countShared(earlier: readonly Fields[], later: readonly Fields[]): number {
  const index = earlier.findIndex((item, at) => !sameContent(item, later[at]));
  return index < 0 ? earlier.length : index;
}

export function sameContent(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  // To mark plain text, pi-ai wraps it in a block.
  if (typeof a === "string") return Array.isArray(b) && sameContent([{ type: "text", text: a }], b);
  if (typeof b === "string") return sameContent(b, a);
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a) || Array.isArray(b)) return Array.isArray(a) && Array.isArray(b) && sameBlocks(a, b);
  if (ArrayBuffer.isView(a) && ArrayBuffer.isView(b)) return a.byteLength === b.byteLength;
  return sameFields(a as Fields, b as Fields);
}

function sameFields(a: Fields, b: Fields): boolean {
  for (const key in a) {
    if (a[key] !== b[key] && key !== BREAKPOINT_FIELD && !sameContent(a[key], b[key])) return false;
  }
  for (const key in b) {
    if (a[key] === undefined && b[key] !== undefined && key !== BREAKPOINT_FIELD) return false;
  }
  return true;
}

function sameBlocks(a: unknown[], b: unknown[]): boolean {
  const length = countBlocks(a);
  if (length !== countBlocks(b)) return false;
  for (let index = 0; index < length; index++) {
    if (!sameContent(a[index], b[index])) return false;
  }
  return true;
}

function countBlocks(blocks: unknown[]): number {
  return isBreakpointBlock(blocks.at(-1)) ? blocks.length - 1 : blocks.length;
}
