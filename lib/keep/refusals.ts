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

/**
 * Says whether a request with keep's breakpoint has failed because of it. Gateways word their errors freely, so until
 * one has taken a breakpoint, any error counts that pi would neither retry nor answer with a compaction.
 */
export function isRefusal(reply: AssistantMessage, known: Outcome | undefined): boolean {
  if (reply.stopReason !== "error") return false;
  if (namesBreakpoint(reply.errorMessage ?? "")) return true;
  return known !== "taken" && !isRetryableAssistantError(reply) && !isContextOverflow(reply);
}
