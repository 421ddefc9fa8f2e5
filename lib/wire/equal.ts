// This file compares parts of two payloads as a provider's cache does, which takes no notice of cache breakpoints.

import { type Fields, isRecord } from "../json.ts";
import { isBreakpointField, isCachePoint, unwrapText } from "./breakpoints.ts";

/** Returns how many leading items two conversations have in common. */
export function countShared(earlier: readonly Fields[], later: readonly Fields[]): number {
  const index = earlier.findIndex((item, at) => !sameContent(item, later[at]));
  return index < 0 ? earlier.length : index;
}

export function sameContent(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  // Plain text has to be wrapped in a block to take a breakpoint.
  if (typeof a === "string") return a === unwrapText(b);
  if (typeof b === "string") return b === unwrapText(a);
  if (Array.isArray(a) && Array.isArray(b)) return sameBlocks(a, b);
  if (ArrayBuffer.isView(a) && ArrayBuffer.isView(b)) return a.byteLength === b.byteLength;
  return isRecord(a) && isRecord(b) && sameFields(a, b);
}

function sameFields(a: Fields, b: Fields): boolean {
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  return [...keys].every((key) => isBreakpointField(key) || sameContent(a[key], b[key]));
}

function sameBlocks(a: readonly unknown[], b: readonly unknown[]): boolean {
  const left = a.filter((block) => !isCachePoint(block));
  const right = b.filter((block) => !isCachePoint(block));
  return left.length === right.length && left.every((block, index) => sameContent(block, right[index]));
}
