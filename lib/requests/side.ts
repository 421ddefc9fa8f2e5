// This file sends side requests, which this package makes itself and which are no turn of the conversation. They have
// the same options as pi's own requests: see `buildRequestOptions` in its sdk.js.

import * as piAi from "@earendil-works/pi-ai";
import type { Api, AssistantMessage, Model, ModelsSimpleStreamOptions, ProviderHeaders } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import { isBefore } from "../pi/compat.ts";
import type { Moments } from "../pi/moments.ts";
import { openSettings } from "../pi/settings.ts";
import type { Servers } from "../servers/index.ts";
import type { ThinkingLevel } from "../session/entries.ts";
import { countPromptTokens, type Message } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { askForProgress, hasProgress, type Progress, readProgress } from "../wire/progress.ts";
import { readOutputLimit } from "../wire/read.ts";
import type { Meter } from "./meter.ts";
import type { Requests } from "./requests.ts";

/** What pi makes of a timeout that is switched off. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const FIRST_WITH_RAW_CHUNKS = "0.99.0";

/** After this many failures, a kind of side request is not sent again in the session. */
export const MAX_FAILURES = 2;

export interface SideRequest extends Pick<ModelsSimpleStreamOptions, "signal" | "fetch"> {
  model: Model<Api>;
  thinking: ThinkingLevel;
  messages: Message[];
  /** Turns the payload that pi-ai has built from `messages` into the one to send. */
  edit?(payload: unknown): unknown;
  onProgress?(progress: Progress): void;
  /** Whether it is to be stopped once it writes more than its cap allows, since some servers ignore that. */
  isPrefill?: boolean;
}

export class SideRequests {
  constructor(
    private readonly pi: ExtensionAPI,
    private readonly moments: Moments,
    private readonly servers: Servers,
    private readonly requests: Requests,
    private readonly meter: Meter,
  ) {}

  /** Whether the server of the session's model can be asked what it has cached, and how far it has read. */
  reportsProgress(ctx: ExtensionContext): boolean {
    const isLlama = this.servers.find(ctx)?.kind === LLAMA_CPP;
    return isLlama && hasProgress(wireOf(ctx.model?.api)) && !isBefore(VERSION, FIRST_WITH_RAW_CHUNKS);
  }

  /** Other extensions see its headers, as they do those of pi's own summary request, and nothing else of it. */
  async send(ctx: ExtensionContext, request: SideRequest): Promise<AssistantMessage> {
    const { model, edit, onProgress, isPrefill } = request;
    const wire = wireOf(model.api);
    const asksForProgress = this.reportsProgress(ctx);
    const overrun = new AbortController();
    const signal = request.signal ? AbortSignal.any([request.signal, overrun.signal]) : overrun.signal;
    let maxTokens = 0;
    const stream = this.#stream(ctx, { ...request, signal }, {
      transformHeaders: (fresh) => this.#completeHeaders(model, fresh),
      onPayload: (built) => {
        const payload = edit?.(built) ?? built;
        maxTokens = (wire && readOutputLimit(wire, payload)) ?? 0;
        return asksForProgress ? askForProgress(payload) : payload;
      },
      onProviderStreamEvent: (chunk) => {
        const progress = readProgress(chunk);
        if (!progress || signal.aborted) return;
        this.meter.update(progress, ctx);
        onProgress?.(progress);
      },
    });
    let written = 0;
    for await (const event of stream) {
      if ("delta" in event && event.delta !== "") written++;
      if (isPrefill && written > maxTokens) overrun.abort();
    }
    const reply = await stream.result();
    this.meter.end(ctx);
    // llama-server fails if the cap falls in the middle of a character. It has read the prompt all the same.
    const hasFailedAtCap = isPrefill && written > 0 && reply.stopReason === "error";
    return overrun.signal.aborted || hasFailedAtCap ? { ...reply, stopReason: "length" } : reply;
  }

  /** The payload that pi-ai makes of a request. Nothing is sent. */
  async build(ctx: ExtensionContext, request: SideRequest): Promise<unknown> {
    let built: unknown;
    const onPayload = (payload: unknown): never => {
      built = payload;
      throw new Error("The payload was only to be built.");
    };
    await this.#stream(ctx, request, { onPayload }).result();
    return built;
  }

  /** Adds a side request to pi's totals, on a pi that takes such entries. */
  book(kind: string, { provider, model, usage }: AssistantMessage): void {
    if (countPromptTokens(usage) > 0) this.pi.appendUsage?.({ kind: `system-pin.${kind}`, provider, model, usage });
  }

  readTimeoutMs(ctx: ExtensionContext): number {
    const settings = openSettings(this.pi, ctx);
    return settings.getProviderRetrySettings().timeoutMs ?? (settings.getHttpIdleTimeoutMs() || MAX_TIMEOUT_MS);
  }

  #completeHeaders(model: Model<Api>, fresh: ProviderHeaders): Promise<ProviderHeaders> {
    const { last } = this.requests;
    const attribution = last?.model.provider === model.provider ? last.attribution : {};
    return this.moments.runner!.emitBeforeProviderHeaders({ ...attribution, ...fresh });
  }

  #stream(
    ctx: ExtensionContext,
    { model, thinking, messages, signal, fetch }: SideRequest,
    options: ModelsSimpleStreamOptions,
  ): piAi.AssistantMessageEventStream {
    const settings = openSettings(this.pi, ctx);
    return ctx.modelRegistry.streamSimple(model, { messages: convertToLlm(messages) }, {
      ...options,
      signal,
      fetch,
      reasoning: thinking === "off" ? undefined : thinking,
      thinkingBudgets: settings.getThinkingBudgets(),
      sessionId: ctx.sessionManager.getSessionId(),
      transport: settings.getTransport(),
      timeoutMs: this.readTimeoutMs(ctx),
      websocketConnectTimeoutMs: settings.getWebSocketConnectTimeoutMs(),
      // An older pi-ai lacks this export, and a named import of it would not load there.
      identity: { userAgent: "detailed", version: VERSION, attribution: piAi.PI_ATTRIBUTION },
      disableContinuation: true,
      maxRetries: 0,
    });
  }
}
