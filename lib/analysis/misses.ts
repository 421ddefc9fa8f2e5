// This is pi's rule for counting misses (core/cache-stats.js), which pi does not export. A test holds the two equal.

import type { Usage } from "@earendil-works/pi-ai";
import { countMissed } from "../cache/miss.ts";
import { countPromptTokens, usesCache } from "../session/messages.ts";

/** A miss is counted against the last request or renewal that reported usage. */
export interface Baseline {
  promptTokens: number;
  timestamp: number;
  reportedCache: boolean;
}

export function advanceBaseline(baseline: Baseline | undefined, usage: Usage, timestamp: number): Baseline | undefined {
  const promptTokens = countPromptTokens(usage);
  if (promptTokens <= 0) return baseline;
  return { promptTokens, timestamp, reportedCache: reportsCache(baseline, usage) };
}

/** Zero cached tokens is a total miss only from a provider that has reported some before. */
export function reportsCache(baseline: Baseline | undefined, usage: Usage): boolean {
  return countPromptTokens(usage) > 0 && (usesCache(usage) || baseline?.reportedCache === true);
}

export function countMissedTokens(baseline: Baseline | undefined, usage: Usage): number {
  if (!baseline || !reportsCache(baseline, usage)) return 0;
  const expected = Math.min(baseline.promptTokens, countPromptTokens(usage));
  return countMissed(expected, usage.cacheRead);
}

/** Returns what a token costs more when it is read than when it is cached. `cacheReadPrice` is per million. */
export function extraCostPerToken(usage: Usage, cacheReadPrice = 0): number {
  const paidTokens = usage.input + usage.cacheWrite;
  const paid = paidTokens > 0 ? (usage.cost.input + usage.cost.cacheWrite) / paidTokens : 0;
  const cached = usage.cacheRead > 0 ? usage.cost.cacheRead / usage.cacheRead : cacheReadPrice / 1_000_000;
  return Math.max(0, paid - cached) || 0;
}
