// Requests that only have a server read.

import { getAt, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { wireOf } from "./apis.ts";
import { completions } from "./chat.ts";
import { limitOutput } from "./extend.ts";

/** llama-server crashes on a hybrid model if a request for one token is repeated. */
const LLAMA_OUTPUT_TOKENS = 2;

export function toPrefill(wire: Wire, payload: unknown): unknown {
  return limitOutput(wire, payload, 1);
}

/**
 * llama.cpp sets a checkpoint a few tokens before a request's end. Without the opening of a reply, that is before the
 * placeholder for the next prompt, so a hybrid or sliding-window model can resume there.
 */
export function toLlamaPrefill(wire: Wire, payload: unknown): unknown {
  const limited = limitOutput(wire, payload, LLAMA_OUTPUT_TOKENS);
  return wire === completions ? setAt(limited, "add_generation_prompt", false) : limited;
}

/** Ollama ignores `max_completion_tokens`, which pi sends by default. */
export function toOllamaPrefill(wire: Wire, payload: unknown): unknown {
  const limited = toPrefill(wire, payload);
  return wire === completions ? setAt(limited, "max_tokens", 1) : limited;
}

/**
 * The `request` that a Chat Completions payload's last reply was the answer to, and that reply's `reasoning`. llama.cpp
 * renders no other API's requests.
 */
export function splitAtLastReply(api: string, payload: unknown): { request: unknown; reasoning: string } | undefined {
  if (wireOf(api) !== completions) return undefined;
  const items = listRecords(getAt(payload, completions.itemsAt));
  const index = items.findLastIndex((item) => completions.roleOf(item) === "assistant");
  if (index < 1) return undefined;
  const earlier = setAt(payload, completions.itemsAt, items.slice(0, index));
  const reasoning = items[index].reasoning_content;
  return {
    request: setAt(earlier, "add_generation_prompt", true),
    reasoning: typeof reasoning === "string" ? reasoning : "",
  };
}
