// Finds one model's ledger on the branch.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import {
  HEAD_ENTRY,
  type HeadReason,
  isEntry,
  NOTE_ENTRY,
  type NoteData,
  RESET_ENTRY,
  type Sealed,
  unseal,
} from "../../session/entries.ts";
import { isCompaction } from "../../session/messages.ts";
import { lastChecksumOf, type Ledger, openLedger, withNotes } from "./ledger.ts";
import { readHead } from "./stored_head.ts";

export type Reading =
  | { kind: "open"; ledger: Ledger }
  /** It cannot go on. The ledger is missing if there was none, or it cannot be read. */
  | { kind: "ended"; reason: HeadReason; ledger?: Ledger };

const DAMAGED: Reading = { kind: "ended", reason: "damaged" };

/**
 * `cached` is any ledger from an earlier request. If the branch has its last entry, reading stops there: that entry's
 * checksum covers that of the one before it, and so the whole ledger.
 */
export function readLedger(branch: readonly SessionEntry[], model: string, cached?: Ledger): Reading {
  const notes: Sealed<NoteData>[] = [];
  let reason: HeadReason | undefined;
  for (let index = branch.length - 1; index >= 0; index--) {
    const entry = branch[index];
    if (isCompaction(entry)) reason ??= "compaction";
    if (isEntry(entry, RESET_ENTRY)) reason ??= "refresh";
    if (!isEntry(entry, HEAD_ENTRY) && !isEntry(entry, NOTE_ENTRY)) continue;

    const data = unseal(entry, entry.customType);
    // A damaged entry may have belonged to any model.
    if (!data) return DAMAGED;
    if (data.model !== model) continue;
    const isCached = cached !== undefined && data.sum === lastChecksumOf(cached);
    if (!isCached && !("head" in data)) {
      notes.push(data);
      continue;
    }
    const start = isCached ? cached : readStart(branch, index);
    const ledger = start && chain(start, notes.reverse());
    if (!ledger) return DAMAGED;
    return reason ? { kind: "ended", reason, ledger } : { kind: "open", ledger };
  }
  return { kind: "ended", reason: "first-request" };
}

function readStart(branch: readonly SessionEntry[], index: number): Ledger | undefined {
  const entry = unseal(branch[index], HEAD_ENTRY);
  const head = readHead(branch, index);
  return entry && head && openLedger(entry, head);
}

/** Adds recorded notes, each after the entry that it names. */
function chain(start: Ledger, recorded: Sealed<NoteData>[]): Ledger | undefined {
  const notes = [...start.notes];
  for (const note of recorded) {
    const previous = notes.findLastIndex(({ sum }) => sum === note.after);
    if (previous < 0 && note.after !== start.entry.sum) return undefined;
    notes.splice(previous + 1, Infinity, note);
  }
  return withNotes(start, notes);
}

/** The forced prompt of the model's last request, which pi does not save. */
export function recallForced(branch: readonly SessionEntry[], model: string): string | undefined {
  const told = readLedger(branch, model).ledger?.told;
  return told?.forced ? told.text : undefined;
}
