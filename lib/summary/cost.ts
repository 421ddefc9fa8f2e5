// Whether asking at the end of the cached conversation beats pi's own request.

import type { Api, Model } from "@earendil-works/pi-ai";
import { hasPrices, priceRead } from "../cache/cost.ts";
import type { Lifetime } from "../cache/lifetime.ts";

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

/** A request is sent only if it is cheaper even when this share of such requests misses the cache. */
const MISS_ODDS = 1 / 20;

/** With `isChecked`, the server says what it has cached before it reads, so that a miss costs nothing. */
export function isCostlier(model: Model<Api>, lifetime: Lifetime, sizes: Sizes, isChecked = false): boolean {
  const { sent, reread, tail, alone } = sizes;
  const uncached = reread + (isChecked ? 0 : MISS_ODDS * (sent - reread));
  // Without prices, the cost is the time that reading takes.
  if (!hasPrices(model)) return uncached + tail > alone;
  const ours = priceRead(model, lifetime, { uncached, cached: sent - uncached, unstored: tail });
  return ours > priceRead(model, lifetime, { unstored: alone });
}
