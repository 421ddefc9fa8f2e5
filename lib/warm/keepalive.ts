// A hosted cache is kept alive by pi's own timer, which asks extensions before it renews one.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { CacheWarmingDecisionEvent, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hasPrices, priceRead } from "../cache/cost.ts";
import { judgeCache } from "../cache/state.ts";
import { sum } from "../numbers.ts";
import type { Notices } from "../pi/notices.ts";
import { isSafeToAppend } from "../pi/session_file.ts";
import { openSettingsFiles } from "../pi/settings.ts";
import type { StatusLine } from "../pi/status_line.ts";
import { Ticker } from "../pi/ticker.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { Requests } from "../requests/requests.ts";
import type { Servers } from "../servers/index.ts";
import { isRenewal } from "../session/messages.ts";
import { formatDollars, formatPrice, formatTokens } from "../text.ts";
import { thinksByBudget, wireOf } from "../wire/apis.ts";
import { readOutputLimit, readThinkingBudget } from "../wire/read.ts";
import { isPromptText } from "./typing.ts";
import type { KeepAliveWish } from "./wish.ts";

/** No event reports the result of a renewal, so the session is polled this often. */
const TICK_MS = 250;
/** pi renews a cache at 90% of its lifetime, at least 10 s before its end, and for 30 minutes after a request. */
const LIFETIME_MS = { min: 10_000, max: 30 * 60_000 / 0.9 };

const IS_ON = "Keep-alive is on until pi quits, or until /system-pin keepalive off.";
const BUDGET = "a renewal would have another thinking budget, and miss. Switch thinking off, or use adaptive thinking";
const UNCAPPED = "this provider takes no cap on the reply, so a renewal would be answered in full. Use an API key";
const LONG_LIVED = "it lasts longer already than the 30 min for which pi would renew it";
const MISSED = "A renewal has missed the cache, so there are no more until a turn has hit it. " +
  "The cache may not live as long as the model's promptCache says.";

interface Needs {
  notices: Notices;
  statusLine: StatusLine;
  servers: Servers;
  requests: Requests;
  wish: KeepAliveWish;
  cacheForecast: CacheForecast;
}

export class KeepAlive {
  /** This is the editor's text at the last request or renewal, so that a forgotten draft pays for one renewal only. */
  #draft = "";
  #hasAsked = false;
  readonly #ticker = new Ticker(TICK_MS);

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {}

  /** Returns another decision than pi's, if there is reason for one. */
  decide(event: CacheWarmingDecisionEvent, ctx: ExtensionContext): CacheWarmingDecisionEvent | undefined {
    const { notices, requests, cacheForecast, wish } = this.needs;
    this.hide(ctx);
    this.#hasAsked = false;
    if (!ctx.model) return undefined;
    const hasMissed = cacheForecast.readEvidence(ctx.model, ctx).hasMissedRenewal;
    if (hasMissed) notices.once(ctx, MISSED);
    const flaw = this.#findFlaw();
    const text = ctx.ui.getEditorText();
    const isTyping = isPromptText(text) && text !== this.#draft;
    const isWanted = isTyping || wish.isOn(ctx);
    if (flaw && isWanted) notices.once(ctx, `Cannot keep the cache alive: ${flaw}.`);
    if (hasMissed || flaw === BUDGET) return { ...event, action: "stop" };
    // A `/reload` since the last request may have deleted text that a renewal would send again.
    const isCurrent = requests.last !== undefined && !cacheForecast.findChange(ctx);
    const isWorthwhile = isWanted && isCurrent && !flaw && event.warmCost < event.missCost;
    // pi saves an entry for each renewal.
    this.#hasAsked = isWorthwhile && isSafeToAppend(ctx);
    return this.#hasAsked ? { ...event, action: "warm" } : undefined;
  }

  /** If the payload is a renewal that this has asked for, the status line shows the sum so far. */
  showRenewal(payload: unknown, ctx: ExtensionContext): void {
    this.#draft = ctx.ui.getEditorText();
    this.hide(ctx);
    if (!this.#hasAsked || !this.needs.requests.isReplay(payload, ctx)) return;
    this.#ticker.start(() => this.needs.notices.attempt(ctx, "show the renewals", () => this.#showSum(ctx)));
    this.#showSum(ctx);
  }

  hide(ctx: ExtensionContext): void {
    this.#ticker.stop();
    this.needs.statusLine.set("keepalive", undefined, ctx);
  }

  /** Tells a user who has keep-alive on that it does nothing for this model, where that can cost money. */
  warnOfObstacle(ctx: ExtensionContext): void {
    const { notices, servers, wish } = this.needs;
    if (!wish.isOn(ctx) || !ctx.model || !hasPrices(ctx.model) || servers.find(ctx)?.kind) return;
    const obstacle = this.#findObstacle(ctx.model, ctx);
    if (obstacle && obstacle !== LONG_LIVED) notices.once(ctx, `Cannot keep the cache alive: ${obstacle}.`);
  }

  /** Returns what to tell the user. */
  switchTo(on: boolean, ctx: ExtensionContext): string {
    const { servers, requests, cacheForecast, wish } = this.needs;
    const { model } = ctx;
    if (!on) {
      wish.command(false);
      this.hide(ctx);
      return "Keep-alive is off.";
    }
    if (!model) return "Cannot keep the cache alive: no model is selected.";
    if (servers.find(ctx)?.kind === "ollama") {
      wish.command(true);
      return `${IS_ON} Ollama keeps the model loaded for up to 30 min after a request.`;
    }
    const obstacle = this.#findObstacle(model, ctx);
    if (obstacle) return `Cannot keep the cache alive: ${obstacle}.`;
    wish.command(true);
    const tokens = ctx.getContextUsage()?.tokens || 100_000;
    const { lifetime } = cacheForecast.readEvidence(model, ctx);
    const hit = formatPrice(priceRead(model, lifetime, { cached: tokens }));
    const miss = formatPrice(priceRead(model, lifetime, { uncached: tokens }));
    const prices = `At ${formatTokens(tokens)} tokens a renewal costs ${hit}, and a miss ${miss}.`;
    const reach = requests.last
      ? "pi renews the cache for up to 30 min after a request, and if it has stopped, from the next one on."
      : "After a start or /reload, send a prompt first. pi then renews the cache for up to 30 min.";
    return `${IS_ON} ${prices} ${reach}`;
  }

  #showSum(ctx: ExtensionContext): void {
    const { notices, statusLine, cacheForecast } = this.needs;
    const evidence = cacheForecast.readEvidence(ctx.model!, ctx);
    if (evidence.hasMissedRenewal) notices.once(ctx, MISSED);
    if (judgeCache(evidence, Date.now()).state !== "cached") return this.hide(ctx);
    const spent = sum(ctx.sessionManager.getEntries().filter(isRenewal), ({ usage }) => usage.cost.total);
    statusLine.set("keepalive", `${formatDollars(spent)} so far to keep the cache alive`, ctx);
  }

  /** Says why pi cannot repeat the last request. */
  #findFlaw(): string | undefined {
    const sent = this.needs.requests.current ?? this.needs.requests.last;
    const wire = wireOf(sent?.model.api);
    if (!sent || !wire) return undefined;
    if (readThinkingBudget(wire, sent.payload) > 0) return BUDGET;
    return readOutputLimit(wire, sent.payload) === undefined ? UNCAPPED : undefined;
  }

  #findObstacle(model: Model<Api>, ctx: ExtensionContext): string | undefined {
    const { lifetime } = this.needs.cacheForecast.readEvidence(model, ctx);
    if (lifetime.source !== "stated" || lifetime.ms <= LIFETIME_MS.min) {
      return `pi needs its lifetime. Set promptCache.${lifetime.isLong ? "long" : "short"} in models.json, in seconds`;
    }
    if (lifetime.ms > LIFETIME_MS.max) return LONG_LIVED;
    if (openSettingsFiles(ctx).getCacheWarmingMode() !== "idle") return 'set "cacheWarming": "idle" in pi\'s settings';
    if (thinksByBudget(model) && this.pi.getThinkingLevel() !== "off") return BUDGET;
    const hit = priceRead(model, lifetime, { cached: 1 });
    const miss = priceRead(model, lifetime, { uncached: 1 });
    return 2 * hit >= miss ? "at this model's prices a renewal saves nothing" : this.#findFlaw();
  }
}
