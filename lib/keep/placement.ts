// Which message a note goes with.

import type { NoteData } from "../session/entries.ts";
import type { Anchor, Anchors } from "./anchors.ts";
import { isOnlyOnTools, type News } from "./news.ts";
import type { Turn } from "./turn.ts";

/** The notes up to the first that this request cannot carry where it was. */
export function listStanding<Note extends NoteData>(notes: Note[], turn: Turn, anchors: Anchors): Note[] {
  anchors.locateAll(notes.flatMap(({ anchor }) => anchor ?? []));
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

/**
 * A place after the `earlier` notes. Only news of tools may ride in a tool result, where a file could forge it: that
 * gains nothing, since pi runs active tools only.
 */
export function placeNote(
  earlier: readonly NoteData[],
  news: News,
  anchors: Anchors,
  prefix: "cached" | "lost",
): Anchor | undefined {
  const previous = earlier.findLast(({ anchor }) => anchor)?.anchor;
  const from = previous ? anchors.locate(previous) : 0;
  const candidates = [
    ...anchors.listNewPrompts(),
    ...isOnlyOnTools(news) ? anchors.listLastResult() : [],
    ...prefix === "lost" ? anchors.listPrompts().toReversed() : [],
  ];
  const id = candidates.find((candidate) => anchors.locate(candidate) >= from);
  return id === undefined ? undefined : { id, index: anchors.locate(id) };
}
