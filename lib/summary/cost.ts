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

/** Without prices, the cost is the time that reading takes. */
export function isCostlier(model: Model<Api>, lifetime: Lifetime, { sent, reread, tail, alone }: Sizes): boolean {
  if (!hasPrices(model)) return reread + tail > alone;
  const ours = priceRead(model, lifetime, { uncached: reread, cached: sent - reread, unstored: tail });
  return ours > priceRead(model, lifetime, { unstored: alone });
}
