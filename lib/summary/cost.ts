// Whether asking at the end of the cached conversation beats pi's own request.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { DEFAULT_LIFETIME_MS, findLifetimeMs, type Retention } from "../analysis/lifetime.ts";
import type { AsideReason } from "../session/entries.ts";
import { isAnswer, isReply, modelKey, modelOf } from "../session/messages.ts";

/** A summary with less room than this is likely to be cut off. */
export const MIN_OUTPUT_TOKENS = 2_048;
/** For the error in our count of the tail. */
const MARGIN_TOKENS = 512;

export interface Sizes {
  /** The last request. */
  sent: number;
  /** What of that the server will read again all the same. */
  reread: number;
  /** The reply to it, which a self-hosted server still has in its cache. */
  reply: number;
  /** All else that follows. */
  tail: number;
  /** pi's own request. */
  alone: number;
}

export type CacheState = "warm" | "expired" | "none";

export function countRoom(model: Model<Api>, { sent, reply, tail }: Sizes): number {
  return Math.floor(model.contextWindow - sent - reply - tail - MARGIN_TOKENS);
}

export function findCostObjection(model: Model<Api>, sizes: Sizes, cache: CacheState): AsideReason | undefined {
  if (countRoom(model, sizes) < MIN_OUTPUT_TOKENS) return "no-room";
  const cached = cache === "warm" ? sizes.sent - sizes.reread : 0;
  const read = sizes.sent - cached + sizes.tail;
  // Without prices, the cost is the time that reading takes.
  const cost = isPriced(model) ? read + sizes.reply + cached * model.cost.cacheRead / model.cost.input : read;
  if (cost <= sizes.alone) return undefined;
  return cache === "expired" ? "expired" : "costlier";
}

function isPriced(model: Model<Api>): boolean {
  return model.cost.input > 0;
}

/** A server without prices or a stated lifetime is taken to keep its cache, even if it does not report on it. */
export function judgeCache(
  model: Model<Api>,
  branch: readonly SessionEntry[],
  sentAt: number,
  retention: Retention,
  now: number,
): CacheState {
  const replies = branch.filter(isReply).map(({ message }) => message)
    .filter((reply) => isAnswer(reply) && modelOf(reply) === modelKey(model));
  const neverCached = replies.length > 1 && replies.every(({ usage }) => usage.cacheRead + usage.cacheWrite === 0);
  if (isPriced(model) && neverCached) return "none";

  const warming = branch.findLast((entry) => entry.type === "usage" && entry.kind === "cache_warm");
  const usedAt = Math.max(sentAt, warming ? Date.parse(warming.timestamp) : 0);
  const lifetimeMs = findLifetimeMs(model, retention) ?? (isPriced(model) ? DEFAULT_LIFETIME_MS : Infinity);
  return now - usedAt > lifetimeMs ? "expired" : "warm";
}
