// Whether a ledger goes on as it is, goes on with a note, or ends.

import { sameJson } from "../json.ts";
import { type HeadReason, type NoteData, seal, type Sealed } from "../session/entries.ts";
import { diffText } from "./diff.ts";
import { lastChecksumOf, type Ledger, listKnownTools, withNotes } from "./ledger/ledger.ts";
import { textOf } from "./ledger/stored_head.ts";
import { findNews, hasToolNews, isOnlyOnTools } from "./note/news.ts";
import { renderNote, summarize } from "./note/wording.ts";
import { keepPatches, type Patches } from "./patches.ts";
import { findReasonToEnd, type Proposal } from "./rules.ts";
import type { Turn } from "./turn.ts";

export type Decision =
  /** The ledger already has the note, which is not saved yet. */
  | { kind: "go-on"; ledger: Ledger; note?: Sealed<NoteData> }
  | { kind: "new-head"; reason: HeadReason };

/** If the `cache` is lost anyway, a note may join a message that was sent before. */
export function decide(recorded: Ledger, turn: Turn, cache: "alive" | "lost"): Decision {
  const ledger = withNotes(recorded, listStanding(recorded.notes, turn));
  const hasLostNotes = ledger.notes.length < recorded.notes.length;
  const patches = keepPatches(ledger, turn);
  const news = findNews(ledger.told, patches, turn);
  const text = renderNote(news);

  const needsAnchor = text !== "" || news.inPlace.length > 0;
  // A file could forge a note in a tool result. One on tools gains it nothing, since pi runs active tools only.
  const allowed = { lastToolResult: isOnlyOnTools(news), oldPrompts: hasLostNotes || cache === "lost" };
  const anchor = needsAnchor ? turn.anchors.choose(ledger.notes, allowed) : undefined;
  const differsFromPi = needsAnchor || !matchesPi(ledger, turn, patches);
  const proposal = { turn, ledger, news, text, lacksAnchor: needsAnchor && !anchor, differsFromPi };

  const reason = findReasonToEnd(proposal);
  if (reason) return { kind: "new-head", reason };
  const switchesForcing = ledger.told.forced !== (turn.forced !== undefined);
  const hasNews = news.text !== ledger.told.text || hasToolNews(news) || switchesForcing;
  // Even an empty note is recorded when notes were lost, so that they stay lost if their messages return.
  if (!hasNews && !hasLostNotes) return { kind: "go-on", ledger };
  const note = seal(writeNote(proposal, anchor));
  return { kind: "go-on", ledger: withNotes(ledger, [...ledger.notes, note]), note };
}

/** The notes up to the first that this request cannot carry where it was. */
function listStanding(notes: Sealed<NoteData>[], { anchors, forced }: Turn): Sealed<NoteData>[] {
  let from = 0;
  for (const [count, note] of notes.entries()) {
    if (!note.anchor) continue;
    const index = anchors.locate(note.anchor);
    // pi moves every declaration into the head of a forced prompt.
    if (index < from || forced?.applied && note.tools.length > 0) return notes.slice(0, count);
    from = index;
  }
  return notes;
}

/** Whether pi's own messages say the same as the ledger, in the same bytes, but for our `call_tool`. */
export function matchesPi({ head, notes, told }: Ledger, { wanted }: Turn, patches: Patches | undefined): boolean {
  if (notes.some(({ anchor }) => anchor)) return false;
  const declared = listKnownTools(told, patches?.declared);
  return sameJson(declared, wanted.tools) && (patches ? patches.untouched : textOf(head) === wanted.text);
}

function writeNote({ turn, ledger, news, text }: Proposal, anchor: string | undefined): NoteData {
  const summary = summarize(news);
  const previous = ledger.notes.findLast((note) => note.anchor);
  // The user edits files and skills, and expects a line for each edit.
  const onlySections = news.changes.every(({ piece }) => piece.kind === "section");
  const repeats = onlySections && previous?.summary === summary &&
    turn.anchors.inSuccessiveRuns(previous.anchor, anchor);
  return {
    model: turn.model,
    after: lastChecksumOf(ledger),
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
