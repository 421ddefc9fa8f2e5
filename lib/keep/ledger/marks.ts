// keep leaves an entry, a mark, in every run that it builds. After a run without one, the provider has cached pi's own
// request, and the ledger no longer says what the model was told.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { HEAD_ENTRY, type HeadReason, isEntry, NOTE_ENTRY, RUN_ENTRY, unseal } from "../../session/entries.ts";
import { isAnswer, isPrompt, isReply, modelOf } from "../../session/messages.ts";
import type { Turn } from "../turn.ts";
import { explainsUnmarkedAnswer, lacksMovedTools } from "./format1.ts";
import type { Ledger } from "./ledger.ts";

function isMark(entry: SessionEntry): boolean {
  return isEntry(entry, RUN_ENTRY) || isEntry(entry, NOTE_ENTRY) || isEntry(entry, HEAD_ENTRY);
}

/** Whether there is a mark since the last prompt. keep cannot be switched on or off in the middle of a run. */
export function isMarked(entries: readonly SessionEntry[]): boolean {
  const last = entries.findLast((entry) => isMark(entry) || isPrompt(entry));
  return last !== undefined && isMark(last);
}

/** Why the ledger is no full record of the model's last request, if it is not. */
export function findGap(ledger: Ledger, turn: Turn): HeadReason | undefined {
  const { branch, model } = turn;
  const index = branch.findLastIndex((entry) => {
    if (isReply(entry)) return isAnswer(entry.message) && modelOf(entry.message) === model;
    return unseal(entry, HEAD_ENTRY)?.model === model;
  });
  const before = branch.slice(0, index);
  const isUnmarked = isReply(branch[index]) && !isMarked(before);
  if (isUnmarked && !explainsUnmarkedAnswer(before, before.findLastIndex(isMark), ledger, turn)) return "unbuilt";
  return lacksMovedTools(ledger, turn) ? "patched" : undefined;
}
