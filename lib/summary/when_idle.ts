// With `compactWhenIdle`, pi compacts just before a hosted cache expires. That costs a cached read, where the user would
// come back to an uncached one. pi refuses prompts while it compacts, so the summary is written first, as a job that
// gives way to a prompt. pi's compaction then takes no time.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hasPrices, MAX_COMPACTED_SHARE, priceRead, SUMMARY_TOKENS } from "../cache/cost.ts";
import type { Lifetime } from "../cache/lifetime.ts";
import { hasKnownEnd, judgeCache } from "../cache/state.ts";
import { measureCompaction } from "../pi/compaction.ts";
import { Ticker } from "../pi/ticker.ts";
import type { IdleJob } from "../requests/idle.ts";
import type { SummaryAhead } from "./ahead.ts";
import { findFailure, type Needs } from "./planner.ts";

const TICK_MS = 500;
/** pi renews a cache when this share of its lifetime is left, and at least this long before its end. */
const RENEWAL_MARGIN = { share: 0.1, minMs: 10_000 };
/** Only when this share of that margin is left is it clear that no renewal comes. */
const LEAD_SHARE = 2 / 3;
/** A request that left later than this might find the cache gone. */
const MIN_LEFT_MS = 2_000;
/** A lifetime counts from the start of a reply. After a slow one, the user gets this share of it to read the reply. */
const MIN_IDLE_SHARE = 0.2;

export class IdleCompaction {
  /** What the summary has cost, for as long as pi is compacting with it. */
  cost?: number;
  readonly #ticker = new Ticker(TICK_MS);
  #idleSince = 0;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs, private readonly ahead: SummaryAhead) {}

  /** Watches the cache until it is about to expire, which leads to at most one summary in a pause. */
  start(ctx: ExtensionContext): void {
    this.#idleSince = Date.now();
    if (ctx.hasUI && this.needs.compactsWhenIdle(ctx)) this.#ticker.start(() => this.#scheduleIfDue(ctx));
  }

  stop(): void {
    this.#ticker.stop();
  }

  #scheduleIfDue(ctx: ExtensionContext): void {
    const lifetime = this.#findEndingLifetime(ctx);
    if (!lifetime || Date.now() - this.#idleSince < lifetime.ms * MIN_IDLE_SHARE || !this.#isUserAway(ctx)) return;
    this.stop();
    let wasPrepared = false;
    const prepare = async (): Promise<IdleJob | undefined> => {
      // A job that has given way to a command is prepared again, and by then the user is back.
      const job = wasPrepared ? undefined : await this.#prepare(lifetime, ctx);
      wasPrepared = true;
      return job;
    };
    this.needs.idleWorker.schedule(ctx, { isPaid: true, prepare });
  }

  async #prepare(lifetime: Lifetime, ctx: ExtensionContext): Promise<IdleJob | undefined> {
    const { model } = ctx;
    const tokens = ctx.getContextUsage()?.tokens;
    const draft = model && tokens ? await this.ahead.draft(model, tokens, "before-expiry", ctx) : undefined;
    if (!model || !tokens || !draft) return undefined;
    const { question, job } = draft;
    const { reread } = question.sizes;
    const { left } = measureCompaction(this.pi, ctx, model, tokens);
    const summary = priceRead(model, lifetime, { cached: tokens - reread, uncached: reread, output: SUMMARY_TOKENS });
    const withCompaction = summary + priceRead(model, lifetime, { uncached: left });
    if (withCompaction > MAX_COMPACTED_SHARE * priceRead(model, lifetime, { uncached: tokens })) return undefined;

    const conclude = (reply: AssistantMessage, ms: number): void => {
      job.conclude(reply, ms);
      if (!findFailure(question, reply) && this.#isUserAway(ctx)) this.#compact(reply.usage.cost.total, ctx);
    };
    return { ...job, status: "compacting before the cache expires", conclude };
  }

  #compact(cost: number, ctx: ExtensionContext): void {
    this.cost = cost;
    const end = (): void => {
      this.cost = undefined;
    };
    ctx.compact({ onComplete: end, onError: end });
  }

  #isUserAway(ctx: ExtensionContext): boolean {
    const isIdle = ctx.isIdle() && !ctx.hasPendingMessages() && !this.needs.idleWorker.isInCommand;
    return isIdle && ctx.ui.getEditorText().trim() === "";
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
}
