// The words for a forecast. The price or the time comes first, since a narrow terminal cuts off the end.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hasPrices, MAX_COMPACTED_SHARE, measureSpeed, priceRead, SUMMARY_TOKENS } from "../cache/cost.ts";
import { measureCompaction } from "../pi/compaction.ts";
import { modelKey } from "../session/messages.ts";
import { formatDuration, formatPrice, formatTokens } from "../text.ts";
import type { Forecast } from "./forecast.ts";

const COUNTDOWN_STEP_S = 10;

/** The text while pi is idle. */
export function describeNextPrompt(pi: ExtensionAPI, forecast: Forecast | undefined, ctx: ExtensionContext): string {
  if (!forecast || forecast.tokens === 0) return "nothing known to be cached";
  const uncached = `~${formatTokens(forecast.tokens)} uncached tokens`;
  if ("why" in forecast) {
    const cost = describeCost(forecast, ctx) ?? uncached;
    const compacted = forecast.kind === "lost" ? priceCompactingFirst(pi, forecast, ctx) : undefined;
    if (compacted !== undefined) return `${cost}, or ${formatPrice(compacted)} with /compact: ${forecast.why}`;
    return `${forecast.isBound ? "up to " : ""}${cost} next prompt: ${forecast.why}`;
  }
  const { kind, endsInMs, isUnloading } = forecast;
  if (kind === "cached") {
    const rest = endsInMs === undefined ? "" : ` for another ${formatDuration(endsInMs)}`;
    return `~${formatTokens(forecast.tokens)} tokens cached${rest}`;
  }
  const seconds = Math.ceil(endsInMs! / 1000 / COUNTDOWN_STEP_S) * COUNTDOWN_STEP_S;
  if (isUnloading) return `${seconds} s until Ollama unloads the model`;
  return `${seconds} s until the cache expires, then ${describeCost(forecast, ctx) ?? uncached}`;
}

/** The text while the provider reads. It is undefined for a request that finds its cache. */
export function describeWait(forecast: Forecast, ctx: ExtensionContext): string | undefined {
  if (!("why" in forecast)) return undefined;
  const cost = describeCost(forecast, ctx);
  const lead = `${forecast.isBound ? "up to " : ""}${cost ? `${cost} for ` : ""}`;
  return `${lead}~${formatTokens(forecast.tokens)} uncached tokens: ${forecast.why}`;
}

/** What a miss costs in money, or else in seconds. It is undefined if no read has been timed. */
function describeCost(forecast: Forecast, ctx: ExtensionContext): string | undefined {
  const { model, tokens } = forecast;
  if (hasPrices(model)) {
    return `${formatPrice(priceMiss(forecast))}${ctx.modelRegistry.isUsingOAuth(model) ? " list price" : ""}`;
  }
  const ms = 1000 * tokens * (measureSpeed(ctx.sessionManager.getEntries(), modelKey(model)) ?? 0);
  return ms >= 1000 ? `~${formatDuration(ms)}` : undefined;
}

function priceMiss(forecast: Forecast): number {
  const cached = "why" in forecast ? forecast.cachedTokens : 0;
  return priceRead(forecast.model, forecast.lifetime, { uncached: forecast.tokens, cached });
}

/** The price of pi's own summary and of the prompt after it. It is undefined unless that is clearly lower. */
function priceCompactingFirst(pi: ExtensionAPI, forecast: Forecast, ctx: ExtensionContext): number | undefined {
  const { model, lifetime, tokens } = forecast;
  if (!hasPrices(model)) return undefined;
  const { request, left } = measureCompaction(pi, ctx, model, tokens);
  const price = priceRead(model, lifetime, { unstored: request, output: SUMMARY_TOKENS, uncached: left });
  return price <= priceMiss(forecast) * MAX_COMPACTED_SHARE ? price : undefined;
}
