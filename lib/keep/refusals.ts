// A gateway may refuse a cache breakpoint that its model would take. What it did is remembered, so that no second
// prompt fails for the same reason.

import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ModelMemory } from "../servers/memory.ts";
import { namesBreakpoint } from "../wire/breakpoints.ts";

type Outcome = NonNullable<ModelMemory["breakpoint"]>["outcome"];

/** A gateway may be updated, or an error may have had another cause, so keep tries again after this time. */
const REMEMBER_MS = 7 * 24 * 60 * 60 * 1000;

export function recallOutcome({ breakpoint }: ModelMemory, now: number): Outcome | undefined {
  return breakpoint && now - breakpoint.at < REMEMBER_MS ? breakpoint.outcome : undefined;
}

/** These errors are about the provider's load, the user's account or the network, whatever the request holds. */
const UNRELATED = /\b(401|402|429|503|529)\b|overloaded|rate.?limit|quota|credit|connection|timed? ?out/i;

/**
 * Says whether a request with keep's breakpoint may have failed because of it. Gateways word their errors freely, and
 * some answer with a 500. So an error that pi retries counts too, until the gateway has taken a breakpoint.
 */
export function isRefusal(reply: AssistantMessage, known: Outcome | undefined): boolean {
  if (reply.stopReason !== "error") return false;
  const text = reply.errorMessage ?? "";
  if (namesBreakpoint(text)) return true;
  if (isContextOverflow(reply) || UNRELATED.test(text)) return false;
  return known !== "taken" || !isRetryableAssistantError(reply);
}
