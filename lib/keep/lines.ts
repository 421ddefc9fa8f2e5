// The lines of a Markdown text, and how a note can point at one.

/** This much of a long line is enough to point at it. */
const QUOTED_CHARS = 80;

const FENCE = /^\s*(`{3,}|~{3,})(.*)/;
const HEADING = /^(#{1,6})\s+\S/;
const BARE_TAG = /^\s*<\/?[\w-]+>\s*$/;

export interface Line {
  text: string;
  /** The fence of the code block that is open before it, or "". */
  fence: string;
  /** Its index among all lines of the text, the blank ones too. */
  index: number;
}

/** How a note names a line: by all its words, or by its first. */
export interface Landmark {
  words: string;
  isWhole: boolean;
}

/** Blank lines count only inside a code block. */
export function listLines(text: string): Line[] {
  const lines: Line[] = [];
  let fence = "";
  for (const [index, line] of text.trimEnd().split("\n").entries()) {
    if (fence || !isBlank(line)) lines.push({ text: line, fence, index });
    const [, marks = "", info = ""] = line.match(FENCE) ?? [];
    if (!fence) fence = marks;
    else if (marks.startsWith(fence) && isBlank(info)) fence = "";
  }
  return lines;
}

export function isBlank(text: string): boolean {
  return text.trim() === "";
}

/** Whether a line says something by itself, as a fence, a bare tag or a rule does not. */
export function hasWords(text: string): boolean {
  return /[\p{L}\p{N}]/u.test(text) && !FENCE.test(text) && !BARE_TAG.test(text);
}

export function toLandmark(text: string): Landmark {
  const characters = [...text.slice(0, 2 * QUOTED_CHARS)];
  return { words: characters.slice(0, QUOTED_CHARS).join(""), isWhole: characters.length < QUOTED_CHARS };
}

/** For each line, the headings that it stands under, outermost first. A heading does not stand under itself. */
export function listHeadings(lines: readonly Line[]): string[][] {
  let open: string[] = [];
  return lines.map(({ text, fence }) => {
    const level = fence ? 0 : levelOf(text);
    if (level === 0) return open;
    const above = open.filter((heading) => levelOf(heading) < level);
    open = [...above, text];
    return above;
  });
}

function levelOf(text: string): number {
  return text.match(HEADING)?.[1].length ?? 0;
}
