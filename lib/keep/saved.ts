// The layout that a model's cache holds, as the session has it.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { findSealed, isEntry, LAYOUT_ENTRY, type LayoutData, RESET_ENTRY, unseal } from "../session/entries.ts";
import { listSince } from "../session/messages.ts";

/**
 * A server holds the model's latest head, on whichever branch that was sent. Under the same head, this branch knows
 * best where its notes are. A model that has had no request gets another's layout, which shows what has changed before.
 */
export function findLayout(
  entries: readonly SessionEntry[],
  branch: readonly SessionEntry[],
  model: string,
): LayoutData | undefined {
  const isModels = ({ basis }: LayoutData): boolean => basis.model === model;
  const latest = findSealed(entries, LAYOUT_ENTRY, isModels);
  const onBranch = findSealed(branch, LAYOUT_ENTRY, isModels);
  if (!latest) return findSealed(entries, LAYOUT_ENTRY);
  return onBranch?.head === latest.head ? onBranch : latest;
}

/** Whether the user has asked for a refresh since the model's latest layout. */
export function isRefreshDue(entries: readonly SessionEntry[], model: string): boolean {
  const since = listSince(entries, (entry) => unseal(entry, LAYOUT_ENTRY)?.basis.model === model);
  return since.some((entry) => isEntry(entry, RESET_ENTRY));
}
