// Whether asking at the end of the cached conversation beats pi's own request.

import type { Api, Model } from "@earendil-works/pi-ai";

/** A summary with less room than this is likely to be cut off. */
export const MIN_OUTPUT_TOKENS = 2_048;
/** What pi keeps spare, since some providers count more tokens than others. */
const MARGIN_TOKENS = 4_096;

export interface Sizes {
  /** The last request. */
  sent: number;
  /** What of that the server will read again all the same. */
  reread: number;
  /** All that follows it. */
  tail: number;
  /** pi's own request. */
  alone: number;
}

export function countRoom({ contextWindow }: Pick<Model<Api>, "contextWindow">, { sent, tail }: Sizes): number {
  return Math.floor(contextWindow - sent - tail - MARGIN_TOKENS);
}

/** Without prices, the cost is the time that reading takes. */
export function isCostlier({ cost }: Pick<Model<Api>, "cost">, { sent, reread, tail, alone }: Sizes): boolean {
  if (cost.input === 0) return reread + tail > alone;
  const written = reread * Math.max(cost.cacheWrite, cost.input);
  const cached = (sent - reread) * cost.cacheRead;
  return written + cached + tail * cost.input > alone * cost.input;
}
