// Side requests while the user is away: one at a time, and out of the way when pi has a request of its own.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { PartApi } from "../pi/hooks.ts";
import { LLAMA_CPP, LlamaVisit } from "./llama.ts";
import type { SideRequest, SideRequests } from "./side.ts";

const STATUS_KEY = "system-pin.warm";
/** pi announces a compaction before it is idle again, and a queued prompt may follow at once. */
const IDLE_POLL_MS = 25;
const MAX_IDLE_POLLS = 200;

export interface Errand {
  request: SideRequest;
  /** The server's `Server` header. */
  server?: string;
  /** What the footer shows meanwhile. */
  status: string;
  /** Whether a request with this payload gains by waiting for the errand. Any other aborts it. */
  serves?(payload: unknown): boolean;
  /** Not called once the session has ended, when nothing can be saved any more. */
  conclude(reply: AssistantMessage, ms: number): void;
}

export class Background {
  #queue = Promise.resolve();
  #ended = false;
  #running?: { errand: Errand; stop: AbortController; done: Promise<unknown> };

  constructor(
    private readonly side: SideRequests,
    private readonly readSetting: (ctx: ExtensionContext) => boolean | undefined,
  ) {}

  /** Whether work in the background is free on a server with this `Server` header, or the user has asked for it. */
  mayWork(server: string | undefined, ctx: ExtensionContext): boolean {
    return this.readSetting(ctx) ?? server === LLAMA_CPP;
  }

  watch(pi: PartApi): void {
    pi.hook("afterPayloadHandlers", "wait for the server", (payload, ctx) => this.makeWay(ctx, ctx.signal, payload));
    // Other extensions may call the model from their handlers.
    pi.hook("beforeSummaryHandlers", "wait for the server", ({ signal }, ctx) => this.makeWay(ctx, signal));
    pi.on("input", (_event, ctx) => this.#running?.errand.serves ? undefined : this.makeWay(ctx));
    pi.on("model_select", () => this.#running?.stop.abort());
    pi.on("session_shutdown", (_event, ctx) => {
      if (this.#running) ctx.ui.setStatus(STATUS_KEY, undefined);
      this.#ended = true;
      this.#running?.stop.abort();
    });
  }

  /** Asks `plan` for an errand once pi is idle, and runs it. A failure costs only a wait, so it is quiet. */
  schedule(ctx: ExtensionContext, plan: () => Promise<Errand | undefined>): void {
    if (ctx.mode !== "tui" && ctx.mode !== "rpc") return;
    this.#queue = this.#queue.then(() => this.#start(ctx, plan)).catch(() => {});
  }

  /** Returns once the server is free for a request. `signal` is the user's Esc. */
  async makeWay(ctx: ExtensionContext, signal?: AbortSignal, payload?: unknown): Promise<void> {
    if (!this.#running || signal?.aborted) return;
    const { errand, stop, done } = this.#running;
    if (payload !== undefined && errand.serves?.(payload)) {
      ctx.ui.setStatus(STATUS_KEY, "waiting for the read-ahead to finish (Esc cancels)");
      const timeout = AbortSignal.timeout(this.side.readTimeoutMs(ctx));
      await Promise.race([done, once(timeout, "abort"), ...signal ? [once(signal, "abort")] : []]);
    }
    stop.abort();
    if (!signal?.aborted) await done;
  }

  async #start(ctx: ExtensionContext, plan: () => Promise<Errand | undefined>): Promise<void> {
    for (let polls = 0; polls === 0 || !ctx.isIdle(); polls++) {
      if (polls === MAX_IDLE_POLLS) return;
      await sleep(IDLE_POLL_MS, undefined, { ref: false });
    }
    const leafId = ctx.sessionManager.getLeafId();
    const errand = await plan();
    if (!errand || this.#ended || !ctx.isIdle() || ctx.sessionManager.getLeafId() !== leafId) return;

    const stop = new AbortController();
    const done = this.#send(errand, stop.signal, ctx).catch(() => {});
    this.#running = { errand, stop, done };
    await done;
    this.#running = undefined;
    if (!this.#ended) ctx.ui.setStatus(STATUS_KEY, undefined);
  }

  async #send(errand: Errand, signal: AbortSignal, ctx: ExtensionContext): Promise<void> {
    const { request, server, status } = errand;
    const visit = server === LLAMA_CPP ? new LlamaVisit(request.model) : undefined;
    const startedAt = Date.now();
    ctx.ui.setStatus(STATUS_KEY, status);
    const reply = await this.side.send(ctx, { ...request, signal, fetch: visit?.fetch });
    if (this.#ended) return;
    errand.conclude(reply, Date.now() - startedAt);
    if (reply.stopReason === "aborted") await visit?.waitForSlot();
  }
}
