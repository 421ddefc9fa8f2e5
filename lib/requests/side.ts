// Requests beside the conversation. In all but their content they are pi's own: see `buildRequestOptions` in its sdk.js.

import * as piAi from "@earendil-works/pi-ai";
import type { Api, AssistantMessage, Model, ModelsSimpleStreamOptions, ProviderHeaders } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import { isBefore } from "../pi/compat.ts";
import type { Moments } from "../pi/moments.ts";
import { openSettings } from "../pi/settings.ts";
import type { ThinkingLevel } from "../session/entries.ts";
import { countPromptTokens, type Message } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { askForProgress, hasProgress, type Progress, readProgress } from "../wire/progress.ts";
import { Llama } from "./llama.ts";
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
  /** Makes the whole request of what pi-ai has built from the messages. */
  edit?(payload: unknown): unknown;
  onProgress?(progress: Progress): void;
}

export class SideRequests {
  constructor(
    private readonly pi: ExtensionAPI,
    private readonly moments: Moments,
    private readonly requests: Requests,
    private readonly meter: Meter,
  ) {}

  /** Whether the server of the session's model can be asked what it has cached, and how far it has read. */
  reportsProgress(ctx: ExtensionContext): boolean {
    // pi's own provider for it has that name, which is all there is to go by before the first reply.
    const isLlama = (this.requests.findServer(ctx) ?? ctx.model?.provider) === LLAMA_CPP;
    return isLlama && hasProgress(wireOf(ctx.model?.api)) && !isBefore(VERSION, FIRST_WITH_RAW_CHUNKS);
  }

  /** Other extensions see its headers, as they do those of pi's own summary request, and nothing else of it. */
  async send(
    ctx: ExtensionContext,
    { edit = (built) => built, onProgress, ...request }: SideRequest,
  ): Promise<AssistantMessage> {
    const asks = this.reportsProgress(ctx);
    const reply = await this.#stream(ctx, request, {
      transformHeaders: (fresh) => this.#completeHeaders(request.model, fresh),
      onPayload: (built) => asks ? askForProgress(edit(built)) : edit(built),
      onProviderStreamEvent: (chunk) => {
        const progress = readProgress(chunk);
        if (!progress || request.signal?.aborted) return;
        this.meter.update(progress, ctx);
        onProgress?.(progress);
      },
    });
    this.meter.end(ctx);
    return reply;
  }

  /** The payload that pi-ai makes of a request. Nothing is sent. */
  async build(ctx: ExtensionContext, request: SideRequest): Promise<unknown> {
    let built: unknown;
    const onPayload = (payload: unknown): never => {
      built = payload;
      throw new Error("The payload was only to be built.");
    };
    await this.#stream(ctx, request, { onPayload });
    return built;
  }

  /** The server of the session's model, if it is llama.cpp. Questions to it have the credentials of a request. */
  async openLlama(ctx: ExtensionContext): Promise<Llama | undefined> {
    if (!ctx.model || this.requests.findServer(ctx) !== LLAMA_CPP) return undefined;
    const { model } = ctx;
    const auth = await ctx.modelRegistry.getApiKeyAndHeaders(model);
    const own = auth.ok ? { ...auth.apiKey && { Authorization: `Bearer ${auth.apiKey}` }, ...auth.headers } : {};
    const headers = Object.entries(await this.#completeHeaders(model, own));
    return new Llama(
      model,
      Object.fromEntries(headers.filter((header): header is [string, string] => header[1] !== null)),
    );
  }

  /** For after an abort. On any server but llama.cpp it returns at once. */
  async waitForSlot(ctx: ExtensionContext): Promise<void> {
    const llama = await this.openLlama(ctx);
    await llama?.waitForSlot();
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
  ): Promise<AssistantMessage> {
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
    }).result();
  }
}
