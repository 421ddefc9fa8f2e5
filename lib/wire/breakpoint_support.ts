// Some providers resume only where an earlier request has told them to. This file says which, and tells them.

import type { Api, Model } from "@earendil-works/pi-ai";
import { asRecord, getAt, listRecords } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { addClaudeBreakpoints, listClaudeBreakpoints } from "./claude_breakpoints.ts";
import { addGptBreakpoints, isGptCacheOff } from "./gpt_breakpoints.ts";
import { countLeading } from "./read.ts";
import { responses } from "./responses.ts";

/** With "needless", the provider resumes without a breakpoint. With "unavailable", it needs one and takes none. */
export type BreakpointSupport = "needless" | "available" | "unavailable";

export interface Recipient {
  wire: Wire;
  model: Pick<Model<Api>, "api" | "provider" | "id" | "name" | "compat">;
  /** Whether the user has signed in, and has no API key. */
  usesOAuth: boolean;
}

/** A gateway may serve these models on any API, and then only their names show what they are. */
const NEEDS_BREAKPOINTS = /claude|gpt[- ]?(5\.([6-9]|\d\d)|[6-9])/i;

/** Without a `payload`, the request is taken to be as pi-ai builds it by default. */
export function judgeBreakpoints(recipient: Recipient, payload?: unknown): BreakpointSupport {
  const { wire, model } = recipient;
  const hasOwn = payload === undefined ? getsClaudeBreakpoints(model) : listClaudeBreakpoints(wire, payload).length > 0;
  if (hasOwn && wire !== responses) return "available";
  if (asRecord(model.compat).supportsExplicitPromptCacheMode === true) {
    const takesThem = wire === responses && !isSignedInToChatGpt(recipient) && !isGptCacheOff(payload);
    return takesThem ? "available" : "unavailable";
  }
  return NEEDS_BREAKPOINTS.test(`${model.id} ${model.name}`) ? "unavailable" : "needless";
}

/**
 * Puts a breakpoint just before the messages at these positions, which count from the first item after the head. It
 * returns the same `payload` if it has added none.
 */
export function addBreakpoints(wire: Wire, payload: unknown, positions: readonly number[]): unknown {
  const leading = countLeading(wire, listRecords(getAt(payload, wire.itemsAt)));
  const indexes = positions.map((at) => leading + at);
  return wire === responses ? addGptBreakpoints(payload, indexes) : addClaudeBreakpoints(wire, payload, indexes);
}

function getsClaudeBreakpoints({ api, compat }: Recipient["model"]): boolean {
  const hasThemByDefault = api === "anthropic-messages" || api === "bedrock-converse-stream";
  return hasThemByDefault || asRecord(compat).cacheControlFormat === "anthropic";
}

/** A ChatGPT subscription serves the same models as the API, and refuses their cache options. */
function isSignedInToChatGpt({ model, usesOAuth }: Recipient): boolean {
  return model.api === "openai-codex-responses" || model.provider === "openai" && usesOAuth;
}
