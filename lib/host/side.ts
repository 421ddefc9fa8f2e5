// Requests beside the conversation. They go to the session's own model with pi's credentials, and fire no hook.

import type { Api, AssistantMessageEventStream, Model, SimpleStreamOptions, Usage } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionAPI, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Message } from "../session/messages.ts";
import type { ThinkingLevel } from "../session/entries.ts";
import { readPiSettings } from "./settings.ts";

export interface SideRequest extends Pick<SimpleStreamOptions, "signal" | "headers" | "onPayload"> {
  model: Model<Api>;
  thinking: ThinkingLevel;
  messages: Message[];
}

/** Messages as the parts would send them in a turn. */
export interface Rebuilt {
  messages: Message[];
  /** Records what the parts must know of the request, if it is sent. */
  commit(): void;
}

export function sendSideRequest(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { model, thinking, messages, ...options }: SideRequest,
): AssistantMessageEventStream {
  const { transport, thinkingBudgets }: SimpleStreamOptions = readPiSettings(pi, ctx);
  return ctx.modelRegistry.streamSimple(model, { messages: convertToLlm(messages) }, {
    ...options,
    transport,
    thinkingBudgets,
    reasoning: thinking === "off" ? undefined : thinking,
    sessionId: ctx.sessionManager.getSessionId(),
    maxRetries: 0,
  });
}

/** The payload that pi-ai makes of a request. Nothing is sent. */
export async function buildPayload(pi: ExtensionAPI, ctx: ExtensionContext, request: SideRequest): Promise<unknown> {
  let built: unknown;
  const onPayload = (payload: unknown): never => {
    built = payload;
    throw new Error("The payload was only to be built.");
  };
  await sendSideRequest(pi, ctx, { ...request, onPayload }).result();
  return built;
}

/** Adds a side request to pi's totals, on a pi that takes such entries. */
export function bookUsage(pi: ExtensionAPI, kind: string, model: Model<Api>, usage: Usage): void {
  pi.appendUsage?.({ kind: `system-pin.${kind}`, provider: model.provider, model: model.id, usage });
}
