// What `keepalive` and `compactWhenIdle` would have cost and saved in a session's pauses, by the package's rules.

import {
  type Api,
  CACHE_WARMING_MAX_IDLE_AGE_MS,
  calculateCost,
  getCacheWarmingDelayMs,
  isCacheWarmingReplayable,
  type Model,
} from "@earendil-works/pi-ai";
import { MAX_COMPACTED_SHARE, SUMMARY_TOKENS } from "../../../lib/cache/cost.ts";
import { toUsage } from "../../../lib/session/messages.ts";
import type { Pause } from "./find.ts";

export interface Settings {
  keepalive: boolean;
  compactWhenIdle: boolean;
  keepRecentTokens: number;
}

/** Money is in dollars. */
export interface Outcome {
  renewals: number;
  compactions: number;
  cost: number;
  /** The part of `cost` that comes after the session's last reply, if pi is left open. */
  costAtEnd: number;
  /** What the request after each pause would have cost less. It is negative if a compaction spoils a cache hit. */
  saved: number;
}

/** A pause on a model that has prices and states a lifetime. In any other, neither setting does anything. */
export interface TimedPause extends Pause {
  model: Model<Api>;
  lifetimeMs: number;
  /** pi's timer goes off at this interval. */
  intervalMs: number;
}

export function listTimed(pauses: Pause[]): TimedPause[] {
  return pauses.flatMap(({ model, ...pause }) => {
    const lifetimeMs = 1000 * (model?.promptCache?.short ?? 0);
    const intervalMs = getCacheWarmingDelayMs(lifetimeMs);
    return model && model.cost.input > 0 && intervalMs ? [{ ...pause, model, lifetimeMs, intervalMs }] : [];
  });
}

/** `pauses` are those of one session, in order, since a compaction makes the conversation shorter in all later ones. */
export function pricePauses(pauses: TimedPause[], settings: Settings): Outcome[] {
  let removedTokens = 0;
  return pauses.map((recorded, index) => {
    if (recorded.compactions !== pauses[index - 1]?.compactions) removedTokens = 0;
    const pause = shorten(recorded, removedTokens);
    const outcome = pricePause(pause, settings);
    if (outcome.compactions > 0) removedTokens += pause.tokens - countCompacted(pause, settings);
    return outcome;
  });
}

/** What the request after a pause paid for tokens that had been cached, over their price in the cache. */
export function priceExpiry({ model, ms, lifetimeMs, missedTokens = 0 }: TimedPause): number {
  return ms > lifetimeMs ? priceUncached(model, missedTokens) - priceCached(model, missedTokens) : 0;
}

function shorten(pause: TimedPause, removedTokens: number): TimedPause {
  const tokens = Math.max(0, pause.tokens - removedTokens);
  const missedTokens = pause.missedTokens && Math.max(0, pause.missedTokens - removedTokens);
  return { ...pause, tokens, missedTokens };
}

function pricePause(pause: TimedPause, settings: Settings): Outcome {
  const { model, tokens, ms, intervalMs, lifetimeMs } = pause;
  const maxRenewals = settings.keepalive && canRenew(pause)
    ? Math.floor(CACHE_WARMING_MAX_IDLE_AGE_MS / intervalMs)
    : 0;
  const ticks = Math.floor(ms / intervalMs);
  const allRenewals = Math.max(pause.renewals, Math.min(ticks, maxRenewals));
  const renewals = allRenewals - pause.renewals;
  const compacts = settings.compactWhenIdle && ticks > allRenewals && isWorthCompacting(pause, settings);

  const cost = renewals * priceCached(model, tokens, 1) + (compacts ? priceCached(model, tokens, SUMMARY_TOKENS) : 0);
  const isStillCached = ms <= allRenewals * intervalMs + lifetimeMs;
  const savedByRenewals = renewals > 0 && isStillCached ? priceExpiry(pause) : 0;
  const saved = compacts ? priceCompactionsSaving(pause, settings) : savedByRenewals;
  return { renewals, compactions: Number(compacts), cost, costAtEnd: ms === Infinity ? cost : 0, saved };
}

function canRenew({ model, thinks, tokens }: TimedPause): boolean {
  const miss = priceUncached(model, tokens) - priceCached(model, tokens);
  const isReplayable = isCacheWarmingReplayable(model, thinks ? { reasoning: "medium" } : {});
  return isReplayable && priceCached(model, tokens, 1) < miss;
}

function isWorthCompacting(pause: TimedPause, settings: Settings): boolean {
  const { model, tokens } = pause;
  const cost = priceCached(model, tokens, SUMMARY_TOKENS) + priceUncached(model, countCompacted(pause, settings));
  return cost <= MAX_COMPACTED_SHARE * priceUncached(model, tokens);
}

function priceCompactionsSaving(pause: TimedPause, settings: Settings): number {
  const { model, tokens, missedTokens } = pause;
  if (missedTokens === undefined) return 0;
  const paid = priceUncached(model, missedTokens) + priceCached(model, tokens - missedTokens);
  return paid - priceUncached(model, countCompacted(pause, settings));
}

function countCompacted({ headTokens }: Pause, { keepRecentTokens }: Settings): number {
  return headTokens + SUMMARY_TOKENS + keepRecentTokens;
}

function priceCached(model: Model<Api>, tokens: number, output = 0): number {
  return calculateCost(model, toUsage({ cacheRead: tokens, output })).total;
}

/** An uncached token costs the dearer of the prices for input and for a cache write. */
function priceUncached(model: Model<Api>, tokens: number): number {
  const usage = model.cost.cacheWrite > model.cost.input ? { cacheWrite: tokens } : { input: tokens };
  return calculateCost(model, toUsage(usage)).total;
}
