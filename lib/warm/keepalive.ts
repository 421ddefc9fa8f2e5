// A hosted cache is kept alive by pi's own timer, which asks extensions before each refresh.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { findPendingChange } from "../analysis/pending.ts";
import { type Hooks, NO_WRAP, type PartApi } from "../pi/hooks.ts";
import type { Requests } from "../requests/requests.ts";
import { formatPrice, pricePrompt } from "../requests/price.ts";
import { openSettingsFiles, readRetention } from "../pi/settings.ts";
import { isKeptAlive, KEEPALIVE_ENTRY, record } from "../session/entries.ts";
import { formatTokens } from "../text.ts";
import { thinksByBudget } from "../wire/apis.ts";

/** pi refreshes at 90% of a lifetime, at least 10 s before its end, and for 30 minutes after a request. */
const LIFETIME_SECONDS = { min: 10, max: 30 * 60 / 0.9 };

/** Returns a function that switches keep-alive on or off, and gives what to tell the user. */
export function registerKeepAlive(
  pi: PartApi,
  hooks: Hooks,
  requests: Requests,
): (on: boolean, ctx: ExtensionContext) => string {
  /** The editor's text at the last request or refresh, so that a forgotten draft pays for one refresh only. */
  let draft = "";
  pi.on("before_provider_request", (_event, ctx) => void (draft = ctx.ui.getEditorText()));
  // It goes before all handlers, so that another extension's "stop" stands.
  pi.hook("beforeRefreshHandlers", "keep the cache alive", (event, ctx) => {
    const text = ctx.ui.getEditorText();
    const isWanted = text.trim() !== "" && text !== draft || isKeptAlive(ctx);
    // A `/reload` since the last request may have deleted text that a refresh would send again.
    const isCurrent = requests.last !== undefined && !findPendingChange(ctx.sessionManager.getBranch());
    if (isWanted && isCurrent && event.warmCost < event.missCost) return { ...event, action: "warm" as const };
  });

  return (on, ctx) => {
    const obstacle = on && (ctx.model ? findObstacle(ctx.model, ctx) : "no model is selected");
    if (obstacle) return `Cannot keep the cache alive: ${obstacle}.`;
    record(pi, KEEPALIVE_ENTRY, { on });
    if (!on || !ctx.model) return "Keep-alive is off.";
    const tokens = ctx.getContextUsage()?.tokens || 100_000;
    const refresh = formatPrice(pricePrompt(ctx, ctx.model, 0, tokens));
    const miss = formatPrice(pricePrompt(ctx, ctx.model, tokens));
    const prices = `At ${formatTokens(tokens)} tokens a refresh costs ${refresh}, and a miss ${miss}.`;
    const reach = "pi refreshes for up to 30 min after a request, and if it has stopped, from the next one on.";
    return `Keep-alive is on until /system-pin keepalive off. ${prices} ${reach}`;
  };

  function findObstacle(model: Model<Api>, ctx: ExtensionContext): string | undefined {
    if (!hooks.runner) return NO_WRAP;
    const tier = readRetention(ctx);
    const seconds = model.promptCache?.[tier] ?? 0;
    if (seconds <= LIFETIME_SECONDS.min) {
      return `pi needs its lifetime. Set promptCache.${tier} in models.json, in seconds`;
    }
    if (seconds > LIFETIME_SECONDS.max) return "it lasts longer already than the 30 min for which pi would refresh it";
    if (openSettingsFiles(ctx).getCacheWarmingMode() !== "idle") return 'set "cacheWarming": "idle" in pi\'s settings';
    if (thinksByBudget(model) && pi.getThinkingLevel() !== "off") {
      return "pi cannot repeat a request with a thinking budget. Switch thinking off, or use adaptive thinking";
    }
    if (2 * pricePrompt(ctx, model, 0, 1) >= pricePrompt(ctx, model, 1)) {
      return "at this model's prices a refresh saves nothing";
    }
  }
}
