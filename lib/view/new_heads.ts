// Each reason for which keep starts a new head.

import type { HeadReason } from "../session/entries.ts";

export interface ReasonRow {
  /** Completes "new head: …". */
  label: string;
  /** Missing where the advice for the change itself is better. */
  advice?: string;
  /** Whether the user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
}

const GIVEN = { avoidable: false };
const AVOIDABLE = { avoidable: true };

export const REASONS: Record<HeadReason, ReasonRow> = {
  "first-request": { ...GIVEN, label: "first request", advice: "keep had no head for this model yet. It has one now." },
  "compaction": { ...GIVEN, label: "compaction", advice: "A compaction loses the cache anyway." },
  "patched": { ...GIVEN, label: "pi's patches", advice: "pi sent this request itself, with its own patches." },

  "refresh": { ...GIVEN, label: "/system-pin refresh", advice: "You asked for a new head." },
  "rejected": {
    ...GIVEN,
    label: "failed requests",
    advice: "What keep held may have caused the errors, so it let go.",
  },
  "damaged": { ...GIVEN, label: "damaged entry", advice: "One of keep's entries in the session file was unreadable." },
  "unbuilt": { ...GIVEN, label: "keep was off", advice: "The model had answered a request that keep did not build." },
  "cut": {
    ...GIVEN,
    label: "the server cuts",
    advice: "The server drops old messages, notes too. Lower contextWindow.",
  },
  "relay-failed": {
    ...GIVEN,
    label: "call_tool failed",
    advice: "The model failed to use call_tool, so its tools are declared.",
  },
  "expired": { ...GIVEN, label: "cache expired", advice: "The cache had expired, so the current prompt cost no more." },
  "lost-lines": {
    ...GIVEN,
    label: "lines deleted",
    advice: "A context file lost lines. The prompt was sent anew, because a model would still follow them.",
  },
  "notes-size": { ...GIVEN, label: "notes at their limit", advice: "The notes had outgrown their room." },

  "own-prompt": {
    ...GIVEN,
    label: "your own prompt",
    advice: "Your own system prompt changed, which always starts a new head.",
  },
  "edited": {
    ...AVOIDABLE,
    label: "another extension edits",
    advice: "Another extension edits the prompt on its way out, which a note would undo.",
  },
  "unchecked": {
    ...GIVEN,
    label: "unchecked head",
    advice: "keep could not be sure that the old head had passed the other extensions.",
  },
  "rewritten": {
    ...AVOIDABLE,
    label: "prompt rewritten",
    advice: "Most of the prompt was new or gone, too much for a note.",
  },
  "mid-run": {
    ...AVOIDABLE,
    label: "change in mid-run",
    advice: "It came in the middle of a run. Between runs, keep sends a note.",
  },
  "no-tools": {
    ...AVOIDABLE,
    label: "no tool left",
    advice: "No tool was left. Leave one on, and keep holds the others.",
  },
  "hidden-tools": {
    ...AVOIDABLE,
    label: "hidden tools",
    advice: "The set of hidden tools changed, which keep cannot hold.",
  },
  "dropped-tools": {
    ...AVOIDABLE,
    label: "many tools off",
    advice: "More than 16 tools were off, too many to keep declared.",
  },
  "new-tool": { ...AVOIDABLE, label: "new tool" },
};

/** The row for a reason from a session file, which a later release may have written. */
export function findReason(reason: string | undefined): ReasonRow | undefined {
  return reason !== undefined && Object.hasOwn(REASONS, reason) ? REASONS[reason as HeadReason] : undefined;
}
