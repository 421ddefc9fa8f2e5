// Requests beside the conversation. In all but their content they are pi's own: see `buildRequestOptions` in its sdk.js.

import * as piAi from "@earendil-works/pi-ai";
import type { Api, AssistantMessage, Model, ModelsSimpleStreamOptions } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import type { ThinkingLevel } from "../session/entries.ts";
import { countPromptTokens, type Message } from "../session/messages.ts";
import type { Hooks } from "../pi/hooks.ts";
import type { Requests } from "./requests.ts";
import { openSettings } from "../pi/settings.ts";

/** What pi makes of a timeout that is switched off. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export interface SideRequest extends Pick<ModelsSimpleStreamOptions, "signal" | "onPayload" | "fetch"> {
  model: Model<Api>;
  thinking: ThinkingLevel;
  messages: Message[];
}

export class SideRequests {
  constructor(private readonly pi: ExtensionAPI, private readonly hooks: Hooks, private readonly requests: Requests) {}

  /** Other extensions see its headers, as they do those of pi's own summary request, and nothing else of it. */
  send(ctx: ExtensionContext, request: SideRequest): Promise<AssistantMessage> {
    const { last } = this.requests;
    const attribution = last?.model.provider === request.model.provider ? last.attribution : {};
    return this.#stream(
      ctx,
      request,
      (fresh) => this.hooks.runner!.emitBeforeProviderHeaders({ ...attribution, ...fresh }),
    );
  }

  /** The payload that pi-ai makes of a request. Nothing is sent. */
  async build(ctx: ExtensionContext, request: SideRequest): Promise<unknown> {
    let built: unknown;
    const onPayload = (payload: unknown): never => {
      built = payload;
      throw new Error("The payload was only to be built.");
    };
    await this.#stream(ctx, { ...request, onPayload });
    return built;
  }

  /** Adds a side request to pi's totals. False on a pi that takes no such entries. */
  book(kind: string, { provider, model, usage }: AssistantMessage): boolean {
    if (countPromptTokens(usage) > 0) this.pi.appendUsage?.({ kind: `system-pin.${kind}`, provider, model, usage });
    return this.pi.appendUsage !== undefined;
  }

  readTimeoutMs(ctx: ExtensionContext): number {
    const settings = openSettings(this.pi, ctx);
    return settings.getProviderRetrySettings().timeoutMs ?? (settings.getHttpIdleTimeoutMs() || MAX_TIMEOUT_MS);
  }

  #stream(
    ctx: ExtensionContext,
    { model, thinking, messages, ...options }: SideRequest,
    transformHeaders?: ModelsSimpleStreamOptions["transformHeaders"],
  ): Promise<AssistantMessage> {
    const settings = openSettings(this.pi, ctx);
    return ctx.modelRegistry.streamSimple(model, { messages: convertToLlm(messages) }, {
      ...options,
      transformHeaders,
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
