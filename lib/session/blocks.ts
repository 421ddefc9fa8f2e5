// This file splits a system prompt into blocks. It goes by Markdown's layout alone, and never by what the words say.

const OPENING_TAG = /^\s*<([A-Za-z][\w:.-]*)(?:\s[^<>]*)?(?<!\/)>\s*$/;
const CLOSING_TAG = /^\s*<\/([A-Za-z][\w:.-]*)>\s*$/;
const HEADING = /^\s{0,3}(#{1,6})\s/;
const UNDERLINE = /^(={3,}|-{3,})\s*$/;
const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
const OPEN_COMMENT = /^\s*<!--(?!.*-->)/;
const ITEM = /^\s*(?:[-*+]|\d+[.)])\s/;
const INDENTED = /^[ \t]+\S/;
/** pi puts these after the user's texts, so they also end a code block or a comment that was left open. */
const END_OF_USER_TEXT = /^<\/(project_instructions|addendum|cwd)>$/;

export type BlockKind =
  | { type: "opening-tag" | "closing-tag"; name: string }
  | { type: "heading"; level: number }
  /** A list item, a code block, a table or a comment is "listed". A line of only spaces is "blank". */
  | { type: "prose" | "listed" | "indented" | "blank" };

/**
 * The smallest piece of a prompt that can move. Each line of a paragraph is one, so that a rule can be appended to a
 * file without an empty line before it. Their hashes tie those lines together: see `outline`.
 */
export interface RawBlock {
  kind: BlockKind;
  /** The text, without its last line ending. */
  text: string;
  endsInReturn: boolean;
  /** The empty lines before it. Each is "" or "\r". */
  gap: readonly string[];
  /** The last block of a text also has the empty lines after it. */
  trail: readonly string[];
  /** A system prompt may come as several texts. This says which of them the block is in. */
  textIndex: number;
}

export function splitBlocks(prompt: string, textIndex: number): RawBlock[] {
  const lines = prompt.split("\n");
  const blocks: RawBlock[] = [];
  let gapStart = 0;
  for (let first = 0; first < lines.length; first++) {
    if (lines[first] === "" || lines[first] === "\r") continue;
    const { kind, last } = readBlock(lines, first);
    const raw = lines.slice(first, last + 1).join("\n");
    const endsInReturn = raw.endsWith("\r");
    const text = endsInReturn ? raw.slice(0, -1) : raw;
    blocks.push({ kind, text, endsInReturn, gap: lines.slice(gapStart, first), trail: [], textIndex });
    first = last;
    gapStart = last + 1;
  }
  if (blocks.length > 0) blocks.at(-1)!.trail = lines.slice(gapStart);
  return blocks;
}

/** Returns the kind of the block that begins at line `first`, and the number of its last line. */
function readBlock(lines: readonly string[], first: number): { kind: BlockKind; last: number } {
  const line = lines[first];
  const boundary = readBoundary(line);
  if (boundary) return { kind: boundary, last: first };
  if (line.trim() === "") return { kind: { type: "blank" }, last: first };

  const listed: BlockKind = { type: INDENTED.test(line) ? "indented" : "listed" };
  const fence = FENCE.exec(line)?.[1];
  if (fence) return { kind: listed, last: findEnd(lines, first, (later) => closesFence(later, fence)) };
  if (OPEN_COMMENT.test(line)) return { kind: listed, last: findEnd(lines, first, (later) => later.includes("-->")) };

  let last = first;
  while (last + 1 < lines.length && continues(lines[last], lines[last + 1])) last++;
  if (ITEM.test(line) || INDENTED.test(line) || isTableRow(line) && last > first) return { kind: listed, last };

  const underline = UNDERLINE.exec(lines[first + 1] ?? "")?.[1];
  const lineBefore = lines[first - 1] ?? "";
  const standsAlone = lineBefore.trim() === "" || readBoundary(lineBefore) !== undefined;
  if (!underline || !standsAlone) return { kind: { type: "prose" }, last };
  return { kind: { type: "heading", level: underline.startsWith("=") ? 1 : 2 }, last: first + 1 };
}

/** A tag on a line of its own, or a heading, begins or ends a section. */
function readBoundary(line: string): BlockKind | undefined {
  const opened = OPENING_TAG.exec(line)?.[1];
  if (opened) return { type: "opening-tag", name: opened };
  const closed = CLOSING_TAG.exec(line)?.[1];
  if (closed) return { type: "closing-tag", name: closed };
  const hashes = HEADING.exec(line)?.[1];
  return hashes ? { type: "heading", level: hashes.length } : undefined;
}

function continues(line: string, next: string): boolean {
  if (ITEM.test(next) || FENCE.test(next) || OPEN_COMMENT.test(next) || readBoundary(next)) return false;
  return INDENTED.test(next) || isTableRow(line) && isTableRow(next);
}

function isTableRow(line: string): boolean {
  return line.includes("|") && !ITEM.test(line);
}

function closesFence(line: string, fence: string): boolean {
  const marks = line.trim();
  return marks.startsWith(fence) && marks.replaceAll(fence[0], "") === "";
}

function findEnd(lines: readonly string[], first: number, isEnd: (line: string) => boolean): number {
  for (let index = first + 1; index < lines.length; index++) {
    if (END_OF_USER_TEXT.test(lines[index])) return index - 1;
    if (isEnd(lines[index])) return index;
  }
  return lines.length - 1;
}
