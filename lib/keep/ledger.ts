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
  isEntry,
  NOTE_ENTRY,
  type NoteData,
  RESET_ENTRY,
  type Sealed,
  unseal,
} from "../entries.ts";
import { isReply } from "../messages.ts";
import { modelKey } from "../models.ts";
import { applySplices, diffText } from "./diff.ts";

export interface Ledger {
  entry: Sealed<HeadData>;
  head: Head;
  notes: Sealed<NoteData>[];
}

/** The model's latest ledger, if it can be read, and the reason why it cannot go on, if there is one. */
export type Reading = { ledger: Ledger; ended?: undefined } | { ledger?: Ledger; ended: HeadReason };

export interface Told {
  text: string;
  declared: Tool[];
  dropped: string[];
  forced: boolean;
}

export function readLedger(branch: readonly SessionEntry[], model: string): Reading {
  const notes: Sealed<NoteData>[] = [];
  let ended: HeadReason | undefined;
  for (let index = branch.length - 1; index >= 0; index--) {
    const entry = branch[index];
    if (isEntry(entry, NOTE_ENTRY)) {
      const note = unseal(entry, NOTE_ENTRY);
      // A damaged entry may have belonged to any model.
      if (!note) return { ended: "damaged" };
      if (note.model === model) notes.push(note);
    } else if (isEntry(entry, HEAD_ENTRY)) {
      const head = unseal(entry, HEAD_ENTRY);
      if (head && head.model !== model) continue;
      const ledger = head && assemble(head, notes.reverse(), branch);
      return ledger ? { ledger, ended } : { ended: "damaged" };
    } else ended ??= findEnding(entry, model);
  }
  return { ended: "first-request" };
}

function findEnding(entry: SessionEntry, model: string): HeadReason | undefined {
  if (entry.type === "compaction") return "compaction";
  if (isEntry(entry, RESET_ENTRY)) return "refresh";
  if (!isReply(entry) || entry.message.stopReason !== "error") return;
  if (modelKey(entry.message.provider, entry.message.model) === model && isRejection(entry.message)) return "rejected";
}

/** Whether the provider may have found fault with the request itself, not with the account or its own load. */
export function isRejection(reply: AssistantMessage): boolean {
  const status = reply.errorMessage?.match(/\b[45]\d\d\b/)?.[0];
  if (status?.startsWith("4")) return !["401", "402", "403", "408", "429"].includes(status);
  return !isRetryableAssistantError(reply);
}

function assemble(
  entry: Sealed<HeadData>,
  recorded: Sealed<NoteData>[],
  branch: readonly SessionEntry[],
): Ledger | undefined {
  const notes: Sealed<NoteData>[] = [];
  for (const note of recorded) {
    const previous = notes.findLastIndex(({ sum }) => sum === note.after);
    if (previous < 0 && note.after !== entry.sum) return undefined;
    notes.splice(previous + 1, Infinity, note);
  }
  const stored = entry.head;
  if (!("base" in stored)) return { entry, head: stored, notes };
  const base = findWholeHead(branch, stored.base);
  return base && { entry, head: JSON.parse(applySplices(JSON.stringify(base.head), stored.edits)), notes };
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

export function replay({ entry, head, notes }: Ledger): Told {
  return {
    text: notes.reduce((text, note) => applySplices(text, note.edits), textOf(head)),
    declared: mergeTools(head.toolsAdded ?? [], notes.flatMap((note) => note.tools)),
    dropped: notes.at(-1)?.dropped ?? [],
    forced: (notes.at(-1) ?? entry).forced,
  };
}

/** A redefined tool keeps its place, and a new one goes last. */
export function mergeTools(declared: readonly Tool[], added: readonly Tool[]): Tool[] {
  return [...new Map([...declared, ...added].map((tool) => [tool.name, tool])).values()];
}

/** The forced prompt of the branch's last request, which pi does not save. */
export function recallForced(branch: readonly SessionEntry[]): string | undefined {
  const last = branch.findLast(isReply);
  if (!last) return undefined;
  const { ledger } = readLedger(branch, modelKey(last.message.provider, last.message.model));
  const told = ledger && replay(ledger);
  return told?.forced ? told.text : undefined;
}

export function isDefeated(branch: readonly SessionEntry[]): boolean {
  const reset = branch.findLast((entry) => isEntry(entry, RESET_ENTRY));
  return reset !== undefined && unseal(reset, RESET_ENTRY)?.reason === "defeated";
}
