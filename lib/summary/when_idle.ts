// With `compactWhenIdle`, has pi compact just before a hosted cache expires. That costs a cached read, where the user
// would come back to an uncached one.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hasPrices, MAX_COMPACTED_SHARE, priceRead, SUMMARY_TOKENS } from "../cache/cost.ts";
import type { Lifetime } from "../cache/lifetime.ts";
import { hasKnownEnd, judgeCache } from "../cache/state.ts";
import { measureCompaction } from "../pi/compaction.ts";
import { hasOtherWriter } from "../pi/session_file.ts";
import { openSettings } from "../pi/settings.ts";
import { Ticker } from "../pi/ticker.ts";
import { isAnothers, prepareAll } from "./ahead.ts";
import type { Needs, SummaryPlanner } from "./planner.ts";
import { describeCompaction } from "./task.ts";

const TICK_MS = 500;
/** pi renews a cache when this share of its lifetime is left, and at least this long before its end. */
const RENEWAL_MARGIN = { share: 0.1, minMs: 10_000 };
/** Only when this share of that margin is left is it clear that no renewal comes. */
const LEAD_SHARE = 2 / 3;
/** A request that left later than this might find the cache gone. */
const MIN_LEFT_MS = 2_000;

export class IdleCompaction {
  /** Whether the compaction that pi is making is this one. */
  isRunning = false;
  readonly #ticker = new Ticker(TICK_MS);

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly needs: Needs,
    private readonly planner: SummaryPlanner,
  ) {}

  /** Watches the cache until it compacts, which it does at most once in a pause. */
  start(ctx: ExtensionContext): void {
    if (ctx.hasUI && this.needs.compactsWhenIdle(ctx)) this.#ticker.start(() => this.#compactIfDue(ctx));
  }

  stop(): void {
    this.#ticker.stop();
  }

  async #compactIfDue(ctx: ExtensionContext): Promise<void> {
    const lifetime = this.#findEndingLifetime(ctx);
    if (!lifetime || !isUserAway(ctx)) return;
    this.stop();
    if (!await this.#pays(ctx.model!, lifetime, ctx) || !isUserAway(ctx) || hasOtherWriter(ctx)) return;
    this.isRunning = true;
    const end = (): void => void (this.isRunning = false);
    ctx.compact({ onComplete: end, onError: end });
  }

  /** Returns the cache's lifetime if that is about to end, with no renewal on its way. */
  #findEndingLifetime(ctx: ExtensionContext): Lifetime | undefined {
    const { requests, cacheForecast } = this.needs;
    if (!ctx.model || !hasPrices(ctx.model)) return undefined;
    const evidence = cacheForecast.readEvidence(ctx.model, ctx);
    const { lifetime } = evidence;
    const now = Date.now();
    const { state, expiresAt } = judgeCache(evidence, now);
    if (state !== "cached" || lifetime.source !== "stated" || !hasKnownEnd(evidence)) return undefined;
    const marginMs = Math.max(lifetime.ms * RENEWAL_MARGIN.share, RENEWAL_MARGIN.minMs);
    const isRenewing = requests.replayedAt > evidence.last!.at && now - requests.replayedAt < marginMs;
    const leftMs = expiresAt - now;
    return !isRenewing && leftMs <= marginMs * LEAD_SHARE && leftMs >= MIN_LEFT_MS ? lifetime : undefined;
  }

  async #pays(model: Model<Api>, lifetime: Lifetime, ctx: ExtensionContext): Promise<boolean> {
    const branch = ctx.sessionManager.getBranch();
    const tokens = ctx.getContextUsage()?.tokens;
    if (!tokens || isAnothers(branch)) return false;
    const settings = openSettings(this.pi, ctx).getCompactionSettings(model);
    const question = await this.planner.plan(
      describeCompaction(prepareAll(branch, settings), branch, model),
      ctx,
      true,
    );
    // pi's own request is as good where it is the cheaper one. Any other reason to fall back is a reason not to spend.
    if (question.kind === "fallback" && question.reason !== "costlier") return false;

    const { request, left } = measureCompaction(this.pi, ctx, model, tokens);
    const summary = question.kind === "fallback"
      ? { unstored: request }
      : { cached: tokens - question.sizes.reread, uncached: question.sizes.reread };
    const spent = priceRead(model, lifetime, { ...summary, output: SUMMARY_TOKENS });
    const withCompaction = spent + priceRead(model, lifetime, { uncached: left });
    return withCompaction <= MAX_COMPACTED_SHARE * priceRead(model, lifetime, { uncached: tokens });
  }
}

function isUserAway(ctx: ExtensionContext): boolean {
  return ctx.isIdle() && !ctx.hasPendingMessages() && ctx.ui.getEditorText().trim() === "";
}
