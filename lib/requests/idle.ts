// This file runs jobs, which are side requests in a pause: one at a time, and out of the way of pi's own requests and
// of other clients'. permission.ts says when one may start.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Notices } from "../pi/notices.ts";
import { isSafeToAppend } from "../pi/session_file.ts";
import type { StatusLine } from "../pi/status_line.ts";
import { Ticker } from "../pi/ticker.ts";
import { fetchWithoutLoading } from "../servers/http.ts";
import type { Servers } from "../servers/index.ts";
import type { Presence } from "../servers/presence.ts";
import type { Server } from "../servers/server.ts";
import { isAnswer } from "../session/messages.ts";
import type { Comparer } from "./comparer.ts";
import { HarmWatch } from "./cooldown.ts";
import { findObstacle, mayStart, type Obstacle } from "./permission.ts";
import type { Requests } from "./requests.ts";
import type { SideRequest, SideRequests } from "./side.ts";

/** pi announces a compaction before it is idle again, and a queued prompt may follow at once. */
const IDLE_POLL_MS = 25;
/** A running job looks this often for another pi's run, and for another client in the server's slots. */
const LOOKOUT_MS = { pi: 100, client: 1_000 };

export interface IdleJob {
  request: SideRequest;
  /** What the status line shows meanwhile. */
  status: string;
  /** Whether it runs for so long that it must not start unless other pis can be seen. */
  isLong?: boolean;
  /** Whether a request with this payload gains by waiting for the job. Any other aborts it. */
  serves?(payload: unknown): boolean;
  /** It is called once the job is certain to be sent. */
  begin?(): void;
  /** It is not called if nothing may be saved in the session any more. */
  conclude(reply: AssistantMessage, ms: number): void;
}

/** What a part wants to do in a pause. */
export interface Plan {
  /** Whether it is the user's typing that gives the occasion. */
  isTyping?: boolean;
  /** Whether the user has asked to pay for the job, so that it need not be free. */
  isPaid?: boolean;
  prepare(server: Server): Promise<IdleJob | undefined>;
}

/** What the package announces on pi's event bus. A prompt waits for work that is "awaited". */
type IdleWork = "none" | "planned" | "running" | "awaited";

interface Needs {
  announce(state: IdleWork): void;
  notices: Notices;
  statusLine: StatusLine;
  servers: Servers;
  presence: Presence;
  requests: Requests;
  comparer: Comparer;
  side: SideRequests;
  /** Reads the setting `warm`. */
  readSetting(ctx: ExtensionContext): boolean | undefined;
}

export class IdleWorker {
  /** The parts want to do these in this pause, in order. They schedule their plans again after each run. */
  #plans: Plan[] = [];
  #isWorking = false;
  #hasEnded = false;
  #commandCount = 0;
  #running?: { plan: Plan; job: IdleJob; stop: AbortController; done: Promise<unknown> };
  readonly #harm: HarmWatch;

  constructor(private readonly needs: Needs) {
    this.#harm = new HarmWatch(needs.notices);
  }

  /** Whether another extension's command is running. */
  get isInCommand(): boolean {
    return this.#commandCount > 0;
  }

  /** Whether a job is planned or running. */
  get isWorking(): boolean {
    return this.#isWorking;
  }

  findObstacle(ctx: ExtensionContext): Obstacle | undefined {
    return findObstacle(this.needs.servers.find(ctx), this.needs.readSetting(ctx));
  }

  /**
   * Queues the plan. Once a job may start, the plan prepares one, which is then run. A failure before it is sent costs
   * nothing, so the user is not told.
   */
  schedule(ctx: ExtensionContext, plan: Plan): void {
    const isInteractive = ctx.mode === "tui" || ctx.mode === "rpc";
    if (!isInteractive || !plan.isPaid && this.findObstacle(ctx)) return;
    this.#plans.push(plan);
    // An SDK program may dispose of a session without an event. pi then throws at every use, and nobody is left to tell.
    if (!this.#isWorking) this.#work(ctx).catch(() => {});
  }

  /** The user has sent a prompt. A job that may help that prompt runs on until the prompt's payload is known. */
  async makeWayForInput(ctx: ExtensionContext): Promise<void> {
    this.dropPlans();
    if (!this.#running?.job.serves) await this.makeWay(ctx);
  }

  /** A command may call the model. The job that gives way to it starts again afterwards. */
  async makeWayForCommand(ctx: ExtensionContext): Promise<void> {
    this.#commandCount++;
    if (this.#running && !this.#running.stop.signal.aborted) this.#plans.unshift(this.#running.plan);
    await this.makeWay(ctx);
  }

  resumeAfterCommand(): void {
    this.#commandCount = Math.max(0, this.#commandCount - 1);
  }

  /** Returns once the server is free for a request. `signal` is the user's Esc. */
  async makeWay(ctx: ExtensionContext, signal?: AbortSignal, payload?: unknown): Promise<void> {
    if (!this.#running || signal?.aborted) return;
    const { job, stop, done } = this.#running;
    if (payload !== undefined && job.serves?.(payload)) {
      this.needs.statusLine.set("idle work", "waiting for the prefill to finish (Esc cancels)", ctx);
      this.#announce("awaited");
      const timeout = AbortSignal.timeout(this.needs.side.readTimeoutMs(ctx));
      const limits = signal ? [timeout, signal] : [timeout];
      await Promise.race([done, ...limits.map((limit) => once(limit, "abort"))]);
    }
    stop.abort();
    if (!signal?.aborted) await done;
  }

  dropPlans(): void {
    this.#plans = [];
  }

  abort(): void {
    this.#running?.stop.abort();
  }

  forgetLastJob(): void {
    this.#harm.forgetJob();
  }

  /** Checks whether the latest job made the next request miss the cache. `reply` answers that request. */
  checkNextRequest(reply: AssistantMessage, ctx: ExtensionContext): void {
    const { servers, requests, comparer } = this.needs;
    const server = servers.find(ctx);
    if (!server || !requests.wasRead(reply)) return;
    if (comparer.compare(ctx, reply).kind === "extends") this.#checkHarm(reply, server, ctx);
    this.#harm.forgetJob();
  }

  end(): void {
    this.#hasEnded = true;
    this.dropPlans();
    this.abort();
    this.needs.presence.withdraw("work");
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

  async #startNext(ctx: ExtensionContext): Promise<void> {
    const plans = this.#plans;
    // The plan is taken out first, since the context of a session that is gone throws.
    const plan = plans.shift();
    if (!plan) return;
    const isIdle = (): boolean => ctx.isIdle() && !this.isInCommand;
    const retryLater = (): void => {
      plans.unshift(plan);
    };
    if (!isIdle()) return retryLater();
    const server = this.needs.servers.find(ctx);
    if (!server) return;

    const leafId = ctx.sessionManager.getLeafId();
    const isPermitted = plan.isPaid || await this.#isFree(plan, server, ctx);
    const job = isPermitted ? await plan.prepare(server) : undefined;
    // `dropPlans` replaces the list.
    const wasDropped = plans !== this.#plans;
    if (!job || wasDropped) return;
    const hasOtherServer = this.needs.servers.find(ctx) !== server;
    if (hasOtherServer) return;
    if (!isIdle() || ctx.sessionManager.getLeafId() !== leafId) return retryLater();
    try {
      if (!isSafeToAppend(ctx)) return;
      const isClaimed = this.#claim(server, job);
      if (isClaimed) await this.#run(plan, job, server, ctx);
    } finally {
      this.needs.presence.withdraw("work");
    }
  }

  async #isFree({ isTyping = false }: Plan, server: Server, ctx: ExtensionContext): Promise<boolean> {
    if (this.findObstacle(ctx)) return false;
    const availability = await (isTyping ? server.askGently() : server.ask());
    return mayStart({ kind: server.kind, availability, isTyping, setting: this.needs.readSetting(ctx) });
  }

  /** Tells other pis of the job, and returns whether none of them is at work. */
  #claim({ kind, model }: Server, job: IdleJob): boolean {
    const { presence } = this.needs;
    if (!kind) return true;
    const isAnnounced = presence.announce("work", model);
    return (isAnnounced || !job.isLong) && !presence.seesOther(["run", "work"], model);
  }

  async #run(plan: Plan, job: IdleJob, server: Server, ctx: ExtensionContext): Promise<void> {
    this.#announce("running");
    const stop = new AbortController();
    const lookouts = [
      startLookout(LOOKOUT_MS.pi, () => this.needs.presence.seesOther(["run"], server.model), stop),
      startLookout(LOOKOUT_MS.client, () => server.hasOtherClient(), stop),
    ];
    const done = this.#send(job, server, stop.signal, ctx).catch(() => {});
    this.#running = { plan, job, stop, done };
    await done;
    this.#running = undefined;
    for (const lookout of lookouts) lookout.stop();
    this.#announce("planned");
    if (!this.#hasEnded) this.needs.statusLine.set("idle work", undefined, ctx);
  }

  async #send(job: IdleJob, server: Server, signal: AbortSignal, ctx: ExtensionContext): Promise<void> {
    const startedAt = Date.now();
    let cachedTokens = 0;
    this.needs.statusLine.set("idle work", job.status, ctx);
    job.begin?.();
    const reply = await this.needs.side.send(ctx, {
      ...job.request,
      signal,
      fetch: server.kind === "llama.cpp" ? fetchWithoutLoading : undefined,
      onProgress: ({ cached }) => void (cachedTokens = cached),
    });
    if (this.#hasEnded) return;
    this.#checkHarm(reply, server, ctx);
    if (isAnswer(reply)) server.noteRead();
    if (isSafeToAppend(ctx)) job.conclude(reply, Date.now() - startedAt);
    if (reply.stopReason === "aborted") await server.waitForSlot();
    await server.askAfterJob();
    this.#harm.noteJob(Math.max(cachedTokens, reply.usage.cacheRead), server, ctx);
  }

  #checkHarm(reply: AssistantMessage, server: Server, ctx: ExtensionContext): void {
    if (server.kind && this.needs.readSetting(ctx) !== true) this.#harm.check(reply, server, ctx);
  }

  #announce(state: IdleWork): void {
    if (!this.#hasEnded) this.needs.announce(state);
  }
}

function startLookout(intervalMs: number, seesOther: () => boolean | Promise<boolean>, stop: AbortController): Ticker {
  const ticker = new Ticker(intervalMs);
  ticker.start(async () => {
    if (!stop.signal.aborted && await seesOther()) stop.abort();
  });
  return ticker;
}
