// Whether a ledger can go on with a note, or a new head must start.

import { Buffer } from "node:buffer";
import type { Tool } from "@earendil-works/pi-ai";
import { estimateTokens } from "@earendil-works/pi-coding-agent";
import type { HeadReason, NoteData } from "../session/entries.ts";
import { isSystem, type Message, sameJson } from "../session/messages.ts";
import type { Anchors } from "./anchors.ts";
import { findChanges } from "./changes.ts";
import { diffText } from "./diff.ts";
import { lastSum, type Ledger } from "./ledger.ts";
import { renderNote, summarize } from "./note.ts";

/** About 6,000 tokens, against pi's compaction reserve of 16,384. */
export const MAX_NOTES_BYTES = 24_000;
/** Up to pi's noise floor of 1,024 tokens, notes may be longer than the conversation. */
const SMALL_NOTES_BYTES = 4_096;
const BYTES_PER_TOKEN = 4;
export const MAX_DROPPED_TOOLS = 16;

/** What pi wants the model to know in this request. */
export interface Wanted {
  text: string;
  tools: Tool[];
  forced: boolean;
  /** These two are unknown until a run has shown its prompt options. */
  ownPrompt?: number;
  hiddenTools?: string[];
}

export interface Situation {
  wanted: Wanted;
  messages: readonly Message[];
  anchors: Anchors;
  takesTools: boolean;
  /** The cached prefix is lost anyway, so a note may join a message that was sent before. */
  broken: boolean;
}

/** A reason for a new head, the note to add, or undefined if the model already knows all. */
export function decide(ledger: Ledger, situation: Situation): HeadReason | NoteData | undefined {
  const { wanted, messages } = situation;
  const { entry, notes, told } = ledger;
  const declared = new Map(told.declared.map((tool) => [tool.name, tool]));
  const available = new Set(wanted.tools.map((tool) => tool.name));
  const dropped = [...declared.keys()].filter((name) => !available.has(name));
  const tools = wanted.tools.filter((tool) => !sameJson(tool, declared.get(tool.name)));
  const edited = told.text !== wanted.text;

  if (edited && (wanted.ownPrompt ?? entry.ownPrompt) !== entry.ownPrompt) return "own-prompt";
  if (!sameJson(wanted.hiddenTools ?? entry.hiddenTools, entry.hiddenTools)) return "hidden-tools";
  if (dropped.length > 0 && available.size === 0) return "no-tools";
  if (dropped.length > MAX_DROPPED_TOOLS) return "dropped-tools";
  // pi moves every declaration into the head of a forced prompt.
  if (tools.length > 0 && (!situation.takesTools || wanted.forced)) return "new-tool";

  const switched = {
    off: dropped.filter((name) => !told.dropped.includes(name)),
    on: told.dropped.filter((name) => available.has(name)),
  };
  const sameTools = tools.length + switched.off.length + switched.on.length === 0;
  if (!edited && sameTools && told.forced === wanted.forced && !situation.broken) return undefined;

  const changes = findChanges(told.text, wanted.text);
  if (sum(changes, ({ added }) => added.length) > wanted.text.length / 2) return "rewritten";
  if (sum(changes, ({ removed }) => removed.length) > told.text.length / 2) return "rewritten";
  const text = renderNote(changes, switched);
  if (text && !hasRoom(messages, measureNotes([...notes, { text }]))) return "notes-size";

  const previous = notes.findLast((note) => note.anchor);
  const from = previous?.anchor ? situation.anchors.locate(previous.anchor) : 0;
  const carries = text !== "" || tools.length > 0;
  const anchor = !carries ? undefined : situation.anchors.findStart(from, situation.broken) ??
    (text ? undefined : situation.anchors.findLastResult());
  if (carries && !anchor) return "mid-run";

  const summary = summarize(changes, switched);
  const repeats = previous?.summary === summary &&
    !messages.slice(from + 1, anchor?.index).some((message) => message.role === "user");
  return {
    model: entry.model,
    after: lastSum(ledger),
    anchor: anchor?.id ?? null,
    text,
    edits: diffText(told.text, wanted.text),
    dropped,
    tools,
    forced: wanted.forced,
    summary,
    streak: repeats ? previous.streak + 1 : 1,
  };
}

export function measureNotes(notes: readonly Pick<NoteData, "text">[]): number {
  return sum(notes, ({ text }) => Buffer.byteLength(text));
}

function hasRoom(messages: readonly Message[], notesBytes: number): boolean {
  if (notesBytes > MAX_NOTES_BYTES) return false;
  let tokens = 0;
  return notesBytes <= SMALL_NOTES_BYTES ||
    messages.some((message) =>
      !isSystem(message) && (tokens += estimateTokens(message)) * BYTES_PER_TOKEN >= notesBytes
    );
}

function sum<Item>(items: readonly Item[], measure: (item: Item) => number): number {
  return items.reduce((total, item) => total + measure(item), 0);
}
