// pi carries its lists of read and changed files from one summary to the next only if it wrote the first itself.
// These functions mend what pi has prepared, in place, so that the lists also survive when pi writes the next summary.

import type { SessionBeforeCompactEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import { asRecord } from "../json.ts";

export function carryFileLists({ preparation, branchEntries }: SessionBeforeCompactEvent): void {
  const previous = branchEntries.findLast((entry) => entry.type === "compaction");
  const { readFiles, modifiedFiles } = asRecord(previous?.details);
  for (const path of listPaths(readFiles)) preparation.fileOps.read.add(path);
  for (const path of listPaths(modifiedFiles)) preparation.fileOps.edited.add(path);
}

function listPaths(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((path) => typeof path === "string") : [];
}

export function carryBranchFileLists(entries: SessionEntry[]): void {
  for (const [index, entry] of entries.entries()) {
    if (entry.type === "branch_summary" && entry.fromHook) entries[index] = { ...entry, fromHook: false };
  }
}
