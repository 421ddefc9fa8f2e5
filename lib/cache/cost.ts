// What it costs to have a server read.

import { type Api, calculateCost, type Model } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { parseEntry, toRead } from "../session/entries.ts";
import { hasFigures, modelOf, toUsage } from "../session/messages.ts";
import type { Lifetime } from "./lifetime.ts";
import { COSTLY_TOKENS } from "./miss.ts";

/** A summary is taken to come to this many tokens. */
export const SUMMARY_TOKENS = 1_000;
/** A compaction loses detail, so it is worth it only if it brings the cost of going on down to this share. */
export const MAX_COMPACTED_SHARE = 2 / 3;

export interface Reading {
  /** Tokens that the server must read, and stores. */
  uncached?: number;
  cached?: number;
  /** Tokens that it must read, and is not asked to store. */
  unstored?: number;
  output?: number;
}

export function hasPrices({ cost }: Pick<Model<Api>, "cost">): boolean {
  return Object.values(cost).some((price) => typeof price === "number" && price > 0);
}

/**
 * Returns dollars. An uncached token costs the dearer of the prices for input and for a cache write, because some providers
 * list only a fee for storage as the latter.
 */
export function priceRead(model: Model<Api>, { isLong }: Pick<Lifetime, "isLong">, reading: Reading): number {
  const { uncached = 0, cached = 0, unstored = 0, output = 0 } = reading;
  const cacheWrite = model.cost.cacheWrite > model.cost.input ? uncached : 0;
  const input = unstored + uncached - cacheWrite;
  const usage = toUsage({ input, output, cacheRead: cached, cacheWrite, cacheWrite1h: isLong ? cacheWrite : 0 });
  return calculateCost(model, usage).total;
}

/** The seconds that a token took in the latest large read that was timed, by any model unless one is given. */
export function measureSpeed(entries: readonly SessionEntry[], model?: string): number | undefined {
  let speed: number | undefined;
  let waitMs: number | undefined;
  for (const entry of entries) {
    waitMs = parseEntry(entry, "system-pin.watch")?.waitMs ?? waitMs;
    if (!hasFigures(entry)) continue;
    const { tokens } = toRead(entry.message.usage);
    const counts = tokens >= COSTLY_TOKENS && (!model || model === modelOf(entry.message));
    if (waitMs && counts) speed = waitMs / 1000 / tokens;
    waitMs = undefined;
  }
  return speed;
}
