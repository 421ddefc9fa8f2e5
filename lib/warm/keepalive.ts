// A hosted cache is kept alive by pi's own timer, which asks extensions before it renews one.

import { clearInterval, setInterval } from "node:timers";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { priceRead } from "../cache/cost.ts";
import { judgeCache } from "../cache/state.ts";
import { sum } from "../numbers.ts";
import type { PartApi } from "../pi/hooks.ts";
import { type Notices, StatusLine } from "../pi/notices.ts";
import { openSettingsFiles } from "../pi/settings.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { Requests } from "../requests/requests.ts";
import { isKeptAlive, record } from "../session/entries.ts";
import { isRenewal } from "../session/messages.ts";
import { formatPrice, formatTokens } from "../text.ts";
import { thinksByBudget, wireOf } from "../wire/apis.ts";
import { readOutputLimit, readThinkingBudget } from "../wire/read.ts";
import { isPromptText } from "./occasion.ts";

/** No event tells what became of a renewal. */
const TICK_MS = 250;
/** pi renews a cache at 90% of its lifetime, at least 10 s before its end, and for 30 minutes after a request. */
const LIFETIME_MS = { min: 10_000, max: 30 * 60_000 / 0.9 };

const BUDGET = "a renewal would have another thinking budget, and miss. Switch thinking off, or use adaptive thinking";
const UNCAPPED = "this provider takes no cap on the reply, so a renewal would be answered in full. Use an API key";
const MISSED = "A renewal has missed the cache, so there are no more until a turn has hit it. " +
  "The cache may not live as long as the model's promptCache says.";

interface Needs {
  notices: Notices;
  requests: Requests;
  cacheForecast: CacheForecast;
}

/** Returns a function that switches keep-alive on or off, and gives what to tell the user. */
export function registerKeepAlive(
  pi: PartApi,
  { notices, requests, cacheForecast }: Needs,
): (on: boolean, ctx: ExtensionContext) => string {
  /** The editor's text at the last request or renewal, so that a forgotten draft pays for one renewal only. */
  let draft = "";
  let hasAsked = false;
  let timer: ReturnType<typeof setInterval> | undefined;
  const line = new StatusLine("system-pin.keepalive");

  // It goes before all handlers, so that another extension's word stands.
  pi.hook("beforeRenewalHandlers", "keep the cache alive", (event, ctx) => {
    show(undefined, ctx);
    hasAsked = false;
    if (!ctx.model) return;
    const hasMissed = cacheForecast.readEvidence(ctx.model, ctx).hasMissedRenewal;
    if (hasMissed) notices.once(ctx, MISSED);
    const flaw = findFlaw();
    const text = ctx.ui.getEditorText();
    const isWanted = isPromptText(text) && text !== draft || isKeptAlive(ctx);
    if (flaw && isWanted) notices.once(ctx, `Cannot keep the cache alive: ${flaw}.`);
    if (hasMissed || flaw === BUDGET) return { ...event, action: "stop" as const };
    // A `/reload` since the last request may have deleted text that a renewal would send again.
    const isCurrent = requests.last !== undefined && !cacheForecast.findChange(ctx);
    hasAsked = isWanted && isCurrent && !flaw && event.warmCost < event.missCost;
    if (hasAsked) return { ...event, action: "warm" as const };
  });

  pi.hook("afterPayloadHandlers", "show the renewals", (payload, ctx) => {
    draft = ctx.ui.getEditorText();
    show(undefined, ctx);
    if (!hasAsked || !requests.isReplay(payload, ctx)) return;
    const update = notices.guard("show the renewals", () => showRenewals(ctx));
    timer = setInterval(() => Promise.resolve(update(undefined, ctx)).catch(() => clearInterval(timer)), TICK_MS)
      .unref();
    showRenewals(ctx);
  });
  // pi's timer stops at these.
  const hide = (_event: unknown, ctx: ExtensionContext): void => show(undefined, ctx);
  pi.on("session_compact", hide);
  pi.on("session_tree", hide);
  pi.on("session_shutdown", hide);

  function showRenewals(ctx: ExtensionContext): void {
    const evidence = cacheForecast.readEvidence(ctx.model!, ctx);
    if (evidence.hasMissedRenewal) notices.once(ctx, MISSED);
    if (judgeCache(evidence, Date.now()).state !== "cached") return show(undefined, ctx);
    const spent = sum(ctx.sessionManager.getEntries().filter(isRenewal), ({ usage }) => usage.cost.total);
    show(`keeping the cache alive · ${formatPrice(spent).slice(1)} so far`, ctx);
  }

  function show(text: string | undefined, ctx: ExtensionContext): void {
    if (!text) clearInterval(timer);
    line.set(text, ctx);
  }

  /** Why pi cannot repeat the last request. */
  function findFlaw(): string | undefined {
    const sent = requests.current ?? requests.last;
    const wire = wireOf(sent?.model.api);
    if (!sent || !wire) return undefined;
    if (readThinkingBudget(wire, sent.payload) > 0) return BUDGET;
    return readOutputLimit(wire, sent.payload) === undefined ? UNCAPPED : undefined;
  }

  function findObstacle(model: Model<Api>, ctx: ExtensionContext): string | undefined {
    const { lifetime } = cacheForecast.readEvidence(model, ctx);
    if (lifetime.source !== "stated" || lifetime.ms <= LIFETIME_MS.min) {
      return `pi needs its lifetime. Set promptCache.${lifetime.isLong ? "long" : "short"} in models.json, in seconds`;
    }
    if (lifetime.ms > LIFETIME_MS.max) return "it lasts longer already than the 30 min for which pi would renew it";
    if (openSettingsFiles(ctx).getCacheWarmingMode() !== "idle") return 'set "cacheWarming": "idle" in pi\'s settings';
    if (thinksByBudget(model) && pi.getThinkingLevel() !== "off") return BUDGET;
    const [hit, miss] = [{ cached: 1 }, { uncached: 1 }].map((reading) => priceRead(model, lifetime, reading));
    return 2 * hit >= miss ? "at this model's prices a renewal saves nothing" : findFlaw();
  }

  return (on, ctx) => {
    const { model } = ctx;
    const obstacle = on && (model ? findObstacle(model, ctx) : "no model is selected");
    if (obstacle) return `Cannot keep the cache alive: ${obstacle}.`;
    record(pi, "system-pin.keepalive", { on });
    if (!on || !model) {
      show(undefined, ctx);
      return "Keep-alive is off.";
    }
    const tokens = ctx.getContextUsage()?.tokens || 100_000;
    const { lifetime } = cacheForecast.readEvidence(model, ctx);
    const hit = formatPrice(priceRead(model, lifetime, { cached: tokens }));
    const miss = formatPrice(priceRead(model, lifetime, { uncached: tokens }));
    const prices = `At ${formatTokens(tokens)} tokens a renewal costs ${hit}, and a miss ${miss}.`;
    const reach = requests.last
      ? "pi renews the cache for up to 30 min after a request, and if it has stopped, from the next one on."
      : "After a start or /reload, send a prompt first. pi then renews the cache for up to 30 min.";
    return `Keep-alive is on until /system-pin keepalive off. ${prices} ${reach}`;
  };
}
