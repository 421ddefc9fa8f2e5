import { findFile, splitSections } from "../session/sections.ts";
import { diffLines, type Hunk } from "./diff.ts";

/** Finding a change's place reads its whole section, and a note of more places would not fit anyway. */
const MAX_PLACES_PER_SECTION = 200;
/** This much of a long line or block is enough to point at it. */
export const EXCERPT_CHARS = 80;

export interface Change {
  section: string;
  /** Set where the section itself came or went. */
  whole?: "added" | "removed";
  file?: string;
  /** The last line with any text before the change, and how many lines up to there end as it does. */
  after?: { line: string; occurrence: number };
  removed: string;
  added: string;
}

/** What differs between two prompts. Line endings, empty lines and the order of sections tell a model nothing. */
export function findChanges(told: string, wanted: string): Change[] {
  const [before, after] = [splitSections(told), splitSections(wanted)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((section): Change[] => {
    const [was, is] = [before.get(section), after.get(section)];
    if (was === is) return [];
    if (was !== undefined && is !== undefined) return findEdits(section, was, is);
    const [removed, added] = [was ?? "", is ?? ""];
    const whole = was === undefined ? "added" : "removed";
    return [{ section, whole, file: findFile("", added + removed), removed, added }];
  });
}

function findEdits(section: string, was: string, is: string): Change[] {
  const [before, after] = [was, is].map((text) => text.split(/\r?\n/));
  const verbatim = is.split("\n");
  let hunks = diffLines(before, after).map((hunk, i, all) => align(hunk, before, after, all[i - 1]?.afterEnd ?? 0));
  if (hunks.length > MAX_PLACES_PER_SECTION) hunks = [span(hunks[0], hunks.at(-1)!)];
  return hunks.flatMap(({ beforeStart, beforeEnd, afterStart, afterEnd }) => {
    const [removed, added] = [before.slice(beforeStart, beforeEnd), verbatim.slice(afterStart, afterEnd)]
      .map((lines) => lines.some(hasText) ? lines.join("\n") : "");
    if (!removed && !added) return [];
    const preceding = after.slice(0, afterStart);
    const line = preceding.findLast(hasText);
    const alike = (other: string): boolean => other.slice(-EXCERPT_CHARS) === line?.slice(-EXCERPT_CHARS);
    return {
      section,
      file: findFile(preceding.join("\n"), added + removed),
      after: line ? { line, occurrence: preceding.filter(alike).length } : undefined,
      removed,
      added,
    };
  });
}

/**
 * An added or removed block can be cut out at several lines if its neighbour starts like it, as skills do.
 * This moves it up, at most to `floor`, for as long as that makes it start further left.
 */
function align(hunk: Hunk, before: string[], after: string[], floor: number): Hunk {
  const { beforeStart, beforeEnd, afterStart, afterEnd } = hunk;
  if (beforeStart < beforeEnd && afterStart < afterEnd || afterStart <= floor) return hunk;
  const [lines, start, end] = beforeStart < beforeEnd
    ? [before, beforeStart, beforeEnd]
    : [after, afterStart, afterEnd];
  const indent = (index: number): number => lines[index].search(/\S|$/);
  if (lines[start - 1] !== lines[end - 1] || indent(start - 1) >= indent(start)) return hunk;
  const up = {
    beforeStart: beforeStart - 1,
    beforeEnd: beforeEnd - 1,
    afterStart: afterStart - 1,
    afterEnd: afterEnd - 1,
  };
  return align(up, before, after, floor);
}

function span({ beforeStart, afterStart }: Hunk, { beforeEnd, afterEnd }: Hunk): Hunk {
  return { beforeStart, beforeEnd, afterStart, afterEnd };
}

function hasText(line: string): boolean {
  return /\S/.test(line);
}
