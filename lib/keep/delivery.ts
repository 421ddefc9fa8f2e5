// The last step: pi applies a forced prompt after keep has built the request, and other extensions have their say.
// What they take out may be a secret, so the only text that ever goes into a payload here is a head they have passed.

import { sum } from "../numbers.ts";
import type { Wire } from "../wire/adapter.ts";
import { editInputText, editSystemText, isInput } from "../wire/edit.ts";
import { type Declaration, listTexts, type Snapshot, takeSnapshot } from "../wire/read.ts";
import { textOf } from "./heads.ts";
import type { Ledger } from "./ledger.ts";
import { OPENING } from "./note.ts";

/** The texts to look for, as providers send them. */
export interface Expected {
  head: string;
  /** The forced prompt, if pi puts one in the head's place. */
  forced?: string;
  notes: string[];
  /** Whether the notes say anything of tools, which a current prompt does not make up for. */
  notesOnTools: boolean;
  toolDescriptions: string[];
}

/** What other extensions have done to keep's request. */
export type Harm = "prompt-edited" | "tools-edited" | "note-removed";

export interface Delivery {
  /** Missing if the payload is right as it is. */
  payload?: unknown;
  harms: Harm[];
}

export function listExpected({ head, notes, told }: Ledger, forcedIsApplied: boolean): Expected {
  return {
    head: dropSurrogates(textOf(head)),
    forced: forcedIsApplied ? dropSurrogates(told.text) : undefined,
    notes: notes.filter(({ text }) => text).map(({ text }) => dropSurrogates(text)),
    notesOnTools: told.dropped.length + told.late.length > 0,
    toolDescriptions: (head.toolsAdded ?? []).map(({ description }) => description),
  };
}

/** As pi-ai does with the unpaired ones. */
function dropSurrogates(text: string): string {
  return text.isWellFormed() ? text : text.replace(/\p{Surrogate}/gu, "");
}

export function deliver(wire: Wire, payload: unknown, expected: Expected): Delivery {
  const { head, forced, notes } = expected;
  const snapshot = takeSnapshot(wire, payload);
  const arrival = checkNotes(snapshot, notes);
  const swaps = forced !== undefined && forced !== head;
  const promptArrived = swaps ? snapshot.text.includes(forced) : hasEveryLine(snapshot.text, head);

  const harms: Harm[] = [];
  if (!promptArrived) harms.push("prompt-edited");
  if (!hasEveryTool(snapshot.tools, expected.toolDescriptions)) harms.push("tools-edited");
  if (arrival === "removed") harms.push("note-removed");

  if (!swaps) return { harms };
  if (promptArrived && arrival !== "removed") {
    return { payload: editSystemText(wire, payload, (text) => text.replace(forced, () => head)), harms };
  }
  // The current prompt stays. Notes that its editor has not touched could undo the edit, and it does not need them.
  if (arrival !== "verbatim" || expected.notesOnTools) return { harms };
  const withdraw = (text: string): string => notes.reduce((rest, note) => rest.replace(note, ""), text);
  return { payload: editInputText(wire, payload, withdraw), harms };
}

/** Added text is fine, wherever it is. */
function hasEveryLine(text: string, original: string): boolean {
  if (text.includes(original)) return true;
  let from = 0;
  for (const line of original.split("\n").map((line) => line.trim())) {
    const index = text.indexOf(line, from);
    if (index < 0) return false;
    from = index + line.length;
  }
  return true;
}

/** By description, because pi-ai renames tools for some providers. */
function hasEveryTool(tools: readonly Declaration[], descriptions: readonly string[]): boolean {
  const sent = new Set(tools.map(({ description }) => description));
  return descriptions.every((text) => sent.has(text) || tools.some(({ description }) => description.includes(text)));
}

function checkNotes({ wire, items }: Snapshot, notes: readonly string[]): "verbatim" | "altered" | "removed" {
  if (notes.length === 0) return "verbatim";
  const inputs = listTexts(wire, items.filter((item) => isInput(wire, item)));
  const carriers = inputs.filter((text) => text.includes(OPENING));
  // Most providers keep each note in a block of its own. Some join the blocks of a message.
  const blocks = new Set(carriers);
  const missing = notes.filter((note) => !blocks.has(note) && !carriers.some((text) => text.includes(note)));
  const openings = sum(carriers, (text) => text.split(OPENING).length - 1);
  if (openings < notes.length) return "removed";
  return missing.length > 0 ? "altered" : "verbatim";
}
