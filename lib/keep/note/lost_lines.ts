// A model goes on following a rule that a note withdraws, and a deleted secret must stop being sent.

import { diffLines } from "../diff.ts";
import { hasWords } from "./lines.ts";
import { pairPieces } from "./pieces.ts";

/** Whether a context file is gone, or has a place where text left the prompt and nothing took over from it. */
export function losesLines(told: string, wanted: string): boolean {
  const toldLines = new Set(listWordedLines(told));
  const wantedLines = new Set(listWordedLines(wanted));
  return pairPieces(told, wanted).some(({ was, is }) => {
    if (was?.kind !== "file" || was.text === is?.text) return false;
    const before = listWordedLines(was.text);
    const after = listWordedLines(is?.text ?? "");
    return diffLines(before, after).some((hunk) => {
      const left = before.slice(hunk.beforeStart, hunk.beforeEnd).filter((line) => !wantedLines.has(line));
      const came = after.slice(hunk.afterStart, hunk.afterEnd).filter((line) => !toldLines.has(line));
      return left.length > came.length || isCutShort(left, came);
    });
  });
}

/** Whether the lines have lost words and gained none. */
function isCutShort(left: readonly string[], came: readonly string[]): boolean {
  const [before, after] = [left, came].map((lines) => new Set(lines.join(" ").toLowerCase().match(/[\p{L}\p{N}]+/gu)));
  return after.size < before.size && after.isSubsetOf(before);
}

function listWordedLines(text: string): string[] {
  return text.split("\n").map((line) => line.trim()).filter(hasWords);
}
