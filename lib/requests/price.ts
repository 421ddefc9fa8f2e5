import { type Api, calculateCost, type Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { toUsage } from "../session/messages.ts";
import { readRetention } from "../pi/settings.ts";

/** In dollars. As pi does, it takes a model with a price for cache writes to bill uncached tokens as such. */
export function pricePrompt(ctx: ExtensionContext, model: Model<Api>, uncached: number, cacheRead = 0): number {
  const cacheWrite1h = readRetention(ctx) === "long" && model.promptCache?.long ? uncached : 0;
  const billed = model.cost.cacheWrite > 0 ? { cacheWrite: uncached, cacheWrite1h } : { input: uncached };
  return calculateCost(model, toUsage({ ...billed, cacheRead })).total;
}

export function formatPrice(dollars: number): string {
  return `~$${dollars < 0.1 ? dollars.toPrecision(2) : dollars.toFixed(2)}`;
}
