// The layout that a model's cache holds, as the session has it.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { sameJson } from "../json.ts";
import { findSealed, isEntry, type LayoutData, unseal } from "../session/entries.ts";
import { isPrompt, listSince } from "../session/messages.ts";
import type { Layout } from "./plan.ts";

/**
 * A server holds the model's latest head, on whichever branch that was sent. Under the same head, this branch knows
 * best where its notes are. A model that has had no request gets another's layout, which shows what has changed before.
 */
export function findLayout(
  entries: readonly SessionEntry[],
  branch: readonly SessionEntry[],
  model: string,
): LayoutData | undefined {
  const isModels = ({ basis }: Partial<LayoutData>): boolean => basis?.model === model;
  const latest = findSealed(entries, "system-pin.layout", isModels);
  const onBranch = findSealed(branch, "system-pin.layout", isModels);
  if (!latest) return findSealed(entries, "system-pin.layout");
  return onBranch?.head === latest.head ? onBranch : latest;
}

/** Whether the user has asked for a refresh since the model's latest layout. */
export function isRefreshDue(entries: readonly SessionEntry[], model: string): boolean {
  const last = entries.findLast((entry) =>
    isEntry(entry, "system-pin.reset") || unseal(entry, "system-pin.layout")?.basis.model === model
  );
  return last !== undefined && isEntry(last, "system-pin.reset");
}

export function isSameLayout(a: Layout, b: Layout): boolean {
  return (a.head === b.head || sameJson(a.head, b.head)) && sameJson([a.basis, a.notes], [b.basis, b.notes]);
}

/** The layout with its newest note in no message, if the text has changed at each of the last two prompts. */
export function liftNote(layout: Layout | undefined, branch: readonly SessionEntry[]): Layout | undefined {
  const note = layout?.notes.at(-1);
  const promptAt = branch.findLastIndex((entry) => entry.type === "message" && isPrompt(entry));
  const runs = [branch.slice(promptAt), listSince(branch.slice(0, promptAt), isPrompt)];
  const changes = runs.every((run) => findSealed(run, "system-pin.layout", ({ change }) => change === "changes"));
  if (!layout || !changes || !note || note.anchor.at < 0) return undefined;
  return { ...layout, reason: undefined, notes: layout.notes.with(-1, { ...note, anchor: { at: -1, sum: 0 } }) };
}
