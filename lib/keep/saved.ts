// This file reads from the session which layout a model's cache holds.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { sameJson } from "../json.ts";
import {
  findData,
  isEntry,
  type LayoutData,
  type LayoutKey,
  listData,
  parseEntry,
  readLines,
} from "../session/entries.ts";
import { isPrompt, listSince } from "../session/messages.ts";
import type { Layout } from "./plan.ts";

/** A note with this anchor waits for the next prompt. */
const NO_MESSAGE = { at: -1, sum: 0 };

/**
 * A server holds the model's latest head, on whichever branch that was sent. Under the same head, this branch knows
 * best where its notes are. A model that has had no request gets another's layout, which shows what has changed before.
 */
export function findLayout(
  entries: readonly SessionEntry[],
  branch: readonly SessionEntry[],
  model: string,
): LayoutData | undefined {
  const isForModel = ({ basis }: Partial<LayoutData>): boolean => basis?.model === model;
  const latest = findData(entries, "system-pin.layout", isForModel);
  const onBranch = findData(branch, "system-pin.layout", isForModel);
  if (!latest) return findData(entries, "system-pin.layout");
  return onBranch?.head === latest.head ? onBranch : latest;
}

/** Returns the latest layout with notes for each head on this basis. A refresh has ended those before it. */
export function listEarlier(branch: readonly SessionEntry[], basis: LayoutKey): Layout[] {
  const sinceRefresh = listSince(branch, (entry) => isEntry(entry, "system-pin.reset"));
  const layouts = listData(sinceRefresh, "system-pin.layout");
  const noted = layouts.filter((layout) => layout.notes.length > 0 && sameJson(layout.basis, basis));
  const byHead = Map.groupBy(noted.reverse(), ({ head }) => head);
  return [...byHead.values()].flatMap(([latest]) => readLayout(branch, latest) ?? []);
}

export function readLayout(entries: readonly SessionEntry[], data: LayoutData | undefined): Layout | undefined {
  const head = data && readLines(entries, data.head);
  return head && { basis: data.basis, head, notes: data.notes, reason: data.reason, change: data.change };
}

/** Whether the user has asked for a refresh since the model's latest layout. */
export function isRefreshDue(entries: readonly SessionEntry[], model: string): boolean {
  const last = entries.findLast((entry) =>
    isEntry(entry, "system-pin.reset") || parseEntry(entry, "system-pin.layout")?.basis.model === model
  );
  return last !== undefined && isEntry(last, "system-pin.reset");
}

/** Returns the layout with its newest note in no message, if the text has changed at each of the last two prompts. */
export function liftNote(layout: Layout | undefined, branch: readonly SessionEntry[]): Layout | undefined {
  const note = layout?.notes.at(-1);
  const promptAt = branch.findLastIndex((entry) => entry.type === "message" && isPrompt(entry));
  const runs = [branch.slice(promptAt), listSince(branch.slice(0, promptAt), isPrompt)];
  const changes = runs.every((run) => findData(run, "system-pin.layout", ({ change }) => change === "changes"));
  if (!layout || !changes || !note || note.anchor.at === NO_MESSAGE.at) return undefined;
  const notes = layout.notes.with(-1, { ...note, anchor: NO_MESSAGE });
  return { ...layout, reason: undefined, notes };
}
