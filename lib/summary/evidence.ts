// What the session has shown of a model as a writer of summaries.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { MAX_FAILURES } from "../requests/side.ts";
import { type AttemptData, type FallbackReason, listData } from "../session/entries.ts";

import { listAnswers, usesCache } from "../session/messages.ts";

/** The size of pi's request is an estimate, so ours has missed the cache only if it read clearly more. */
const MISS_FACTOR = 1.5;
const NO_FAILURES: AttemptData["outcome"][] = ["aborted", "ahead", "evicted"];

type Entries = readonly SessionEntry[];

/** Why a model is not asked again in this session, for a summary that pi waits for or for one in a pause. */
export function findStandingObjection(entries: Entries, model: string, isAwaited: boolean): FallbackReason | undefined {
  const attempts = listData(entries, "system-pin.attempt").filter((attempt) => attempt.model === model);
  if (attempts.some(({ outcome }) => outcome === "server-cuts")) return "server-cuts";
  if (countFailures(entries, model, isAwaited) >= MAX_FAILURES) return "failing";

  const summaries = listData(entries, "system-pin.summary").filter((summary) => summary.model === model);
  const awaited = [...summaries, ...attempts].filter(({ ahead }) => !ahead);
  const reportsCache = awaited.length > 0 && listAnswers(entries, model).some(({ usage }) => usesCache(usage));
  const hasMissed = awaited.some(({ read, aloneTokens }) => read && read.tokens > aloneTokens * MISS_FACTOR);
  return reportsCache && hasMissed ? "missed" : undefined;
}

/** An error in a pause says nothing of a request that pi waits for. A reply that is no summary does. */
export function countFailures(entries: Entries, model: string, isAwaited: boolean): number {
  const attempts = listData(entries, "system-pin.attempt").filter((attempt) => attempt.model === model);
  const failures = attempts.filter(({ outcome }) => !NO_FAILURES.includes(outcome));
  return failures.filter(({ outcome, ahead }) => !(isAwaited && ahead && outcome === "error")).length;
}

export function hasSummarized(entries: Entries, model: string): boolean {
  return listData(entries, "system-pin.summary").some((summary) => summary.model === model && !summary.aside);
}
