// Each reason for which keep starts a new head. To a user, that is an update of the system prompt.

import type { HeadReason } from "../session/entries.ts";

interface ReasonRow {
  /** Completes "system prompt updated: …". */
  label: string;
  /** Missing where the advice for the change itself is better. */
  advice?: string;
  /** Whether the user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
}

const given = (label: string, advice: string): ReasonRow => ({ label, advice, avoidable: false });
const avoidable = (label: string, advice?: string): ReasonRow => ({ label, advice, avoidable: true });

const REASONS: Record<HeadReason, ReasonRow> = {
  "first-request": given("first request", "keep had not seen a request to this model yet."),
  "compaction": given("compaction", "A compaction loses the cache anyway."),
  "patched": given("by pi", "pi sent this request itself, with its own updates."),
  "unanswered": given("nothing cached yet", "The model had not begun to answer under the older system prompt."),
  "moved": given("/tree move", "The branch that you left had a newer system prompt, which stays in use."),
  "refresh": given("/system-pin refresh", "You asked for the current system prompt and tools."),
  "rejected": given("failed requests", "The older system prompt may have caused the errors, so keep let it go."),
  "damaged": given("damaged entry", "One of keep's entries in the session file was unreadable."),
  "unbuilt": given("keep was off", "The model had answered a request that keep did not build."),
  "cut": given("the server cuts", "The server drops old messages, notes too. Lower contextWindow."),
  "relay-failed": given("call_tool failed", "The model could not use call_tool, so it has its tools directly."),
  "expired": given("cache expired", "The cache had expired, so the current prompt cost no more."),
  "lost-lines": given("lines deleted", "A context file lost lines, which a model would follow despite a note."),
  "notes-size": given("notes at their limit", "The notes of changes had outgrown their room."),
  "own-prompt": given("your own prompt", "A change to your own system prompt always takes effect in full."),
  "unchecked": given("to be safe", "keep could not be sure that the other extensions had seen the older one."),
  "edited": avoidable("another extension edits", "Another extension edits the prompt or removes notes."),
  "rewritten": avoidable("prompt rewritten", "Most of the prompt was new or gone, too much for a note."),
  "mid-run": avoidable("change in mid-run", "It came in the middle of a run. Between runs, keep sends a note."),
  "no-tools": avoidable("no tool left", "No tool was left. With one left on, switching the others off is free."),
  "hidden-tools": avoidable("hidden tools", "The set of hidden tools changed, which a note cannot express."),
  "dropped-tools": avoidable("many tools off", "More than 16 tools were off, too many to go on sending."),
  "new-tool": avoidable("new tool"),
};

/** The row for a reason from a session file, which a later release may have written. */
export function findReason(reason: string | undefined): ReasonRow | undefined {
  return reason !== undefined && Object.hasOwn(REASONS, reason) ? REASONS[reason as HeadReason] : undefined;
}
