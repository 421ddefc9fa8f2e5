// What has happened on the branch that bears on whether a head may be held.

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { asRecord } from "../../json.ts";
import { HAZARD_ENTRY, HEAD_ENTRY, isEntry, listSealed, RESET_ENTRY, unseal } from "../../session/entries.ts";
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
type Session = ExtensionContext["sessionManager"];

/** What another extension has done to a request, which makes keep hold less until the next refresh. */
export type Hazard = "prompt-edited" | "tools-edited" | "note-removed";

export function hasHazard(branch: Branch, hazard: Hazard): boolean {
  return listSealed(listSinceRefresh(branch), HAZARD_ENTRY).some(({ kind }) => kind === hazard);
}

/** Whether another extension would undo a note, or be undone by one, so that every change must start a new head. */
export function areNotesUnsafe(branch: Branch): boolean {
  return hasHazard(branch, "prompt-edited") || hasHazard(branch, "note-removed");
}

/** Formats 1 and 2 saved a removed note as a reset, after which keep leaves requests alone until a refresh. */
export function hasGivenUp(branch: Branch): boolean {
  return listSealed(branch, RESET_ENTRY).at(-1)?.reason === "defeated";
}

/** Whether the user has asked for a new head since the last compaction, which folds the patches as a refresh does. */
export function isRefreshed(branch: Branch): boolean {
  return listSince(branch, isCompaction).some((entry) => isEntry(entry, RESET_ENTRY));
}

export function listSinceRefresh(branch: Branch): Branch {
  return listSince(branch, (entry) => isEntry(entry, RESET_ENTRY));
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
  return listSince(branch, (entry) => unseal(entry, HEAD_ENTRY)?.model === model);
}

/** The branch up to the model's latest head, if the user has moved away from it in the tree. */
export function findLeftBranch(session: Session, branch: Branch, model: string): Branch | undefined {
  const isHead = (entry: SessionEntry): boolean => isEntry(entry, HEAD_ENTRY) && asRecord(entry.data).model === model;
  const latest = session.getEntries().findLast(isHead);
  if (!latest || branch.findLast(({ id }) => id === latest.id)) return undefined;
  return session.getBranch(latest.id);
}
