// What one model has been told, read from the branch.

import type { Tool } from "@earendil-works/pi-ai";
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
} from "../../session/entries.ts";
import { isCompaction, isReply, modelOf } from "../../session/messages.ts";
import { applySplices } from "../diff.ts";
import { RELAY_NAME } from "../relay/envelope.ts";
import { readHead, textOf } from "./stored_head.ts";

/** What a head and its notes add up to. */
export interface Told {
  text: string;
  /** The head's tools, and those that notes have declared in place. */
  declared: Tool[];
  /** The tools that notes have defined, in place of any declaration of the same name. */
  late: Tool[];
  /** Whether `call_tool` among the declared tools is ours. */
  relays: boolean;
  /** The names of the tools that the model knows, and must not call. */
  dropped: string[];
  forced: boolean;
}

export interface Ledger {
  entry: Sealed<HeadData>;
  head: Head;
  notes: Sealed<NoteData>[];
  told: Told;
}

export type Reading =
  | { kind: "open"; ledger: Ledger }
  /** It cannot go on. The ledger is missing if there was none, or it cannot be read. */
  | { kind: "ended"; reason: HeadReason; ledger?: Ledger };

const DAMAGED: Reading = { kind: "ended", reason: "damaged" };

/**
 * `known` is any ledger from an earlier request. If the branch has its last entry, reading stops there: that entry's
 * sum covers the sum of the one before it, and so the whole ledger.
 */
export function readLedger(branch: readonly SessionEntry[], model: string, known?: Ledger): Reading {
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
    const isKnown = known !== undefined && data.sum === lastSum(known);
    if (!isKnown && !("head" in data)) {
      notes.push(data);
      continue;
    }
    const start = isKnown ? known : readStart(branch, index);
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

export function lastSum({ entry, notes }: Ledger): number {
  return (notes.at(-1) ?? entry).sum;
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

export function openLedger(entry: Sealed<HeadData>, head: Head): Ledger {
  const told = {
    text: textOf(head),
    declared: head.toolsAdded ?? [],
    late: [],
    relays: entry.relays === true,
    dropped: [],
    forced: entry.forced,
  };
  return { entry, head, notes: [], told };
}

/** The same head with other notes. If they only add to those it has, the rest is not replayed. */
export function withNotes(ledger: Ledger, notes: Sealed<NoteData>[]): Ledger {
  const onlyAdds = ledger.notes.every((note, index) => note === notes[index]);
  const start = onlyAdds ? ledger : openLedger(ledger.entry, ledger.head);
  const told = notes.slice(start.notes.length).reduce(applyNote, start.told);
  return { ...start, notes, told };
}

function applyNote(told: Told, note: NoteData): Told {
  const stillLate = told.late.filter((tool) => !note.tools.some(({ name }) => name === tool.name));
  return {
    text: applySplices(told.text, note.edits),
    declared: mergeTools(told.declared, note.tools),
    late: mergeTools(stillLate, note.late ?? []),
    relays: told.relays || note.relays === true,
    dropped: note.dropped,
    forced: note.forced,
  };
}

/** The real tools that the model has a definition of. `declared` stands in where patches have declared some. */
export function listKnownTools(told: Told, declared: readonly Tool[] = told.declared): Tool[] {
  const real = declared.filter(({ name }) => !told.relays || name !== RELAY_NAME);
  return mergeTools(real, told.late);
}

/** A redefined tool keeps its place, and a new one goes last. */
export function mergeTools(declared: readonly Tool[], added: readonly Tool[]): Tool[] {
  const byName = new Map([...declared, ...added].map((tool) => [tool.name, tool]));
  return [...byName.values()];
}

/** The forced prompt of the branch's last request, which pi does not save. */
export function recallForced(branch: readonly SessionEntry[]): string | undefined {
  const last = branch.findLast(isReply);
  const told = last && readLedger(branch, modelOf(last.message)).ledger?.told;
  return told?.forced ? told.text : undefined;
}
