// Each reason for which keep starts a new head.

import type { HeadReason } from "../session/entries.ts";

export interface ReasonRow {
  /** Completes "new head: …". */
  label: string;
  /** Missing where the advice for the change itself is better. */
  advice?: string;
  /** Whether the user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
  /** Whether it is the cause, and the difference in the request only what keep had held back until then. */
  isCause: boolean;
  /** Whether there was a ledger before it. */
  dropsNotes: boolean;
}

const FIRST = { avoidable: false, isCause: false, dropsNotes: false };
const OWN = { avoidable: false, isCause: true, dropsNotes: true };
const FOR_A_CHANGE = { avoidable: true, isCause: false, dropsNotes: true };

export const REASONS: Record<HeadReason, ReasonRow> = {
  "first-request": { ...FIRST, label: "first request", advice: "keep had no head for this model yet. It has one now." },
  "compaction": { ...FIRST, label: "compaction", advice: "A compaction loses the cache anyway." },
  "patched": { ...FIRST, label: "pi's patches", advice: "pi sent this request itself, with its own patches." },

  "refresh": { ...OWN, label: "/system-pin refresh", advice: "You asked for a new head." },
  "rejected": { ...OWN, label: "failed requests", advice: "What keep held may have caused the errors, so it let go." },
  "damaged": { ...OWN, label: "damaged entry", advice: "One of keep's entries in the session file was unreadable." },
  "unbuilt": { ...OWN, label: "keep was off", advice: "The model had answered a request that keep did not build." },
  "cut": { ...OWN, label: "the server cuts", advice: "The server drops old messages, notes too. Lower contextWindow." },
  "relay-failed": {
    ...OWN,
    label: "call_tool failed",
    advice: "The model got two relayed calls wrong, so its tools are declared.",
  },
  "notes-size": { ...OWN, label: "notes at their limit", advice: "The notes had outgrown their room." },

  "own-prompt": {
    ...FOR_A_CHANGE,
    avoidable: false,
    label: "your own prompt",
    advice: "Your own system prompt changed, which always starts a new head.",
  },
  "edited": {
    ...FOR_A_CHANGE,
    label: "another extension edits",
    advice: "Another extension edits the prompt on its way out, which a note would undo.",
  },
  "unchecked": {
    ...FOR_A_CHANGE,
    avoidable: false,
    label: "unchecked head",
    advice: "keep could not be sure that the old head had passed the other extensions.",
  },
  "rewritten": {
    ...FOR_A_CHANGE,
    label: "prompt rewritten",
    advice: "Most of the prompt was new or gone, too much for a note.",
  },
  "mid-run": {
    ...FOR_A_CHANGE,
    label: "change in mid-run",
    advice: "It came in the middle of a run. Between runs, keep sends a note.",
  },
  "no-tools": {
    ...FOR_A_CHANGE,
    label: "no tool left",
    advice: "No tool was left. Leave one on, and keep holds the others.",
  },
  "hidden-tools": {
    ...FOR_A_CHANGE,
    label: "hidden tools",
    advice: "The set of hidden tools changed, which keep cannot hold.",
  },
  "dropped-tools": {
    ...FOR_A_CHANGE,
    label: "many tools off",
    advice: "More than 16 tools were off, too many to keep declared.",
  },
  "new-tool": { ...FOR_A_CHANGE, label: "new tool" },
};

/** The row for a reason from a session file, which a later release may have written. */
export function findReason(reason: string | undefined): ReasonRow | undefined {
  return reason !== undefined && Object.hasOwn(REASONS, reason) ? REASONS[reason as HeadReason] : undefined;
}
