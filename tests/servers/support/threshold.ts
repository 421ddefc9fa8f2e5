// Near the size at which pi compacts, a pause is used to write the summary.

import { asksForSummary, type Request } from "../../support/request.ts";
import type { Reply } from "../../support/server.ts";
import type { LocalOptions, LocalPi } from "./pi.ts";
import { work } from "./user.ts";

/** In a window of 32,768 tokens, pi compacts above this many. */
export const THRESHOLD_TOKENS = 20_000;
export const KEPT_TOKENS = 5_000;

export const COMPACTING: LocalOptions = {
  settings: { compaction: { enabled: true, reserveTokens: 32_768 - THRESHOLD_TOKENS, keepRecentTokens: KEPT_TOKENS } },
};

/** As an `intercept` hook, it makes a summary last until it is aborted. A real one takes a minute or more. */
export function prolongSummary(request: Request): Reply | undefined {
  return asksForSummary(request) ? { hangs: true } : undefined;
}

/**
 * It brings the conversation to `tokensToGo` before the threshold. Only the last run ends within what pi keeps.
 * The first is over ten times the head, so a request that rewrites it lands in another slot and finds nothing cached.
 */
export async function approach(pi: LocalPi, tokensToGo: number): Promise<void> {
  for (const tokens of [13_000, 100]) {
    await work(pi, tokens);
    await pi.rest();
  }
  await growTo(pi, tokensToGo);
}

/** It runs one prompt that ends `tokensToGo` before the threshold, or past it if that is negative. */
export async function growTo(pi: LocalPi, tokensToGo: number): Promise<void> {
  const { contextUsage } = await pi.rpc.send("get_session_stats") as { contextUsage: { tokens: number } };
  await work(pi, THRESHOLD_TOKENS - tokensToGo - contextUsage.tokens);
}

export function awaitWriting(pi: LocalPi): Promise<void> {
  const isWriting = (request: Request): boolean => asksForSummary(request) && pi.server.begun.has(request);
  return pi.until("the summary was begun", () => [...pi.server.open].some(isWriting));
}
