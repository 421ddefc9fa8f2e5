// Cache markers say up to where a provider should cache. pi-ai moves them with each request, and they are not content.

import { type Fields, isRecord, listRecords } from "../json.ts";

/** A field of a block, in Anthropic's format, which some Chat Completions providers take too. */
const MARKER_FIELD = "cache_control";

/** Bedrock's marker is a block of its own, at the end. */
function isMarkerBlock(block: unknown): boolean {
  return isRecord(block) && block.cachePoint !== undefined;
}

export function hasMarker(item: Fields): boolean {
  return listRecords(item.content).some((block) => MARKER_FIELD in block || isMarkerBlock(block));
}

export function removeMarker(item: Fields): Fields {
  if (!hasMarker(item)) return item;
  const blocks = listRecords(item.content).filter((block) => !isMarkerBlock(block));
  return { ...item, content: blocks.map(({ [MARKER_FIELD]: _marker, ...block }) => block) };
}

/** Deep equality, blind to markers. */
export function sameContent(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  // To mark plain text, pi-ai wraps it in a block.
  if (typeof a === "string") return Array.isArray(b) && sameContent([{ type: "text", text: a }], b);
  if (typeof b === "string") return sameContent(b, a);
  if (Array.isArray(a) && Array.isArray(b)) return sameBlocks(a, b);
  if (ArrayBuffer.isView(a) && ArrayBuffer.isView(b)) return a.byteLength === b.byteLength;
  return isRecord(a) && isRecord(b) && sameFields(a, b);
}

function sameFields(a: Fields, b: Fields): boolean {
  for (const key in a) {
    if (key !== MARKER_FIELD && !sameContent(a[key], b[key])) return false;
  }
  for (const key in b) {
    if (key !== MARKER_FIELD && !(key in a) && b[key] !== undefined) return false;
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
  return isMarkerBlock(blocks.at(-1)) ? blocks.length - 1 : blocks.length;
}
