// A system prompt as lines, each with what it stands under: a tag, a heading, or the line that leads into its list.

import { crc32 } from "node:zlib";

/** Enough to tell lines apart. A collision costs a re-read at worst. */
const HASH_MASK = 0xffffff;
/** The hashes below are free for other uses. */
export const MIN_HASH = 2;

const OPENING_TAG = /^\s*<([A-Za-z][\w:.-]*)(?:\s[^<>]*)?(?<!\/)>\s*$/;
const CLOSING_TAG = /^\s*<\/([A-Za-z][\w:.-]*)>\s*$/;
const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})/;
const HEADING = /^#{1,6}(?=\s)/;
const NESTED = /^(\s*)(?:[-*+]|\d+[.)])\s|^(\s+)\S/;
const LEAD_IN = /:[*_]{0,2}$/;
/** pi's end of a context file, which also ends a code block that the file has left open. */
const FILE_END = "</project_instructions>";

/** A line stands under the nearest earlier one of a lower rank. Headings have ranks 1 to 6. */
const RANK = { tag: 0, text: 7, nested: 8 };

/** A line that is not empty, or a whole code block. */
export interface Line {
  /** Without its line ending. */
  text: string;
  endsInReturn: boolean;
  /** The empty lines before it, each "" or "\r". */
  gap: readonly string[];
  /** On the last line of a text, the empty lines after it. */
  trail?: readonly string[];
  /** Which of the prompt's texts it is in. */
  block: number;
  /** Of its text, of all that it stands under, and of whether it opens an element. */
  hash: number;
  parent?: Line;
  /** On an opening tag, the closing one. That has the opening tag for its parent. */
  closer?: Line;
}

/** `opening` is the first line of pi's own prompt, which no heading of an extension's covers. */
export function outline(texts: readonly string[], opening?: string): Line[] {
  const lines = texts.flatMap(splitLines);
  pairTags(lines);
  const open: { line: Line; rank: number }[] = [];
  let openTags = 0;
  for (const line of lines) {
    const closes = line.parent !== undefined;
    const startsAnew = openTags === 0 && (line.closer !== undefined || line.text === opening);
    const rank = closes || startsAnew ? RANK.tag : rankOf(line.text);
    while (open.length > 0 && open.at(-1)!.rank !== RANK.tag && open.at(-1)!.rank >= rank) open.pop();

    line.parent = open.at(-1)?.line;
    const seed = (line.parent?.hash ?? 0) + (line.closer ? 1 : 0);
    line.hash = MIN_HASH + (crc32(line.text, seed) & HASH_MASK);
    if (closes) {
      open.pop();
      openTags--;
    } else if (line.closer) {
      open.push({ line, rank: RANK.tag });
      openTags++;
    } else if (!startsAnew && (rank !== RANK.text || LEAD_IN.test(line.text))) {
      open.push({ line, rank });
    }
  }
  return lines;
}

export function isCloser(line: Line): boolean {
  return line.parent?.closer === line;
}

/** What a line stands under, the outermost first. */
export function listParents(line: Line): Line[] {
  const parents: Line[] = [];
  for (let parent = line.parent; parent; parent = parent.parent) parents.push(parent);
  return parents.reverse();
}

function rankOf(text: string): number {
  const heading = HEADING.exec(text);
  if (heading) return heading[0].length;
  const nested = NESTED.exec(text);
  return nested ? RANK.nested + (nested[1] ?? nested[2]).length : RANK.text;
}

function splitLines(prompt: string, block: number): Line[] {
  const raws = prompt.split("\n");
  const lines: Line[] = [];
  let gapStart = 0;
  for (let index = 0; index < raws.length; index++) {
    if (raws[index] === "" || raws[index] === "\r") continue;
    const last = findLastOfBlock(raws, index);
    const raw = last === index ? raws[index] : raws.slice(index, last + 1).join("\n");
    const endsInReturn = raw.endsWith("\r");
    const text = endsInReturn ? raw.slice(0, -1) : raw;
    const gap = raws.slice(gapStart, index);
    lines.push({ text, endsInReturn, gap, block, hash: 0, parent: undefined, closer: undefined });
    index = last;
    gapStart = last + 1;
  }
  if (lines.length > 0) lines.at(-1)!.trail = raws.slice(gapStart);
  return lines;
}

/** The last line of the code block that begins at `first`. Any other line is its own last. */
function findLastOfBlock(raws: readonly string[], first: number): number {
  const fence = FENCE.exec(raws[first])?.[1];
  if (!fence) return first;
  for (let index = first + 1; index < raws.length; index++) {
    if (raws[index] === FILE_END) return index - 1;
    const text = raws[index].trim();
    if (text.startsWith(fence) && text === fence[0].repeat(text.length)) return index;
  }
  return raws.length - 1;
}

/** A tag that is never closed is a line like any other. */
function pairTags(lines: readonly Line[]): void {
  const open: { name: string; line: Line }[] = [];
  const counts = new Map<string, number>();
  for (const line of lines) {
    const opens = OPENING_TAG.exec(line.text)?.[1];
    if (opens) {
      open.push({ name: opens, line });
      counts.set(opens, (counts.get(opens) ?? 0) + 1);
    }
    const closes = CLOSING_TAG.exec(line.text)?.[1];
    while (closes && counts.get(closes) && !line.parent) {
      const opener = open.pop()!;
      counts.set(opener.name, counts.get(opener.name)! - 1);
      if (opener.name !== closes) continue;
      opener.line.closer = line;
      line.parent = opener.line;
    }
  }
}
