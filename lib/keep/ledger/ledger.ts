// What one model has been told: a head, and the notes since.

import type { Tool } from "@earendil-works/pi-ai";
import type { Head, HeadData, NoteData, Sealed } from "../../session/entries.ts";
import { applySplices } from "../diff.ts";
import { RELAY_NAME } from "../relay/envelope.ts";
import { textOf } from "./stored_head.ts";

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

export function lastChecksumOf({ entry, notes }: Ledger): number {
  return (notes.at(-1) ?? entry).sum;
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
