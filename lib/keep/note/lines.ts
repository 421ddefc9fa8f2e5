// The lines of a Markdown text, and how a note can point at one.

import { openingOf } from "../../text.ts";

const FENCE = /^\s*(`{3,}|~{3,})(.*)/;
const HEADING = /^(#{1,6})\s+\S/;
const BARE_TAG = /^\s*<\/?[\w-]+>\s*$/;

export interface Line {
  text: string;
  /** The fence of the code block that is open before it, or "". */
  fence: string;
  /** Its index among all lines of the text, the blank ones too. */
  index: number;
  /** The headings that it stands under, outermost first. A heading does not stand under itself. */
  headings: string[];
  /** Whether it has words, and no other line opens with the same ones. */
  isUnique: boolean;
}

/** Blank lines count only inside a code block. */
export function listLines(whole: string): Line[] {
  const all = whole.trimEnd().split("\n");
  const alike = Map.groupBy(all, openingOf);
  const lines: Line[] = [];
  let fence = "";
  let headings: string[] = [];
  for (const [index, text] of all.entries()) {
    const level = fence ? 0 : levelOf(text);
    if (level > 0) headings = headings.filter((heading) => levelOf(heading) < level);
    const isUnique = hasWords(text) && alike.get(openingOf(text))!.length === 1;
    if (fence || !isBlank(text)) lines.push({ text, fence, index, headings, isUnique });
    if (level > 0) headings = [...headings, text];

    const [, marks = "", info = ""] = text.match(FENCE) ?? [];
    if (!fence) fence = marks;
    else if (marks.startsWith(fence) && isBlank(info)) fence = "";
  }
  return lines;
}

function levelOf(text: string): number {
  return text.match(HEADING)?.[1].length ?? 0;
}

export function isBlank(text: string): boolean {
  return text.trim() === "";
}

/** Whether a line says something by itself, as a fence, a bare tag or a rule does not. */
export function hasWords(text: string): boolean {
  return /[\p{L}\p{N}]/u.test(text) && !FENCE.test(text) && !BARE_TAG.test(text);
}
