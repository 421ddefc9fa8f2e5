// The edits that turn one piece's text into another. They are placed by landmarks: lines that occur once in the old
// text and once in the new, so that a reader who applies the edits in order finds exactly one spot for each.

import { sum } from "../../numbers.ts";
import { openingOf } from "../../text.ts";
import { diffLines, type Hunk } from "../diff.ts";
import { hasWords, isBlank, type Line, listLines } from "./lines.ts";

export type Edit =
  & { headings: string[]; added: string; removed: string }
  & (
    | { kind: "insert"; after: string }
    /** The removed lines point at their own place. */
    | { kind: "replace" }
    /** The text between two lines, or a line and an end, is given anew. `removed` is what has left the whole prompt. */
    | { kind: "passage"; from?: string; to?: string; text: string }
  );

/** Lines that differ, and the same with the lines around them up to a landmark or an end of the text. */
interface Stretch {
  changed: Hunk;
  wide: Hunk;
}

/** `survives` says whether a line is still somewhere in the prompt. */
export function findEdits(was: string, is: string, survives: (line: string) => boolean): Edit[] {
  const before = listLines(was);
  const after = listLines(is);
  const firstWith = new Map(after.map(({ text }, index) => [openingOf(text), index] as const).reverse());
  const verbatim = is.split("\n");
  const quote = (lines: Line[]): string =>
    lines.length > 0 ? verbatim.slice(lines[0].index, lines.at(-1)!.index + 1).join("\n") : "";

  return listStretches(before, after).map(({ changed, wide }): Edit => {
    const old = before.slice(changed.beforeStart, changed.beforeEnd);
    const fresh = after.slice(changed.afterStart, changed.afterEnd);
    const top = wide.afterStart > 0 ? after[wide.afterStart - 1] : undefined;
    const headings = top?.headings ?? [];
    const added = quote(fresh);
    const worded = old.map(({ text }) => text).filter(hasWords);

    // A short form must be enough to find the place, and must not withdraw a line that is still in the prompt.
    if (!hasBlankEdge(old) && !hasBlankEdge(fresh) && !worded.some(survives)) {
      const removed = old.map(({ text }) => text).join("\n");
      const above = after[changed.afterStart - 1];
      if (old.length === 0 && top && top === above) {
        return { kind: "insert", after: top.text, headings, added, removed };
      }
      // An earlier edit may have brought in a line that opens with the same words.
      const isFound = old[0]?.isUnique && (firstWith.get(openingOf(old[0].text)) ?? Infinity) >= changed.afterStart;
      if (isFound) return { kind: "replace", headings: (fresh[0] ?? above)?.headings ?? [], added, removed };
    }
    const text = quote(after.slice(Math.max(wide.afterStart - 1, 0), wide.afterEnd + 1));
    const removed = worded.filter((line) => !survives(line)).join("\n");
    return { kind: "passage", from: top?.text, to: after.at(wide.afterEnd)?.text, text, headings, added, removed };
  });
}

function listStretches(before: readonly Line[], after: readonly Line[]): Stretch[] {
  // Whether a blank line counts depends on the code block that is open, so that is part of a line.
  const keysOf = (lines: readonly Line[]): string[] => lines.map(({ fence, text }) => `${fence}\n${text}`);
  const hunks = diffLines(keysOf(before), keysOf(after));
  const isLandmark = (old: number, fresh: number): boolean => before[old].isUnique && after[fresh].isUnique;
  const measure = ({ beforeStart, beforeEnd, afterStart, afterEnd }: Hunk): number =>
    Math.max(countCharacters(before.slice(beforeStart, beforeEnd)), countCharacters(after.slice(afterStart, afterEnd)));

  const stretches: Stretch[] = [];
  for (const [index, changed] of hunks.entries()) {
    const previous = hunks[index - 1];
    const floor = previous?.afterEnd ?? 0;
    const ceiling = hunks[index + 1]?.afterStart ?? after.length;
    const wide = { ...changed };
    while (wide.afterStart > floor && !isLandmark(wide.beforeStart - 1, wide.afterStart - 1)) {
      wide.beforeStart--;
      wide.afterStart--;
    }
    while (wide.afterEnd < ceiling && !isLandmark(wide.beforeEnd, wide.afterEnd)) {
      wide.beforeEnd++;
      wide.afterEnd++;
    }
    // Changes with no landmark between them, or less between them than they have in them, are one rewritten block.
    const gap = countCharacters(after.slice(floor, changed.afterStart));
    const joins = previous && (wide.afterStart === floor || gap <= Math.min(measure(previous), measure(changed)));
    const earlier = joins ? stretches.pop()! : { changed, wide };
    stretches.push({ changed: join(earlier.changed, changed), wide: join(earlier.wide, wide) });
  }
  return stretches;
}

function join({ beforeStart, afterStart }: Hunk, { beforeEnd, afterEnd }: Hunk): Hunk {
  return { beforeStart, beforeEnd, afterStart, afterEnd };
}

function countCharacters(lines: readonly Line[]): number {
  return sum(lines, ({ text }) => text.length + 1);
}

/** A blank line at the edge of a quoted block is too easy to miss. */
function hasBlankEdge(lines: readonly Line[]): boolean {
  return lines.length > 0 && (isBlank(lines[0].text) || isBlank(lines.at(-1)!.text));
}
