// The last step, around other extensions' payload handlers. They see all that keep sends. What they take out of the
// prompt may be a secret, so a note must not bring it back.

import { sum } from "../numbers.ts";
import type { Wire } from "../wire/adapter.ts";
import { editInputText, editSystemText, isInput } from "../wire/edit.ts";
import { type Declaration, listTexts, type Snapshot, takeSnapshot } from "../wire/read.ts";
import type { Hazard } from "./ledger/history.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { textOf } from "./ledger/stored_head.ts";
import { OPENING, withdrawPromptNews } from "./note/wording.ts";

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
  const shown = showsBoth ? kept + DIVIDER + current : kept;
  return built === shown ? payload : editSystemText(wire, payload, (text) => text.replace(built, () => shown));
}

/** From the payload as the handlers left it to the one that is sent. */
export function deliver(wire: Wire, edited: unknown, texts: Texts): Delivery {
  const { showsBoth, kept, current } = texts;
  const payload = showsBoth ? editSystemText(wire, edited, (text) => text.replace(DIVIDER + current, "")) : edited;
  const snapshot = takeSnapshot(wire, payload);
  const lacksNote = countNotes(snapshot) < texts.notes.length;
  // The divider is left where a handler has edited the current prompt. The notes may bring the edited text back.
  const isEdited = showsBoth && snapshot.text.includes(DIVIDER) || !hasEveryLine(snapshot.text, kept);

  const hazards: Hazard[] = [];
  if (isEdited) hazards.push("prompt-edited");
  if (!hasEveryTool(snapshot.tools, texts.toolDescriptions)) hazards.push("tools-edited");
  if (lacksNote) hazards.push("note-removed");
  const fallsBack = showsBoth && (isEdited || lacksNote);
  return { payload: fallsBack ? keepOnlyCurrent(wire, edited, kept) : payload, hazards };
}

/** Takes out the kept prompt and the notes on it. A handler may have edited either, or moved the prompt into a message. */
function keepOnlyCurrent(wire: Wire, payload: unknown, kept: string): unknown {
  const dropKept = (text: string): string => text.replace(kept + DIVIDER, "");
  const withoutKept = editSystemText(wire, payload, (text) => dropKept(text).split(DIVIDER).at(-1)!);
  return editInputText(wire, withoutKept, (text) => withdrawPromptNews(dropKept(text)));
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

function countNotes({ wire, items }: Snapshot): number {
  const inputs = listTexts(wire, items.filter((item) => isInput(wire, item)));
  return sum(inputs, (text) => text.split(OPENING).length - 1);
}
