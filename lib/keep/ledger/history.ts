// What has happened on the branch that bears on whether a head may be held.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import {
  HAZARD_ENTRY,
  type HazardData,
  HEAD_ENTRY,
  listEntries,
  listSealed,
  RESET_ENTRY,
  unseal,
} from "../../session/entries.ts";
import {
  countPromptTokens,
  isAnswer,
  isCompaction,
  isPrompt,
  isReply,
  listSince,
  modelOf,
} from "../../session/messages.ts";

/** A server that has since taken this much more than where it seemed to cut has no limit there. */
const CUT_MARGIN = 1.1;

type Branch = readonly SessionEntry[];

function findReset(branch: Branch): SessionEntry | undefined {
  return listEntries(branch, RESET_ENTRY).at(-1);
}

export function isDefeated(branch: Branch): boolean {
  const reset = findReset(branch);
  return reset !== undefined && unseal(reset, RESET_ENTRY)?.reason === "defeated";
}

/** Whether the user has asked for a new head since the last compaction, which folds the patches as a refresh does. */
export function isRefreshed(branch: Branch): boolean {
  return findReset(listSince(branch, isCompaction)) !== undefined;
}

export function listSinceRefresh(branch: Branch): Branch {
  const reset = findReset(branch);
  return listSince(branch, (entry) => entry === reset);
}

export function hasHazard(branch: Branch, kind: HazardData["kind"]): boolean {
  return listSealed(listSinceRefresh(branch), HAZARD_ENTRY).some((hazard) => hazard.kind === kind);
}

/** Whether the model's server is cutting old messages from this conversation. */
export function isBeingCut(branch: Branch, model: string): boolean {
  const recent = listSince(listSinceRefresh(branch), isCompaction);
  const cut = listSealed(recent, HAZARD_ENTRY).findLast((hazard) => hazard.kind === "cut" && hazard.model === model);
  if (cut?.kind !== "cut") return false;
  const replies = listSince(recent, (entry) => unseal(entry, HAZARD_ENTRY)?.sum === cut.sum).filter(isReply);
  return replies.every(({ message }) => countPromptTokens(message.usage) <= cut.tokens * CUT_MARGIN);
}

/** How many of the model's runs in a row, since its head, have ended in an error or been stopped by a gate. */
export function countFailedRuns(branch: Branch, model: string): number {
  let failed = 0;
  let runEndsHere = false;
  for (const entry of listSinceHead(branch, model).toReversed()) {
    if (isPrompt(entry)) runEndsHere = true;
    if (unseal(entry, HAZARD_ENTRY)?.kind === "stopped") failed++;
    if (!isReply(entry) || modelOf(entry.message) !== model) continue;
    if (isAnswer(entry.message) && (runEndsHere || failed === 0)) break;
    if (runEndsHere && entry.message.stopReason === "error") failed++;
    runEndsHere = false;
  }
  return failed;
}

/** The entries since the model's head. */
export function listSinceHead(branch: Branch, model: string): Branch {
  const head = listEntries(branch, HEAD_ENTRY).findLast((entry) => unseal(entry, HEAD_ENTRY)?.model === model);
  return listSince(branch, (entry) => entry === head);
}
