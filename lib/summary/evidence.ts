// What the session has shown of a model and its server. It is all that summary goes by.

import { buildSessionProjection, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { DEFAULT_LIFETIME_MS, findLifetimeMs, type Retention } from "../analysis/lifetime.ts";
import { keepsReasoning } from "../analysis/reasoning.ts";
import { LLAMA_CPP } from "../requests/llama.ts";
import type { Answered } from "../requests/requests.ts";
import { countTokens } from "../pi/tokens.ts";
import {
  type AsideReason,
  ATTEMPT_ENTRY,
  HAZARD_ENTRY,
  listSealed,
  SUMMARY_ENTRY,
  wasReadAhead,
} from "../session/entries.ts";
import { isCacheRefresh, listAnswers, type Message, modelKey, usesCache } from "../session/messages.ts";

const MAX_FAILURES = 2;
/** The size of pi's request is an estimate, so ours has missed the cache only if it read clearly more. */
const MISS_FACTOR = 1.5;

type Entries = readonly SessionEntry[];

/** Why a model is not asked at all. `trustsCache` if the user has said that its server has one. */
export function findStandingObjection(entries: Entries, model: string, trustsCache: boolean): AsideReason | undefined {
  const cuts = listSealed(entries, HAZARD_ENTRY).some((hazard) => hazard.kind === "cut" && hazard.model === model);
  const attempts = listSealed(entries, ATTEMPT_ENTRY).filter((attempt) => attempt.model === model);
  if (cuts || attempts.some(({ outcome }) => outcome === "server-cuts")) return "server-cuts";
  if (countFailures(entries, model) >= MAX_FAILURES) return "failing";

  const reportsCache = listAnswers(entries, model).some(({ usage }) => usesCache(usage));
  if (!reportsCache) return trustsCache ? undefined : "no-cache";
  const summaries = listSealed(entries, SUMMARY_ENTRY).filter((summary) => summary.model === model);
  const awaited = [...summaries, ...attempts].filter(({ ahead }) => !ahead);
  if (awaited.some(({ read, aloneTokens }) => read && read.tokens > aloneTokens * MISS_FACTOR)) return "missed";
}

export function countFailures(entries: Entries, model: string): number {
  const attempts = listSealed(entries, ATTEMPT_ENTRY).filter((attempt) => attempt.model === model);
  // In a pause the server may be asleep or away, which says nothing of the model.
  const replies = attempts.filter(({ outcome, ahead }) => outcome !== "aborted" && !(ahead && outcome === "error"));
  return replies.filter(({ outcome }) => outcome !== "ahead").length;
}

/** Only llama.cpp is known to keep a prompt for as long as it runs. */
export function hasExpired(last: Answered, branch: Entries, retention: Retention, now: number): boolean {
  const refresh = branch.findLast(isCacheRefresh);
  const usedAt = Math.max(last.sentAt, refresh ? Date.parse(refresh.timestamp) : 0);
  const unstatedMs = last.response?.server === LLAMA_CPP ? Infinity : DEFAULT_LIFETIME_MS;
  return now - usedAt > (findLifetimeMs(last.model, retention) ?? unstatedMs);
}

export function hasSummarized(entries: Entries, model: string): boolean {
  return listSealed(entries, SUMMARY_ENTRY).some((summary) => summary.model === model && !summary.aside);
}

/** What the server may read again if a user message has it drop the reasoning of the run in the last request. */
export function countTokensAtStake({ model, leafId }: Answered, branch: SessionEntry[]): number {
  if (wasReadAhead(branch) || keepsReasoning(branch, modelKey(model))) return 0;
  const sent = branch.slice(0, branch.findLastIndex(({ id }) => id === leafId) + 1);
  return countRunFromReasoning(buildSessionProjection(sent).messages);
}

export function countRunFromReasoning(sent: readonly Message[]): number {
  const run = sent.slice(sent.findLastIndex(({ role }) => role === "user") + 1);
  const start = run.findIndex((message) =>
    message.role === "assistant" && message.content.some(({ type }) => type === "thinking")
  );
  return start < 0 ? 0 : countTokens(run.slice(start));
}
