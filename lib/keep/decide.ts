// Whether a ledger goes on as it is, goes on with a note, or ends.

import { sameJson } from "../json.ts";
import type { HeadReason, NoteData } from "../session/entries.ts";
import { diffText } from "./diff.ts";
import { lastSum, type Ledger, listKnownTools, withNotes } from "./ledger/ledger.ts";
import { findGap } from "./ledger/marks.ts";
import { textOf } from "./ledger/stored_head.ts";
import type { Anchors } from "./note/anchors.ts";
import { findNews, hasToolNews, isOnlyOnTools } from "./note/news.ts";
import { renderNote, summarize } from "./note/wording.ts";
import { keepPatches, type Patches } from "./patches.ts";
import { findReasonToEnd, type Proposal } from "./rules.ts";
import type { Turn, Wanted } from "./turn.ts";

export type Decision =
  | { kind: "hold"; ledger: Ledger }
  | { kind: "note"; ledger: Ledger; note: NoteData }
  | { kind: "new-head"; reason: HeadReason };

/** `prefix` is "lost" if the cache is gone anyway, so that a note may join a message that was sent before. */
export function decide(
  recorded: Ledger,
  turn: Turn,
  wanted: Wanted,
  anchors: Anchors,
  prefix: "cached" | "lost",
): Decision {
  const gap = findGap(recorded, turn);
  if (gap) return { kind: "new-head", reason: gap };
  const ledger = withNotes(recorded, listStanding(recorded.notes, turn, anchors));
  const lostNotes = ledger.notes.length < recorded.notes.length;
  const patches = keepPatches(ledger, turn);
  const news = findNews(ledger.told, wanted, patches, turn);
  const text = renderNote(news);
  const carries = text !== "" || news.inPlace.length > 0;
  // A file could forge a note in a tool result. One on tools gains it nothing, since pi runs active tools only.
  const latitude = { lastToolResult: isOnlyOnTools(news), oldPrompts: lostNotes || prefix === "lost" };
  const anchor = carries ? anchors.choose(ledger.notes, latitude) : undefined;
  const holds = carries || !isAsBuilt(ledger, wanted, patches);
  const proposal = { turn, wanted, ledger, news, text, unplaced: carries && !anchor, holds };

  const reason = findReasonToEnd(proposal);
  if (reason) return { kind: "new-head", reason };
  const forcedSwitched = ledger.told.forced !== (turn.forced !== undefined);
  const learns = news.text !== ledger.told.text || hasToolNews(news) || forcedSwitched;
  // Even an empty note is recorded when notes were lost, so that they stay lost if their messages return.
  if (!learns && !lostNotes) return { kind: "hold", ledger };
  return { kind: "note", ledger, note: writeNote(proposal, anchor, anchors) };
}

/** The notes up to the first that this request cannot carry where it was. */
function listStanding<Note extends NoteData>(notes: Note[], turn: Turn, anchors: Anchors): Note[] {
  let from = 0;
  for (const [count, note] of notes.entries()) {
    if (!note.anchor) continue;
    const index = anchors.locate(note.anchor);
    // pi moves every declaration into the head of a forced prompt.
    const hoisted = turn.forced?.applied && note.tools.length > 0;
    if (index < from || hoisted) return notes.slice(0, count);
    from = index;
  }
  return notes;
}

/** Whether pi's own messages say the same as the ledger, in the same bytes, but for our `call_tool`. */
export function isAsBuilt({ head, notes, told }: Ledger, wanted: Wanted, patches: Patches | undefined): boolean {
  if (notes.some(({ anchor }) => anchor)) return false;
  const declared = listKnownTools(told, patches?.declared);
  return sameJson(declared, wanted.tools) && (patches ? patches.untouched : textOf(head) === wanted.text);
}

function writeNote({ turn, ledger, news, text }: Proposal, anchor: string | undefined, anchors: Anchors): NoteData {
  const summary = summarize(news);
  const previous = ledger.notes.findLast((note) => note.anchor);
  // The user edits files and skills, and expects a line for each edit.
  const onlySections = news.changes.every(({ piece }) => piece.kind === "section");
  const repeats = onlySections && previous?.summary === summary && anchors.inSuccessiveRuns(previous.anchor, anchor);
  return {
    model: turn.model,
    after: lastSum(ledger),
    anchor: anchor ?? null,
    text,
    edits: diffText(ledger.told.text, news.text),
    dropped: news.dropped,
    tools: news.inPlace,
    late: news.late,
    relays: news.relays,
    forced: turn.forced !== undefined,
    summary,
    streak: repeats ? previous.streak + 1 : 1,
  };
}
