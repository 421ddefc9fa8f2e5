// This file works out the size and price of each re-read.

import type { Usage } from "@earendil-works/pi-ai";
import { NOISE_FLOOR_TOKENS } from "../cache/miss.ts";
import { type Cause, isInPrompt } from "../session/cause.ts";
import { countPromptTokens, guessTokens, isBilled, modelOf } from "../session/messages.ts";
import { PI_SECTIONS, PREAMBLE } from "../session/sections.ts";
import { thinksByBudget } from "../wire/apis.ts";
import { type Evidence, judgeAt, wasCompared } from "./evidence.ts";
import { listSuspects } from "./suspects.ts";
import type { Step } from "./timeline.ts";
import { traitsOf } from "./traits.ts";
import type { Finding, KnownModel, Overhead, Reread } from "./types.ts";

/** pi renews a cache when this share of its lifetime has passed. */
const WARMING_INTERVAL = 0.9;

/** These sections hold the user's own system prompt, whose change always starts a new head. */
const OWN_SECTIONS = ["preamble", "addendum"];

/**
 * Returns what a token costs more when it is read than when it is cached. A read costs the dearer of the input and
 * cache-write prices, because the write price of some models is only a storage fee.
 */
export function priceOf({ step: { reply, previous }, model }: Evidence): number {
  // An aborted request has no figures, so it goes by the one before.
  const usage = countPromptTokens(reply.usage) > 0 ? reply.usage : previous?.reply.usage ?? reply.usage;
  if (!isBilled(usage)) return 0;
  const writePrice = usage.cacheWrite > 0 ? priceToken("cacheWrite", usage, model) : 0;
  const readPrice = Math.max(priceToken("input", usage, model), writePrice);
  return Math.max(0, readPrice - priceToken("cacheRead", usage, model));
}

/** The bill comes first, because pi's catalogue may have dropped the model or changed its prices since. */
export function priceToken(bucket: "input" | "cacheRead" | "cacheWrite", usage?: Usage, model?: KnownModel): number {
  if (usage?.[bucket]) return usage.cost[bucket] / usage[bucket];
  return (model?.cost[bucket] || 0) / 1_000_000;
}

function sizeOf(step: Step | undefined): number {
  return step ? countPromptTokens(step.reply.usage) || Math.round(step.guessedTokens) : 0;
}

function toReread(evidence: Evidence, tokens: number, estimated: boolean): Reread {
  const { reply, watched, prompt } = evidence.step;
  const read = reply.usage.input + reply.usage.cacheWrite;
  const wasTimed = watched !== undefined && read > 0 && !estimated;
  const seconds = wasTimed ? watched.waitMs / 1000 * Math.min(1, tokens / read) : undefined;
  const cost = tokens * priceOf(evidence);
  return { tokens, cost, seconds, estimated, model: modelOf(reply), timestamp: reply.timestamp, prompt };
}

export function toFinding(evidence: Evidence, cause: Cause, earlier: Set<string>, request: number): Finding {
  const { step, missed, estimated, ownServer, lifetime } = evidence;
  const { newHead, reply, watched } = step;
  const inTransit = wasChangedInTransit(step, cause);
  return {
    request,
    cause,
    observed: wasCompared(step),
    expected: traitsOf(cause).isExpected || newHead === "refresh",
    ...toReread(evidence, estimated ? estimateLoss(step, cause) : missed, estimated),
    cachedTokens: reply.usage.cacheRead,
    shape: evidence.shape,
    suspects: cause.kind === "unknown" ? listSuspects(evidence) : undefined,
    newHead,
    marked: watched?.marked,
    preventedBy: wouldMove(step, cause, earlier) ? "keep" : undefined,
    preventionCost: priceWarming(evidence, cause),
    api: reply.api,
    ownServer,
    lifetimeMs: lifetime.source === "stated" ? lifetime.ms : undefined,
    afterTool: step.lastRun ? undefined : step.slowest?.tool,
    atPrompt: step.lastRun !== undefined,
    inTransit,
  };
}

/** pi saves every change of its own prompt and tools, but not a forced prompt. */
function wasChangedInTransit({ recorded, head, previous }: Step, cause: Cause): boolean {
  return traitsOf(cause).isInSavedHead === true && recorded?.inferred === false && head === previous?.head;
}

/** keep moves new lines at a prompt, and an extension's text once it has changed. `earlier` collects such sections. */
function wouldMove({ newHead, lastRun }: Step, cause: Cause, earlier: Set<string>): boolean {
  if (!isInPrompt(cause) || newHead || !lastRun) return false;
  const { section = "", added } = cause;
  const hasChanged = earlier.has(section);
  earlier.add(section);
  if (added) return !OWN_SECTIONS.includes(section);
  const isPiSection = section === PREAMBLE || PI_SECTIONS.includes(section);
  return hasChanged && !isPiSection;
}

/** Returns the price of the renewals that would have bridged a pause, if pi's timer can work for this request. */
function priceWarming({ step, model, lifetime, missed }: Evidence, { idleMs }: Cause): number | undefined {
  if (!idleMs || !model || lifetime.source !== "stated") return undefined;
  if ((step.thinking ?? "off") !== "off" && thinksByBudget({ ...model, api: step.reply.api })) return undefined;
  const renewals = Math.floor(idleMs / (lifetime.ms * WARMING_INTERVAL));
  return renewals * (missed + step.reply.usage.cacheRead) * model.cost.cacheRead / 1_000_000;
}

function estimateLoss(step: Step, cause: Cause): number {
  const reusable = Math.min(sizeOf(step.previous), sizeOf(step));
  if (cause.kind === "tree") return Math.max(0, reusable - sizeOf(step.parent));
  if (cause.kind === "template-rewrite" && step.lastRun?.[0]) {
    return Math.max(0, reusable - countPromptTokens(step.lastRun[0].usage));
  }
  const { loses } = traitsOf(cause);
  if (loses === "all") return reusable;
  if (loses === "history") return Math.max(0, Math.round(reusable - guessTokens(step.head)));
  return Math.min(reusable, step.recorded?.tokens ?? reusable);
}

/** Returns what the first request after a compaction read, less the summary and whatever else was new. */
export function toKept(evidence: Evidence): Overhead | undefined {
  const { step } = evidence;
  const { usage } = step.reply;
  const estimated = !evidence.reportsCache || countPromptTokens(usage) === 0;
  const read = estimated ? sizeOf(step) - guessTokens(step.head) : usage.input + usage.cacheWrite;
  const tokens = Math.round(read - step.newTokens);
  return tokens > NOISE_FLOOR_TOKENS ? { kind: "kept", ...toReread(evidence, tokens, estimated) } : undefined;
}

export function toAborted(evidence: Evidence, cause: Cause | undefined): Overhead | undefined {
  const tokens = Math.round(estimateAborted(evidence, cause));
  if (tokens <= NOISE_FLOOR_TOKENS) return undefined;
  return { kind: "aborted", breakCause: cause, ...toReread(evidence, tokens, true) };
}

function estimateAborted(evidence: Evidence, cause: Cause | undefined): number {
  const { step } = evidence;
  if (cause) return estimateLoss(step, cause);
  if (step.compacted) return toKept(evidence)?.tokens ?? 0;
  return step.newTokens;
}

/** Returns what came from the cache after a pause that only pi's renewals can have bridged. */
export function countSavedByWarming(evidence: Evidence): number {
  const { step: { warmed, reply, previous }, missed } = evidence;
  return warmed && !missed && judgeAt(evidence, previous?.reply.timestamp).state === "gone" ? reply.usage.cacheRead : 0;
}

/** Returns the tokens of the conversation that were cached, where pi alone would have changed the head before it. */
export function countSaved({ step, abilities }: Evidence): number {
  const held = step.noted || step.patched && !abilities.patches;
  if (!held || step.newHead) return 0;
  return Math.max(0, Math.round(step.reply.usage.cacheRead - guessTokens(step.head)));
}
