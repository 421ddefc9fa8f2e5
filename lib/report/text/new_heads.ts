// This table explains each reason for which keep starts a new head. To a user, that is an update of the system prompt.

import type { HeadReason } from "../../session/entries.ts";

interface ReasonRow {
  advice: string;
  /** The user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
}

const unavoidable = (advice: string): ReasonRow => ({ advice, avoidable: false });
const avoidable = (advice: string): ReasonRow => ({ advice, avoidable: true });

const REASONS: Record<HeadReason, ReasonRow> = {
  "first-request": unavoidable("system-pin had not seen a request to this model yet."),
  "history": unavoidable("The start of the conversation had changed, which loses the cache anyway."),
  "patched": unavoidable("This model gets pi's own updates of the system prompt."),
  "refresh": unavoidable("You asked for the whole system prompt, with /system-pin refresh."),
  "cut": unavoidable(
    "The server may truncate old messages, so all new text went into the system prompt. Lower contextWindow.",
  ),
  "notes-size": unavoidable("Sending the new text with your prompt would have cost more than it saves."),
  "no-breakpoint": unavoidable(
    "This provider takes no cache breakpoint, so text that changes stays in the system prompt.",
  ),
  "settled": unavoidable(
    "The message that carried the new text kept changing, so that text went into the system prompt.",
  ),
  "own-prompt": unavoidable("A change to your own system prompt always takes effect in full."),
  "changed": unavoidable(
    "Changed or deleted text costs one re-read. From then on, an extension's text is sent with your prompts.",
  ),
  "tools": avoidable("The tools changed too, which costs a re-read. Change them between sessions."),
  "replaced": avoidable(
    "An extension replaces pi's prompt. If its author has it append its text, system-pin can send that cheaply.",
  ),
  "mid-run": avoidable("It came in the middle of a run, or with only an image. Make such changes between prompts."),
};

/** Finds the row for a reason from a session file, which another release may have written. */
export function findReason(reason: string | undefined): ReasonRow | undefined {
  return reason !== undefined && Object.hasOwn(REASONS, reason) ? REASONS[reason as HeadReason] : undefined;
}
