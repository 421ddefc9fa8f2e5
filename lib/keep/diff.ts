import { generateUnifiedPatch } from "@earendil-works/pi-coding-agent";
import type { Splice } from "../session/entries.ts";

/** pi's diff is quadratic, so it is never given more lines than this. */
const MAX_DIFF_LINES = 400;

/** `before.slice(beforeStart, beforeEnd)` became `after.slice(afterStart, afterEnd)`. */
export interface Hunk {
  beforeStart: number;
  beforeEnd: number;
  afterStart: number;
  afterEnd: number;
}

export function diffLines(before: readonly string[], after: readonly string[]): Hunk[] {
  // Numbers stand in for the lines, which makes comparing cheap and keeps their content out of the patch's syntax.
  const ids = new Map([...before, ...after].map((line, index) => [line, index]));
  const [a, b] = [before, after].map((lines) => lines.map((line) => ids.get(line)!));

  function diff(beforeStart: number, beforeEnd: number, afterStart: number, afterEnd: number): Hunk[] {
    const bothLeft = (): boolean => beforeStart < beforeEnd && afterStart < afterEnd;
    while (bothLeft() && a[beforeStart] === b[afterStart]) {
      beforeStart++;
      afterStart++;
    }
    while (bothLeft() && a[beforeEnd - 1] === b[afterEnd - 1]) {
      beforeEnd--;
      afterEnd--;
    }
    if (beforeStart === beforeEnd && afterStart === afterEnd) return [];

    const [left, right] = [a.slice(beforeStart, beforeEnd), b.slice(afterStart, afterEnd)];
    if (left.length + right.length <= MAX_DIFF_LINES) return askPi(left, right, beforeStart, afterStart);
    const cut = findCut(left, right);
    if (!cut) return [{ beforeStart, beforeEnd, afterStart, afterEnd }];
    const [i, j] = [beforeStart + cut[0], afterStart + cut[1]];
    return [...diff(beforeStart, i, afterStart, j), ...diff(i + 1, beforeEnd, j + 1, afterEnd)];
  }
  return diff(0, a.length, 0, b.length);
}

/** Where a long region can be halved: the middle one of the lines that occur exactly once on each side. */
function findCut(left: number[], right: number[]): [number, number] | undefined {
  const [inLeft, inRight] = [left, right].map((ids) => Map.groupBy(ids, (id) => id));
  const unique = left.filter((id) => inLeft.get(id)?.length === 1 && inRight.get(id)?.length === 1);
  const id = unique.at(unique.length >> 1);
  return id === undefined ? undefined : [left.indexOf(id), right.indexOf(id)];
}

function askPi(left: number[], right: number[], beforeOffset: number, afterOffset: number): Hunk[] {
  const [before, after] = [left, right].map((ids) => ids.map((id) => `${id}\n`).join(""));
  const headers = generateUnifiedPatch("", before, after, 0).matchAll(/^@@ -(\d+),(\d+) \+(\d+),(\d+)/gm);
  return [...headers].map((header) => {
    const [beforeLine, removed, afterLine, added] = header.slice(1).map(Number);
    // A range counts from 1, and an empty one names the line before it.
    const beforeStart = beforeOffset + beforeLine - Math.sign(removed);
    const afterStart = afterOffset + afterLine - Math.sign(added);
    return { beforeStart, beforeEnd: beforeStart + removed, afterStart, afterEnd: afterStart + added };
  });
}

/** The exact edits from one text to another. In JSON, an escaped newline or the end of an object ends a line. */
export function diffText(before: string, after: string): Splice[] {
  const [a, b] = [before, after].map((text) => text.split(/(?<=\n|\\n|\},)/));
  const offsets = [0];
  for (const line of a) offsets.push(offsets.at(-1)! + line.length);
  return diffLines(a, b).map(({ beforeStart, beforeEnd, afterStart, afterEnd }) => [
    offsets[beforeStart],
    offsets[beforeEnd] - offsets[beforeStart],
    b.slice(afterStart, afterEnd).join(""),
  ]);
}

export function applySplices(text: string, splices: readonly Splice[]): string {
  let result = "";
  let from = 0;
  for (const [start, length, inserted] of splices) {
    result += text.slice(from, start) + inserted;
    from = start + length;
  }
  return result + text.slice(from);
}
