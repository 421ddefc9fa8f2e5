// A system prompt as lines, each with what it stands under: a tag, a heading, or the line that leads into its list.

import * as zlib from "node:zlib";

// pi's loader sends each use of an import through a proxy, which would take as long as all the rest for a line.
const { crc32 } = zlib;

/** Enough to tell lines apart. A collision costs a re-read at worst. */
const HASH_MASK = 0xffffff;
/** The hashes below are free for other uses. */
const MIN_HASH = 2;

const OPENING_TAG = /^\s*<([A-Za-z][\w:.-]*)(?:\s[^<>]*)?(?<!\/)>\s*$/;
const CLOSING_TAG = /^\s*<\/([A-Za-z][\w:.-]*)>\s*$/;
const MAY_OPEN_BLOCK = /^\s*[`~<1]|^( {4}|\t)|\|/;
const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
const OPEN_COMMENT = /^\s*<!--(?!.*-->)/;
const TABLE_ROW = /^\s*\||^[\s:-]+\|[\s:|-]+$/;
/** Markdown numbers such steps itself, so only their place tells their order. */
const FIRST_STEP = /^\s*1[.)]\s/;
const INDENTED = /^( {4}|\t)/;
const CODE_OR_COMMENT = /^(`[^`]+`|<!--.*-->)$/;
const HEADING = /^#{1,6}(?=\s)/;
const ITEM = /^\s*(?:[-*+]|\d+[.)])\s/;
const UNDERLINE = /^(={3,}|-{3,})\s*$/;
const BOLD = /^[^\w*]{0,4}(\*\*|__)[^*_]+\1[:：]?\s*$/;
const LEAD_IN = /[:：][*_]{0,2} {0,2}$/;
/** The commonest line, which need not be tried against the other patterns. */
const SENTENCE = /^[A-Z].*\.$/;
const SENTENCE_END = /[.!?:>]$/;
/** pi's ends of the user's texts, which also end a block that one has left open. */
const TEXT_END = /^<\/(project_instructions|addendum|cwd)>$/;

/** More lines than this without a break are rules of their own, and no paragraph. */
const MAX_LEAD_LINES = 8;

const NO_GAP: readonly string[] = [];

/** A line stands under the nearest earlier one of a lower rank. Headings have ranks 1 to 6. */
const RANK = { tag: 0, bold: 7, leadIn: 8, text: 9, continued: 10, code: 11, nested: 12 };

/** A line that is not empty, or a whole block: code, a comment, a table or steps. */
export interface Line {
  /** Without its line ending. */
  text: string;
  endsInReturn: boolean;
  /** The empty lines before it, each "" or "\r". */
  gap: readonly string[];
  /** On the last line of a text, the empty lines after it. */
  trail: readonly string[];
  /** Which of the prompt's texts it is in. */
  block: number;
  /** Of its text, of all that it stands under, and of whether it opens an element. */
  hash: number;
  rank: number;
  parent?: Line;
  /** On a line that others stand under, the lines before it in its paragraph. */
  lead?: Line[];
  /** On an opening tag, the closing one. That has the opening tag for its parent. */
  closer?: Line;
  isCloser: boolean;
}

/** `opening` is the first line of pi's own prompt, which no heading of an extension's covers. */
export function outline(texts: readonly string[], opening?: string): Line[] {
  const lines = texts.flatMap(splitLines);
  pairTags(lines.filter(({ text }) => text.includes(">")));
  /** The nearest line that the next may stand under. */
  let open: Line | undefined;
  let openTags = 0;
  lines.forEach((line, index) => {
    const startsAnew = openTags === 0 && line.text === opening;
    const isOuterTag = openTags === 0 && line.closer !== undefined;
    const rank = line.isCloser || startsAnew || isOuterTag
      ? RANK.tag
      : rankOf(line, lines[index - 1], lines[index + 1]);
    // A lead-in reaches to the end of the paragraph that it leads into.
    const endsLeadIn = rank === RANK.text && line.gap.length > 0 && open?.rank !== RANK.leadIn;
    const reach = endsLeadIn ? RANK.leadIn : rank;
    while (open && !open.closer && open.rank >= reach) open = open.parent;

    line.parent = open;
    line.rank = rank;
    if (open && open === lines[index - 1]) open.lead = listLead(lines, index - 1);
    const seed = (open?.hash ?? 0) + (line.closer ? 1 : 0);
    line.hash = MIN_HASH + (crc32(line.text, seed) & HASH_MASK);
    if (line.isCloser) {
      open = open?.parent;
      openTags--;
    } else if (line.closer) {
      open = line;
      openTags++;
    } else if (!startsAnew) {
      open = line;
    }
  });
  return lines;
}

export function toLine(text: string, block = 0, gap = NO_GAP, endsInReturn = false): Line {
  return { text, endsInReturn, gap, trail: NO_GAP, block, hash: 0, rank: 0, parent: undefined, isCloser: false };
}

/** What a line stands under, the outermost first. */
export function listParents(line: Line): Line[] {
  const parents: Line[] = [];
  for (let parent = line.parent; parent; parent = parent.parent) parents.push(parent);
  return parents.reverse();
}

function rankOf({ text, gap }: Line, before: Line | undefined, after: Line | undefined): number {
  const underline = after?.gap.length === 0 && UNDERLINE.exec(after.text);
  if (!underline && SENTENCE.test(text)) return RANK.text;
  if (!text.trim()) return Infinity;
  const heading = HEADING.exec(text);
  if (heading) return heading[0].length;
  // An item stands under text that is indented as far, which is the rest of the item above.
  const indent = text.search(/\S/);
  if (ITEM.test(text)) return RANK.nested + 2 * indent + 1;
  if (indent > 0) return RANK.nested + 2 * indent;
  if (text.includes("\n") || CODE_OR_COMMENT.test(text)) return RANK.code;
  if (underline) return underline[0].startsWith("=") ? 1 : 2;
  if (BOLD.test(text)) return RANK.bold;
  if (LEAD_IN.test(text)) return RANK.leadIn;
  const continues = gap.length === 0 && /^\p{Ll}/u.test(text) && before && !SENTENCE_END.test(before.text);
  return continues ? RANK.continued : RANK.text;
}

function listLead(lines: readonly Line[], last: number): Line[] {
  let first = last;
  while (first > 0 && isOneParagraph(lines[first - 1], lines[first])) {
    if (last - first === MAX_LEAD_LINES) return [];
    first--;
  }
  return lines.slice(first, last);
}

function isOneParagraph(line: Line, next: Line): boolean {
  const isProse = ({ rank, closer }: Line): boolean => rank >= RANK.leadIn && rank <= RANK.continued && !closer;
  return next.gap.length === 0 && next.block === line.block && isProse(line) && isProse(next);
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
    const gap = gapStart === index ? NO_GAP : raws.slice(gapStart, index);
    lines.push(toLine(text, block, gap, endsInReturn));
    index = last;
    gapStart = last + 1;
  }
  if (lines.length > 0) lines.at(-1)!.trail = raws.slice(gapStart);
  return lines;
}

/** The last line of the block that begins at `first`. Any other line is its own last. */
function findLastOfBlock(raws: readonly string[], first: number): number {
  const isLast = MAY_OPEN_BLOCK.test(raws[first]) && describeBlockEnd(raws, first);
  if (!isLast) return first;
  for (let index = first + 1; index < raws.length; index++) {
    if (TEXT_END.test(raws[index])) return index - 1;
    if (isLast(index)) return index;
  }
  return raws.length - 1;
}

function describeBlockEnd(raws: readonly string[], first: number): ((index: number) => boolean) | undefined {
  const raw = raws[first];
  const fence = FENCE.exec(raw)?.[1];
  if (fence) return (index) => raws[index].trim().startsWith(fence) && !raws[index].replaceAll(fence[0], "").trim();
  if (OPEN_COMMENT.test(raw)) return (index) => raws[index].includes("-->");
  const [before, next = ""] = [raws[first - 1], raws[first + 1]];
  if (raw.includes("|") && TABLE_ROW.test(next)) return (index) => !raws[index + 1]?.includes("|");
  if (FIRST_STEP.test(raw) && FIRST_STEP.test(next)) return (index) => !FIRST_STEP.test(raws[index + 1] ?? "");
  const isCode = before?.trim() === "" && INDENTED.test(raw) && !ITEM.test(raw) && INDENTED.test(next);
  if (isCode) return (index) => !INDENTED.test(raws[index + 1] ?? "");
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
    while (closes && counts.get(closes) && !line.isCloser) {
      const opener = open.pop()!;
      counts.set(opener.name, counts.get(opener.name)! - 1);
      if (opener.name !== closes) continue;
      opener.line.closer = line;
      line.isCloser = true;
    }
  }
}
