// All that differs for a ledger of format 1, which system-pin 0.1.0 wrote. Its entries are read as they are.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { HEAD_ENTRY, isEntry, NOTE_ENTRY, PATCH_ENTRY, unseal } from "../../session/entries.ts";
import { listPatches } from "../../session/messages.ts";
import { keepPatches } from "../patches.ts";
import type { Turn } from "../turn.ts";
import type { Ledger } from "./ledger.ts";

/**
 * Format 1 left no mark on a run without news. So an answer after one of its marks counts as keep's, unless a patch lies
 * between the two for which keep would have written a note. `before` is the branch up to that answer.
 */
export function explainsUnmarkedAnswer(before: SessionEntry[], markIndex: number, ledger: Ledger, turn: Turn): boolean {
  const mark = before[markIndex];
  if (!mark || (unseal(mark, NOTE_ENTRY) ?? unseal(mark, HEAD_ENTRY))?.v !== 1) return false;
  // A patch gets no note if the model takes it in place, the prompt is forced, or pin has held it back.
  if (turn.abilities.patches || ledger.told.forced || before.some((entry) => isEntry(entry, PATCH_ENTRY))) return true;
  return listPatches(before.slice(markIndex)).length === 0;
}

/** Such a head lacks the tools that pi-ai had moved into it. A new one has them, and changes no byte of the request. */
export function lacksMovedTools(ledger: Ledger, turn: Turn): boolean {
  return ledger.entry.v === 1 && turn.abilities.tools === "additions" && keepPatches(ledger, turn) !== undefined;
}
