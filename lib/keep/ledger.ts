// What one model has been told, read from and written to the branch.

import {
  type AssistantMessage,
  getSystemMessageText,
  isRetryableAssistantError,
  type Tool,
} from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import {
  type Head,
  HEAD_ENTRY,
  type HeadData,
  type HeadReason,
  NOTE_ENTRY,
  type NoteData,
  RESET_ENTRY,
  type Sealed,
  unseal,
} from "../session/entries.ts";
import { isReply } from "../session/messages.ts";
import { modelKey } from "../models.ts";
import { applySplices, diffText } from "./diff.ts";

export interface Ledger {
  entry: Sealed<HeadData>;
  head: Head;
  notes: Sealed<NoteData>[];
  /** What the head and the notes add up to. */
  told: { text: string; declared: Tool[]; dropped: string[]; forced: boolean };
}

/** The model's latest ledger, if it can be read, and the reason why it cannot go on, if there is one. */
export type Reading = { ledger: Ledger; ended?: undefined } | { ledger?: Ledger; ended: HeadReason };

/**
 * `known` is any ledger from an earlier request. If the branch has its last entry, reading stops there: that entry's
 * sum covers the sum of the one before it, and so the whole ledger.
 */
export function readLedger(branch: readonly SessionEntry[], model: string, known?: Ledger): Reading {
  const notes: Sealed<NoteData>[] = [];
  let ended: HeadReason | undefined;
  for (let index = branch.length - 1; index >= 0; index--) {
    const entry = branch[index];
    const type = entry.type === "custom" ? entry.customType : undefined;
    if (type !== HEAD_ENTRY && type !== NOTE_ENTRY) {
      ended ??= findEnding(entry, model);
      continue;
    }
    const data = unseal(entry, type);
    // A damaged entry may have belonged to any model.
    if (!data) return { ended: "damaged" };
    if (data.model !== model) continue;

    let start: Ledger | undefined;
    if (known && data.sum === lastSum(known)) start = known;
    else if ("head" in data) start = readHead(data, branch);
    else {
      notes.push(data);
      continue;
    }
    const ledger = start && chain(start, notes.reverse());
    return ledger ? { ledger, ended } : { ended: "damaged" };
  }
  return { ended: "first-request" };
}

export function lastSum({ entry, notes }: Ledger): number {
  return (notes.at(-1) ?? entry).sum;
}

/** This and `isDefeated` see every entry on every request, where calls to `isEntry` and `isReply` cost measurably. */
function findEnding(entry: SessionEntry, model: string): HeadReason | undefined {
  if (entry.type === "compaction") return "compaction";
  if (entry.type === "custom" && entry.customType === RESET_ENTRY) return "refresh";
  if (entry.type !== "message" || entry.message.role !== "assistant" || entry.message.stopReason !== "error") return;
  if (modelKey(entry.message.provider, entry.message.model) === model && isRejection(entry.message)) return "rejected";
}

/** Whether the provider may have found fault with the request itself, not with the account or its own load. */
export function isRejection(reply: AssistantMessage): boolean {
  const status = reply.errorMessage?.match(/\b[45]\d\d\b/)?.[0];
  if (status?.startsWith("4")) return !["401", "402", "403", "408", "429"].includes(status);
  return !isRetryableAssistantError(reply);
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

function readHead(entry: Sealed<HeadData>, branch: readonly SessionEntry[]): Ledger | undefined {
  const stored = entry.head;
  if (!("base" in stored)) return openLedger(entry, stored);
  const base = findWholeHead(branch, stored.base);
  return base && openLedger(entry, JSON.parse(applySplices(JSON.stringify(base.head), stored.edits)));
}

/** The latest entry that holds a whole head, or the one with this sum. */
function findWholeHead(branch: readonly SessionEntry[], sum?: number): Sealed<HeadData> | undefined {
  for (let index = branch.length - 1; index >= 0; index--) {
    const data = unseal(branch[index], HEAD_ENTRY);
    if (data && !("base" in data.head) && (sum ?? data.sum) === data.sum) return data;
  }
}

/** Stores a head as its difference from an earlier one where that is much smaller, so that new heads are cheap too. */
export function storeHead(head: Head, branch: readonly SessionEntry[]): HeadData["head"] {
  const base = findWholeHead(branch);
  if (!base) return head;
  const json = JSON.stringify(head);
  const edits = diffText(JSON.stringify(base.head), json);
  return JSON.stringify(edits).length < json.length / 2 ? { base: base.sum, edits } : head;
}

export function textOf(head: Head): string {
  return getSystemMessageText({ role: "system", timestamp: 0, ...head });
}

export function openLedger(entry: Sealed<HeadData>, head: Head): Ledger {
  const told = { text: textOf(head), declared: head.toolsAdded ?? [], dropped: [], forced: entry.forced };
  return { entry, head, notes: [], told };
}

/** The same head with other notes. If they only add to those it has, the rest is not replayed. */
export function withNotes(ledger: Ledger, notes: Sealed<NoteData>[]): Ledger {
  const adds = ledger.notes.every((note, index) => note === notes[index]);
  const start = adds ? ledger : openLedger(ledger.entry, ledger.head);
  const told = notes.slice(start.notes.length).reduce(({ text, declared }, { edits, tools, dropped, forced }) => (
    {
      text: applySplices(text, edits),
      declared: tools.length > 0 ? mergeTools(declared, tools) : declared,
      dropped,
      forced,
    }
  ), start.told);
  return { ...start, notes, told };
}

/** A redefined tool keeps its place, and a new one goes last. */
export function mergeTools(declared: readonly Tool[], added: readonly Tool[]): Tool[] {
  return [...new Map([...declared, ...added].map((tool) => [tool.name, tool])).values()];
}

/** The forced prompt of the branch's last request, which pi does not save. */
export function recallForced(branch: readonly SessionEntry[]): string | undefined {
  const last = branch.findLast(isReply);
  if (!last) return undefined;
  const told = readLedger(branch, modelKey(last.message.provider, last.message.model)).ledger?.told;
  return told?.forced ? told.text : undefined;
}

export function isDefeated(branch: readonly SessionEntry[]): boolean {
  const reset = branch.findLast((entry) => entry.type === "custom" && entry.customType === RESET_ENTRY);
  return reset !== undefined && unseal(reset, RESET_ENTRY)?.reason === "defeated";
}
