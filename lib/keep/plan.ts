// This file decides where each block of the prompt goes. Every block goes somewhere and none comes from elsewhere,
// whatever was saved.

import { sum } from "../numbers.ts";
import type { Anchor, HeadReason, LayoutKey, Note, NoteChange } from "../session/entries.ts";
import type { Block } from "../session/outline.ts";
import { chooseHead, findBlocks, listHashes, type Shape } from "./head.ts";
import { type NoteText, writeNote } from "./note.ts";

/** A note is read again whenever it moves, so one that is larger than this must not outweigh the conversation. */
const SMALL_NOTE_CHARS = 4_096;
/** A note of this size costs too little to be worth a new head, however often it moves. */
const TINY_NOTE_CHARS = 512;
/** A note may always repeat this much, which is room for an ordinary section and the one before it. */
const SMALL_REPEAT_CHARS = 2_048;

/** A layout says where the blocks of a request's system prompt went. */
export interface Layout {
  basis: LayoutKey;
  head: Shape;
  notes: Note[];
  reason?: HeadReason;
  change?: NoteChange;
  /** This estimates what was read again because a note was taken out. */
  rereadTokens?: number;
}

/** The limits say what notes may cost on the model at hand. */
export interface Limits {
  /** All notes together may repeat this much of the prompt. */
  maxRepeatedChars: number;
  /** A repeated character costs as much as this many that are read once. */
  repeatCost: number;
  /** This is false for a provider that could not resume from just before a note, once that note is taken out. */
  resumesBeforeNote: boolean;
}

export interface Turn {
  basis: LayoutKey;
  /** The system prompt as the last handler left it. */
  blocks: Block[];
  /** The texts of the blocks that pi itself builds. */
  ownTexts: ReadonlySet<string>;
  limits: Limits;
  /** Whether the model has yet to answer the newest prompt. */
  startsRun: boolean;
  /** The message with the newest prompt. */
  newest?: Anchor;
  hasMessage(anchor: Anchor): boolean;
  isConversationShorter(characters: number): boolean;
}

interface Placement {
  anchor: Anchor;
  /** The blocks that the note brings, without those that it repeats. */
  blocks: Block[];
  isNew: boolean;
}

export type PlacedNote = Placement & NoteText;

export interface Move {
  kind: "moved";
  head: Block[];
  /** This is set if the head has been sent before. */
  shape?: Shape;
  /** This is set if the head is not that of the last request. */
  reason?: HeadReason;
  notes: PlacedNote[];
  /** The position of the first message that a note has been taken out of. */
  noteRemovedAt?: number;
  change?: NoteChange;
}

/** A request that is sent as it was built has the whole prompt for its new head. */
export type Plan = Move | { kind: "as-built"; reason: HeadReason };

/**
 * After an undo, pi alone may find the conversation still cached, and keep returns to its earlier head for that.
 * On a server that holds only one prompt, that may cost the system prompt again, so it must be the smaller part.
 */
export function choosePlan(last: Layout, turn: Turn, listEarlier: () => Layout[]): Plan {
  const plan = planRequest(last, turn);
  const promptChars = sum(turn.blocks, ({ text }) => text.length);
  if (!plan.reason || turn.isConversationShorter(promptChars)) return plan;
  const returns = listEarlier().map((earlier) => planRequest(earlier, turn));
  const exact = returns.find((earlier) => earlier.kind === "moved" && !earlier.reason && !earlier.change);
  return exact ? { ...exact, reason: plan.reason } : plan;
}

function planRequest(last: Layout, turn: Turn): Plan {
  if (last.basis.ownPrompt !== turn.basis.ownPrompt) return { kind: "as-built", reason: "own-prompt" };
  const oldHashes = listHashes(last.head);
  const loss = findLoss(last.basis, turn.basis);
  const kept = loss ? undefined : findBlocks(turn.blocks, oldHashes);
  const reason = kept ? undefined : loss ?? "changed";
  const head = kept ?? chooseHead(turn.blocks, (block) => isOwn(block, turn, loss), oldHashes);

  const unplaced = new Set(turn.blocks).difference(new Set(head));
  const placements = kept ? placeOldNotes(last.notes, unplaced, turn) : [];
  const ended = last.notes.slice(placements.length);
  const rest = [...unplaced];

  const endedHashes = new Set(ended.flatMap((note) => note.hashes));
  const wantedHashes = new Set((kept ? rest : turn.blocks).map(({ hash }) => hash));
  const arrives = rest.some(({ hash }) => !endedHashes.has(hash));
  const leaves = reason === "changed" || !endedHashes.isSubsetOf(wantedHashes);
  const change = nameChange(arrives, leaves, ended.length > 0);

  if (head.length === 0) return { kind: "as-built", reason: "replaced" };
  if (rest.length > 0) {
    if (isReplaced(turn)) return { kind: "as-built", reason: "replaced" };
    // A tool result must not carry instructions.
    const arrivesMidRun = arrives && !turn.startsRun;
    if (!turn.newest || arrivesMidRun) return { kind: "as-built", reason: "mid-run" };
    placements.push({ anchor: turn.newest, blocks: rest, isNew: true });
  }
  const noteRemovedAt = kept && ended.map(({ anchor }) => anchor).find(turn.hasMessage)?.at;
  const notes = writeNotes(placements, turn.blocks);
  const move: Move = { kind: "moved", head, shape: kept && last.head, reason, notes, noteRemovedAt, change };
  const objection = rest.length > 0 ? weighNewNote(move, arrives, last, turn) : undefined;
  return objection ? { kind: "as-built", reason: objection } : move;
}

/**
 * Takes the blocks of each note out of `unplaced`, up to the first note that is no longer wanted in full. The provider
 * reads again from there, and later notes may repeat what that one brought, so they end with it.
 */
function placeOldNotes(notes: readonly Note[], unplaced: Set<Block>, turn: Turn): Placement[] {
  const placements: Placement[] = [];
  for (const { anchor, hashes } of notes) {
    const blocks = turn.hasMessage(anchor) ? findBlocks(unplaced, hashes) : undefined;
    if (!blocks?.length) break;
    placements.push({ anchor, blocks, isNew: false });
    for (const block of blocks) unplaced.delete(block);
  }
  return placements;
}

function writeNotes(placements: readonly Placement[], all: readonly Block[]): PlacedNote[] {
  const later = new Set(placements.flatMap(({ blocks }) => blocks));
  return placements.map((placement) => {
    for (const block of placement.blocks) later.delete(block);
    return { ...placement, ...writeNote(placement.blocks, all, later) };
  });
}

/** Says why the provider reads the conversation again, whatever head it gets. */
function findLoss(before: LayoutKey, now: LayoutKey): HeadReason | undefined {
  if (before.model !== now.model) return "first-request";
  if (before.tools !== now.tools) return "tools";
  return before.start === now.start ? undefined : "history";
}

/** A handler may set the tools or the model. pi then writes its sections anew, after `ownTexts` were read. */
function isOwn({ section, text }: Block, { ownTexts }: Turn, loss?: HeadReason): boolean {
  const isWrittenAnew = loss === "tools" || loss === "first-request";
  return section.isInPiSection && (isWrittenAnew || ownTexts.has(text));
}

/** A prompt that has less than half of pi's own blocks is taken for another prompt. */
function isReplaced(turn: Turn): boolean {
  const own = turn.blocks.filter((block) => isOwn(block, turn));
  return own.length < turn.ownTexts.size / 2;
}

/** Says why the move's last note would cost more than it saves, if it would. */
function weighNewNote(move: Move, arrives: boolean, last: Layout, turn: Turn): HeadReason | undefined {
  const { reason, change, notes, noteRemovedAt } = move;
  const { limits } = turn;
  const { text, repeatedChars } = notes.at(-1)!;
  const followsChange = reason !== undefined || noteRemovedAt !== undefined;
  if (followsChange && !limits.resumesBeforeNote) return "no-breakpoint";

  // An extension may drop or edit a note's message at every prompt. Text that stays the same then belongs in the head.
  const movesAgain = reason === last.reason && !change && !last.change;
  const isWorthSettling = reason ? reason === "history" && turn.startsRun : text.length > TINY_NOTE_CHARS;
  if (movesAgain && isWorthSettling) return "settled";

  if (arrives && text.length > SMALL_NOTE_CHARS && turn.isConversationShorter(text.length)) return "notes-size";
  const repeatsMuch = repeatedChars > SMALL_REPEAT_CHARS;
  if (repeatsMuch && turn.isConversationShorter(repeatedChars * limits.repeatCost)) return "notes-size";
  if (sum(notes, (note) => note.repeatedChars) > limits.maxRepeatedChars) return "notes-size";
}

function nameChange(arrives: boolean, leaves: boolean, hasEnded: boolean): NoteChange | undefined {
  if (arrives) return leaves ? "changes" : "begins";
  return leaves && hasEnded ? "ends" : undefined;
}
