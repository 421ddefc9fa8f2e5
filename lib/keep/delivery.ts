// The last step, around other extensions' payload handlers. They see all that keep sends. What they take out of the
// prompt may be a secret, so a note must not bring it back.

import { sum } from "../numbers.ts";
import type { Wire } from "../wire/adapter.ts";
import { editInputText, editSystemText, isInput } from "../wire/edit.ts";
import { type Declaration, listTexts, type Snapshot, takeSnapshot } from "../wire/read.ts";
import type { Hazard } from "./ledger/history.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { textOf } from "./ledger/stored_head.ts";
import { OPENING } from "./note/wording.ts";

/** Sets the kept prompt apart from the current one while handlers are shown both. It is never sent. */
export const DIVIDER = "[[system-pin]]";

/** The texts of a request, as providers send them. */
export interface Texts {
  /** The system prompt in the kept head. */
  kept: string;
  /** The one that pi wants. */
  current: string;
  /** Whether pi puts the current one in the payload, as it does with a forced prompt. */
  forced: boolean;
  /** Whether handlers are to be shown both. One that reads only the system prompt would not look into a note. */
  showsBoth: boolean;
  notes: string[];
  toolDescriptions: string[];
}

export interface Delivery {
  payload: unknown;
  hazards: Hazard[];
}

/** `checked` is the last prompt that the handlers have been shown in full, so that they need not see it again. */
export function collectTexts({ head, notes, told }: Ledger, forced: boolean, checked?: string): Texts {
  const kept = dropSurrogates(textOf(head));
  const current = dropSurrogates(told.text);
  const noteTexts = notes.filter(({ text }) => text).map(({ text }) => dropSurrogates(text));
  const showsBoth = noteTexts.length > 0 && current !== kept && current !== checked;
  const toolDescriptions = (head.toolsAdded ?? []).map(({ description }) => description);
  return { kept, current, forced, showsBoth, notes: noteTexts, toolDescriptions };
}

/** As pi-ai does with the unpaired ones. */
function dropSurrogates(text: string): string {
  return text.isWellFormed() ? text : text.replace(/\p{Surrogate}/gu, "");
}

/** The payload that the handlers get. */
export function showToHandlers(wire: Wire, payload: unknown, { kept, current, forced, showsBoth }: Texts): unknown {
  const built = forced ? current : kept;
  const shown = showsBoth ? ["", kept, current, ""].join(DIVIDER) : kept;
  return built === shown ? payload : editSystemText(wire, payload, (text) => text.replace(built, () => shown));
}

/** From the payload as the handlers left it to the one that is sent. */
export function deliver(wire: Wire, payload: unknown, texts: Texts): Delivery {
  const snapshot = takeSnapshot(wire, payload);
  const notes = checkNotes(snapshot, texts.notes);
  const [, kept = "", current = ""] = texts.showsBoth ? snapshot.text.split(DIVIDER) : ["", snapshot.text];
  // A handler has edited the current prompt and not the notes, which would then bring the edited text back.
  const bypassesEdit = texts.showsBoth && notes === "verbatim" && !hasEveryLine(current, texts.current);

  const hazards: Hazard[] = [];
  if (bypassesEdit || !hasEveryLine(kept, texts.kept)) hazards.push("prompt-edited");
  if (!hasEveryTool(snapshot.tools, texts.toolDescriptions)) hazards.push("tools-edited");
  if (notes === "removed") hazards.push("note-removed");

  if (!texts.showsBoth) return { payload, hazards };
  if (notes !== "removed" && !bypassesEdit) return { payload: dropPrompt(wire, payload, "current"), hazards };
  // The notes cannot do their work, so the current prompt goes in their place.
  const withdraw = (text: string): string => texts.notes.reduce((rest, note) => rest.replace(note, ""), text);
  return { payload: editInputText(wire, dropPrompt(wire, payload, "kept"), withdraw), hazards };
}

/** A handler may have split the system prompt into blocks, or moved it into a message. */
function dropPrompt(wire: Wire, payload: unknown, which: "kept" | "current"): unknown {
  const dropped = which === "kept" ? 1 : 2;
  let dividers = 0;
  const edit = (text: string): string => {
    if (dividers >= 3) return text;
    const first = dividers;
    const parts = text.split(DIVIDER);
    dividers += parts.length - 1;
    return parts.filter((_, index) => first + index !== dropped).join("");
  };
  const edited = editSystemText(wire, payload, edit);
  return dividers > 0 ? edited : editInputText(wire, payload, edit);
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
