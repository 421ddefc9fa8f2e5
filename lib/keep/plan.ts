// Where each line of the prompt goes. Every line goes somewhere and none comes from elsewhere, whatever was saved.

import { sum } from "../numbers.ts";
import type { Anchor, Basis, HeadReason, Note, NoteChange } from "../session/entries.ts";
import { type Line, listParents } from "../session/outline.ts";
import { chooseHead, findLines, listHashes, type Shape } from "./head.ts";
import { writeNote } from "./note.ts";

/** A note is read again whenever it moves, so one that is larger than this must not outweigh the conversation. */
const SMALL_NOTE_CHARS = 4_096;
const TINY_NOTE_CHARS = 512;

/** How the last request that the provider read was laid out. */
export interface Layout {
  basis: Basis;
  head: Shape;
  notes: Note[];
  reason?: HeadReason;
  change?: NoteChange;
}

export interface Turn {
  basis: Basis;
  /** The system prompt as the last handler left it. */
  lines: Line[];
  /** The hashes of the lines that pi itself builds. */
  listOwn(): ReadonlySet<number>;
  /** Whether the model has yet to answer the newest prompt. */
  startsRun: boolean;
  /** The message with the newest prompt. */
  newest?: Anchor;
  hasMessage(anchor: Anchor): boolean;
  isConversationShorter(characters: number): boolean;
}

export interface Placed {
  anchor: Anchor;
  lines: Line[];
  isNew: boolean;
}

export type Plan =
  /** The request is pi's own, and that is the new head. */
  | { kind: "as-built"; reason: HeadReason }
  | {
    kind: "moved";
    head: Line[];
    /** Set if the head has been sent before. */
    shape?: Shape;
    /** Set if it is not that of the last request. */
    reason?: HeadReason;
    notes: Placed[];
    /** The position of the first message that a note has been taken out of. */
    vacatedAt?: number;
    change?: NoteChange;
  };

/**
 * After an undo, pi alone may find the conversation still cached, and keep goes back to its head of then to find it too.
 * On a server that holds only one prompt, that may cost the system prompt again, so it must be the smaller part.
 */
export function choosePlan(last: Layout, turn: Turn, listEarlier: () => Layout[]): Plan {
  const plan = planRequest(last, turn);
  if (!plan.reason || turn.isConversationShorter(sum(turn.lines, ({ text }) => text.length))) return plan;
  const returns = listEarlier().map((earlier) => planRequest(earlier, turn));
  const exact = returns.find((one) => one.kind === "moved" && !one.reason && !one.change);
  return exact ? { ...exact, reason: plan.reason } : plan;
}

function planRequest(last: Layout, turn: Turn): Plan {
  const hashes = listHashes(last.head);
  const loss = findLoss(last.basis, turn.basis);
  const kept = loss ? undefined : findLines(turn.lines, hashes);
  const reason = kept ? undefined : loss ?? "changed";
  const head = kept ?? chooseHead(turn.lines, (line) => isOwn(line, turn.listOwn(), loss), hashes);

  const notes: Placed[] = [];
  const ended: Note[] = [];
  const unplaced = listOutside(turn.lines, head);
  for (const note of last.notes) {
    const lines = kept && turn.hasMessage(note.anchor) && findLines(unplaced, note.hashes);
    if (!lines || lines.every(({ isCloser }) => isCloser)) {
      ended.push(note);
      continue;
    }
    notes.push({ anchor: note.anchor, lines, isNew: false });
    for (const line of lines) unplaced.delete(line);
  }

  const rest = [...unplaced];
  const noted = new Set(ended.flatMap((note) => note.hashes));
  const arrives = rest.some(({ hash }) => !noted.has(hash));
  const stillWanted = new Set((kept ? rest : turn.lines).map(({ hash }) => hash));
  const leaves = reason === "changed" || [...noted].some((hash) => !stillWanted.has(hash));
  const change = nameChange(arrives, leaves, noted.size > 0);
  const objection = findObjection({ head, rest, arrives, reason, change }, last, turn);
  if (objection) return { kind: "as-built", reason: objection };
  if (rest.length > 0) notes.push({ anchor: turn.newest!, lines: rest, isNew: true });
  const vacatedAt = kept && ended.map(({ anchor }) => anchor).find(turn.hasMessage)?.at;
  return { kind: "moved", head, shape: kept && last.head, reason, notes, vacatedAt, change };
}

/** Why the provider reads the conversation again, whatever head it gets. */
function findLoss(before: Basis, now: Basis): HeadReason | undefined {
  if (before.model !== now.model) return "first-request";
  if (before.tools !== now.tools) return "tools";
  return before.start === now.start ? undefined : "history";
}

/** A handler may set the tools or the model, or add a skill. pi then writes its sections after they were read. */
function isOwn(line: Line, own: ReadonlySet<number>, loss: HeadReason | undefined): boolean {
  const section = loss === "tools" || loss === "first-request" ? listParents(line)[0] ?? line : undefined;
  return own.has(line.hash) || section?.closer !== undefined && (own.has(section.hash) || section.text === "<skills>");
}

interface Draft extends Pick<Layout, "reason" | "change"> {
  head: Line[];
  /** The lines for a new note. */
  rest: Line[];
  /** Whether any of them is new to the model. */
  arrives: boolean;
}

function findObjection(
  { head, rest, arrives, reason, change }: Draft,
  last: Layout,
  turn: Turn,
): HeadReason | undefined {
  if (last.basis.ownPrompt !== turn.basis.ownPrompt) return "own-prompt";
  if (head.length === 0) return "replaced";
  if (rest.length === 0) return undefined;
  const own = turn.listOwn();
  if (turn.lines.filter(({ hash }) => own.has(hash)).length < own.size / 2) return "replaced";
  // A tool result must not carry instructions.
  if (!turn.newest || arrives && !turn.startsRun) return "mid-run";
  // Beside an extension that drops or edits a note's message each time, text that stays the same would be read each time.
  const movesAgain = reason === last.reason && !change && !last.change;
  const size = writeNote(rest).length;
  if (movesAgain && (reason ? reason === "history" && turn.startsRun : size > TINY_NOTE_CHARS)) return "settled";
  if (arrives && size > SMALL_NOTE_CHARS && turn.isConversationShorter(size)) return "notes-size";
}

function nameChange(arrives: boolean, leaves: boolean, hasEnded: boolean): NoteChange | undefined {
  if (arrives) return leaves ? "changes" : "begins";
  return leaves && hasEnded ? "ends" : undefined;
}

function listOutside(lines: readonly Line[], head: readonly Line[]): Set<Line> {
  const rest = new Set<Line>();
  for (let at = 0; at < lines.length; at++) if (lines[at] !== head[at - rest.size]) rest.add(lines[at]);
  return rest;
}
