// Side requests while the user is away: only where that is free, one at a time, and out of the way of pi's own.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hasPrices } from "../cache/cost.ts";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import type { Notices } from "../pi/notices.ts";
import type { StatusLine } from "../pi/status_line.ts";
import { countPromptTokens, hasFigures, isAnswer } from "../session/messages.ts";
import { bar, isInCooldown } from "./cooldown.ts";
import type { Comparer } from "./comparer.ts";
import { fetchWithoutLoading } from "./llama.ts";
import type { Requests } from "./requests.ts";
import type { SideRequest, SideRequests } from "./side.ts";

/** pi announces a compaction before it is idle again, and a queued prompt may follow at once. */
const IDLE_POLL_MS = 25;

const BARRED = 'work in a pause has cost this server a re-read, so it is off for a week. "warm": true overrides that';

export interface IdleJob {
  request: SideRequest;
  /** What the footer shows meanwhile. */
  status: string;
  /** Whether a request with this payload gains by waiting for the job. Any other aborts it. */
  serves?(payload: unknown): boolean;
  /** Called once it is certain to be sent. */
  begin?(): void;
  /** Not called once the session has ended, when nothing can be saved any more. */
  conclude(reply: AssistantMessage, ms: number): void;
}

type Plan = () => Promise<IdleJob | undefined>;

/** What the package announces on pi's event bus. A prompt waits for work that is "awaited". */
type IdleWork = "none" | "planned" | "running" | "awaited";

interface Needs {
  announce(state: IdleWork): void;
  notices: Notices;
  statusLine: StatusLine;
  requests: Requests;
  comparer: Comparer;
  side: SideRequests;
  readSetting(ctx: ExtensionContext): boolean | undefined;
}

export class IdleWorker {
  /** What the parts want to do in this pause, in order. The end of each run asks anew. */
  #plans: Plan[] = [];
  #isWorking = false;
  #ended = false;
  #running?: { job: IdleJob; stop: AbortController; done: Promise<unknown> };
  /** What the latest job found in the cache, and so what the request after it must find. */
  #foundTokens = 0;

  constructor(private readonly needs: Needs) {}

  /** The user has sent a prompt. A job that it may gain by goes on until its payload is known. */
  async makeWayForInput(ctx: ExtensionContext): Promise<void> {
    this.dropPlans();
    if (!this.#running?.job.serves) await this.makeWay(ctx);
  }

  dropPlans(): void {
    this.#plans = [];
  }

  abort(): void {
    this.#running?.stop.abort();
  }

  /** The next request will not extend what the latest job has found in the cache. */
  forgetLastJob(): void {
    this.#foundTokens = 0;
  }

  checkNextRequest(reply: AssistantMessage, ctx: ExtensionContext): void {
    if (this.#foundTokens === 0 || !this.needs.requests.wasRead(reply)) return;
    if (this.needs.comparer.compare(ctx, reply).kind === "extends") this.#checkHarm(reply, ctx);
    this.forgetLastJob();
  }

  end(): void {
    this.#ended = true;
    this.dropPlans();
    this.abort();
  }

  /** Why nothing is done in a pause for the session's model. A loopback address would prove nothing. */
  findObstacle(ctx: ExtensionContext): { why: string; isUsual: boolean } | undefined {
    const setting = this.needs.readSetting(ctx);
    if (setting === true && ctx.model) return undefined;
    const isFree = ctx.model && !hasPrices(ctx.model) && this.needs.requests.findServer(ctx) === LLAMA_CPP;
    if (setting === false || !isFree) {
      return { why: "works ahead only on llama.cpp, for a model without prices", isUsual: true };
    }
    return isInCooldown(ctx.model!) ? { why: BARRED, isUsual: false } : undefined;
  }

  /** Asks `plan` for an job once pi is idle, and runs it. What fails before the request costs nothing, so is quiet. */
  schedule(ctx: ExtensionContext, plan: Plan): void {
    if (ctx.mode !== "tui" && ctx.mode !== "rpc" || this.findObstacle(ctx)) return;
    this.#plans.push(plan);
    if (!this.#isWorking) void this.#work(ctx);
  }

  async #work(ctx: ExtensionContext): Promise<void> {
    this.#isWorking = true;
    this.#announce("planned");
    while (this.#plans.length > 0) {
      await sleep(IDLE_POLL_MS, undefined, { ref: false });
      await this.#startNext(ctx).catch(() => {});
    }
    this.#isWorking = false;
    this.#announce("none");
  }

  #announce(state: IdleWork): void {
    if (!this.#ended) this.needs.announce(state);
  }

  /** Returns once the server is free for a request. `signal` is the user's Esc. */
  async makeWay(ctx: ExtensionContext, signal?: AbortSignal, payload?: unknown): Promise<void> {
    if (!this.#running || signal?.aborted) return;
    const { job, stop, done } = this.#running;
    if (payload !== undefined && job.serves?.(payload)) {
      this.needs.statusLine.set("idle work", "waiting for the prefill to finish (Esc cancels)", ctx);
      this.#announce("awaited");
      const timeout = AbortSignal.timeout(this.needs.side.readTimeoutMs(ctx));
      await Promise.race([done, once(timeout, "abort"), ...signal ? [once(signal, "abort")] : []]);
    }
    stop.abort();
    if (!signal?.aborted) await done;
  }

  async #startNext(ctx: ExtensionContext): Promise<void> {
    const plans = this.#plans;
    const plan = plans.shift();
    if (!plan) return;
    // It is taken out first, since the context of a session that is gone throws.
    if (!ctx.isIdle()) return void plans.unshift(plan);
    const [leafId, model] = [ctx.sessionManager.getLeafId(), ctx.model];
    const job = this.findObstacle(ctx) ? undefined : await plan();
    if (!job || !await this.#isServerFree(ctx)) return;
    if (plans !== this.#plans || !ctx.isIdle()) return;
    if (ctx.sessionManager.getLeafId() !== leafId || ctx.model?.id !== model?.id) return;

    this.#announce("running");
    const stop = new AbortController();
    const done = this.#send(job, stop.signal, ctx).catch(() => {});
    this.#running = { job, stop, done };
    await done;
    this.#running = undefined;
    this.#announce("planned");
    if (!this.#ended) this.needs.statusLine.set("idle work", undefined, ctx);
  }

  /** No prompt waits for these questions. */
  async #isServerFree(ctx: ExtensionContext): Promise<boolean> {
    const state = await (await this.needs.side.openLlama(ctx))?.findState() ?? "unknown";
    return state === "free" || state === "unknown" && this.needs.readSetting(ctx) === true;
  }

  async #send(job: IdleJob, signal: AbortSignal, ctx: ExtensionContext): Promise<void> {
    const { requests, side } = this.needs;
    const startedAt = Date.now();
    let found = 0;
    this.needs.statusLine.set("idle work", job.status, ctx);
    job.begin?.();
    const reply = await side.send(ctx, {
      ...job.request,
      signal,
      fetch: requests.findServer(ctx) === LLAMA_CPP ? fetchWithoutLoading : undefined,
      onProgress: ({ cached }) => void (found = cached),
    });
    if (this.#ended) return;
    this.#checkHarm(reply, ctx);
    const lastTokens = ctx.sessionManager.getBranch().findLast(hasFigures)?.message.usage;
    this.#foundTokens = Math.min(
      Math.max(found, reply.usage.cacheRead),
      lastTokens ? countPromptTokens(lastTokens) : 0,
    );
    job.conclude(reply, Date.now() - startedAt);
    if (reply.stopReason === "aborted") await side.waitForSlot(ctx);
  }

  /** A model that cannot wind back loses its whole cache to a request that the next one does not extend. */
  #checkHarm(reply: AssistantMessage, ctx: ExtensionContext): void {
    const isLost = this.#foundTokens >= COSTLY_TOKENS && reply.usage.cacheRead < this.#foundTokens / 2;
    if (!isLost || !isAnswer(reply) || !ctx.model || this.needs.readSetting(ctx)) return;
    bar(ctx.model);
    this.needs.notices.once(ctx, `W${BARRED.slice(1)}.`);
  }
}
