// Each reason for which keep starts a new head. To a user, that is an update of the system prompt.

import type { HeadReason } from "../../session/entries.ts";

interface ReasonRow {
  advice: string;
  /** Whether the user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
}

const given = (advice: string): ReasonRow => ({ advice, avoidable: false });
const avoidable = (advice: string): ReasonRow => ({ advice, avoidable: true });

const REASONS: Record<HeadReason, ReasonRow> = {
  "first-request": given("keep had not seen a request to this model yet."),
  "history": given("The start of the conversation had changed, which loses the cache anyway."),
  "patched": given("This model gets pi's own updates of the system prompt."),
  "refresh": given("You asked for the whole system prompt, with /system-pin refresh."),
  "cut": given("The server drops old messages, and would drop notes too. Lower contextWindow."),
  "notes-size": given("Sending the new text with your prompt would have cost more than it saves."),
  "no-breakpoint": given("This provider takes no cache breakpoint, so text that changes stays in the system prompt."),
  "settled": given("The message with a note kept changing or going, so the note went into the system prompt."),
  "own-prompt": given("A change to your own system prompt always takes effect in full."),
  "changed": given("Text that changes or goes is taken out. An extension's text then goes with your prompts instead."),
  "tools": avoidable("The tools changed too, which costs a re-read. Change them between sessions."),
  "replaced": avoidable("An extension replaces pi's prompt. If it added to it, keep could move what changes."),
  "mid-run": avoidable("It came in the middle of a run, or with only an image. New lines go with a prompt's text."),
};

/** The row for a reason from a session file, which another release may have written. */
export function findReason(reason: string | undefined): ReasonRow | undefined {
  return reason !== undefined && Object.hasOwn(REASONS, reason) ? REASONS[reason as HeadReason] : undefined;
}
