// The size and price of each re-read.

import type { Cause } from "../session/cause.ts";
import { toRead } from "../session/entries.ts";
import { countPromptTokens, guessTokens, modelOf } from "../session/messages.ts";
import { type Evidence, wasCompared } from "./infer.ts";
import { extraCostPerToken, NOISE_FLOOR_TOKENS, reportsCache } from "./misses.ts";
import type { Side, Step } from "./timeline.ts";
import type { Finding, KnownModel, Overhead, Reread } from "./types.ts";

export const PI_TOOLS: readonly string[] = ["read", "bash", "powershell", "edit", "write", "grep", "find", "ls"];

/** The user's own system prompt, whose change always starts a new head. */
const OWN_SECTIONS = ["preamble", "addendum"];

/** What a token costs more when it is read than when it is cached. A request without figures goes by the one before. */
export function priceOf({ reply, previous }: Step, model: KnownModel | undefined): number {
  const usage = countPromptTokens(reply.usage) > 0 ? reply.usage : previous?.reply.usage ?? reply.usage;
  return extraCostPerToken(usage, model?.cost.cacheRead);
}

function sizeOf(step: Step | undefined): number {
  return step ? countPromptTokens(step.reply.usage) || Math.round(step.guessedTokens) : 0;
}

function toReread(step: Step, tokens: number, price: number, estimated: boolean): Reread {
  const { reply, watched, prompt } = step;
  const read = reply.usage.input + reply.usage.cacheWrite;
  const seconds = watched && read > 0 && !estimated ? watched.waitMs / 1000 * Math.min(1, tokens / read) : undefined;
  return {
    tokens,
    cost: tokens * price,
    seconds,
    estimated,
    model: modelOf(reply),
    timestamp: reply.timestamp,
    prompt,
  };
}

export function toFinding(
  { step, missed, estimated }: Evidence,
  cause: Cause,
  request: number,
  price: number,
): Finding {
  const { newHead, reply, watched } = step;
  return {
    request,
    cause,
    observed: wasCompared(step),
    expected: cause.kind === "model-switch" || cause.kind === "tree" || newHead === "refresh",
    ...toReread(step, estimated ? estimateLoss(step, cause) : missed, price, estimated),
    cachedTokens: reply.usage.cacheRead,
    newHead,
    marked: watched?.marked,
    preventedBy: !newHead && keepPrevents(cause) ? "keep" : undefined,
  };
}

function keepPrevents({ kind, tool = "", section = "" }: Cause): boolean {
  // With only pi's own tools, the head has no `call_tool` until one of them has forced it.
  if (kind === "tool-added") return !PI_TOOLS.includes(tool);
  if (kind === "section") return !OWN_SECTIONS.includes(section);
  return ["tool-redefined", "tool-removed", "tools-reordered", "forced-prompt"].includes(kind);
}

function estimateLoss(step: Step, cause: Cause): number {
  const reusable = Math.min(sizeOf(step.previous), sizeOf(step));
  if (cause.kind === "tree") return Math.max(0, reusable - sizeOf(step.parent));
  if (cause.kind === "truncated") return Math.max(0, Math.round(reusable - guessTokens(step.head)));
  return Math.min(reusable, step.recorded?.tokens ?? reusable);
}

/** What the first request after a compaction read, less the summary and whatever else was new. */
export function toKept(step: Step, price: number): Overhead | undefined {
  const { usage } = step.reply;
  // A compaction resets pi's baseline, and with it the knowledge that this provider reports its cache.
  const { previous } = step;
  const reported = reportsCache(undefined, usage) ||
    !!previous && reportsCache(previous.baseline, previous.reply.usage);
  const estimated = !reported || countPromptTokens(usage) === 0;
  const read = estimated ? sizeOf(step) - guessTokens(step.head) : usage.input + usage.cacheWrite;
  const tokens = Math.round(read - step.newTokens);
  return tokens > NOISE_FLOOR_TOKENS ? { kind: "kept", ...toReread(step, tokens, price, estimated) } : undefined;
}

export function toAborted(step: Step, cause: Cause | undefined, price: number): Overhead | undefined {
  const again = cause ? estimateLoss(step, cause) : toKept(step, price)?.tokens;
  const tokens = Math.round(cause || step.compacted ? again ?? 0 : step.newTokens);
  if (tokens <= NOISE_FLOOR_TOKENS) return undefined;
  return { kind: "aborted", breakCause: cause, ...toReread(step, tokens, price, true) };
}

export function toSideOverhead(side: Side): Overhead {
  const { timestamp, prompt, previous } = side;
  const when = { timestamp, prompt, model: previous ? modelOf(previous.reply) : "" };
  if (side.kind === "read-ahead") {
    const { read, ms } = side.data;
    return { kind: "read-ahead", tokens: read.tokens, cost: read.cost, seconds: ms / 1000, estimated: false, ...when };
  }
  const { entry, ours } = side;
  const written = entry.usage && toRead(entry.usage);
  const wasted = ours?.aside ? ours.read : undefined;
  return {
    kind: entry.type === "compaction" ? "summary" : "branch-summary",
    tokens: (written?.tokens ?? 0) + (wasted?.tokens ?? 0),
    cost: (written?.cost ?? 0) + (wasted?.cost ?? 0),
    // Old versions of pi did not record what a summary read.
    estimated: !written,
    ...when,
    fromCache: ours && (ours.aside ?? true),
    preventedBy: !ours && !entry.fromHook ? "summary" : undefined,
  };
}

/** The conversation that the provider took from its cache, where pi alone would have changed the head before it. */
export function countSaved({ step, abilities, missed }: Evidence): number {
  const held = step.noted || step.patched && !abilities.patches;
  if (!held || step.newHead || missed > 0) return 0;
  return Math.max(0, Math.round(step.reply.usage.cacheRead - guessTokens(step.head)));
}
