// The cause of a request's re-read: what report recorded, what the transcript shows, or where the cache ended.

import { getSystemMessageText, type SystemMessage } from "@earendil-works/pi-ai";
import type { Cause } from "../session/cause.ts";
import { countPromptTokens, isBilled, modelKey, modelOf } from "../session/messages.ts";
import type { Abilities } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import type { Snapshot } from "../wire/read.ts";
import { compareText, compareTools } from "./compare.ts";
import { guessLifetimeMs } from "./lifetime.ts";
import { endsAtReasoning } from "./reasoning.ts";
import type { Step } from "./timeline.ts";
import { isTruncated } from "./truncation.ts";
import type { KnownModel } from "./types.ts";

/** Options that some providers leave out of what they cache. */
const SETTINGS: Cause["kind"][] = ["thinking-level", "template-arguments", "tool-choice", "cache-key"];

/** Reasons for a new head that are the cause themselves: the request differs only by what keep had held back. */
const OWN_REASONS = ["refresh", "cut", "settled"];
/** Reasons for a new head that has no notes before it. */
const FIRST_REASONS = ["first-request", "compaction", "history", "patched"];

/** Some models cache no prompt that is shorter. */
const MIN_CACHED_TOKENS = 4_096;
/** A request that was not compared, and keeps more than this share, may just have had another system prompt. */
const PRUNED_SHARE = 0.95;

export interface Evidence {
  step: Step;
  model?: KnownModel;
  abilities: Abilities;
  /** As the provider states it. */
  lifetimeMs?: number;
  ownServer: boolean;
  /** The tokens that the provider's figures show it to have read again. */
  missed: number;
  /** Whether it gave no such figures. */
  estimated: boolean;
  /** Whether the model has reported a cached token in this session. */
  reportsCache: boolean;
  /** Whether the model has had enough requests for a cache, and has not reported a cached token in any. */
  neverCached: boolean;
}

export function findCause(evidence: Evidence): Cause | undefined {
  const { step, missed, estimated } = evidence;
  // Where the provider's figures show no miss, a change that may or may not matter did not.
  const mayHaveMissed = missed > 0 || estimated;
  const recorded = step.recorded && refine(step.recorded.cause, step);
  // A change costs nothing once the cache has expired.
  const lifetimeMs = evidence.lifetimeMs ?? Infinity;
  const expiry = missed || recorded && estimated ? inferPause(step, lifetimeMs) : undefined;
  if (expiry) return inferMove(step) ?? expiry;
  if (recorded && (mayHaveMissed || !SETTINGS.includes(recorded.kind))) return recorded;
  return inferMove(step) ??
    (missed ? inferFallback(step) : undefined) ??
    (mayHaveMissed && !wasCompared(step) ? inferChange(evidence) : undefined) ??
    inferServer(evidence) ??
    (missed ? explainMiss(evidence) : undefined);
}

export function wasCompared({ recorded, watched }: Step): boolean {
  return recorded?.inferred === false || watched?.compared === true;
}

/** The tokens that the request would have in common with the one before, if it extended it. */
export function countSharedTokens({ previous, reply }: Step): number {
  return previous ? Math.min(countPromptTokens(previous.reply.usage), countPromptTokens(reply.usage)) : 0;
}

function hasOwnReason({ newHead }: Step): boolean {
  return newHead !== undefined && OWN_REASONS.includes(newHead);
}

function dropsNotes({ newHead }: Step): boolean {
  return newHead !== undefined && !FIRST_REASONS.includes(newHead);
}

/** The first difference between two requests is not always its own cause. */
function refine(cause: Cause, step: Step): Cause {
  if (hasOwnReason(step)) return { kind: "new-head" };
  if (cause.position && step.edited) return { ...cause, kind: "context-edit" };
  return cause.kind === "template-arguments" && changesThinking(step) ? { kind: "thinking-level" } : cause;
}

/** A move that the user made on purpose. */
function inferMove({ reply, previous, parent }: Step): Cause | undefined {
  const model = modelOf(reply);
  if (previous && model !== modelOf(previous.reply)) return { kind: "model-switch", model };
  return parent === previous ? undefined : { kind: "tree" };
}

function inferFallback({ reply, previous }: Step): Cause | undefined {
  const served = reply.responseModel ?? reply.model;
  if (!previous || served === (previous.reply.responseModel ?? previous.reply.model)) return undefined;
  return { kind: "fallback-model", model: modelKey({ provider: reply.provider, id: served }) };
}

/** What the transcript shows to have changed in a request that was not compared. */
function inferChange({ step, abilities }: Evidence): Cause | undefined {
  const patch = inferPatch(step, abilities);
  if (hasOwnReason(step) && (patch || step.newHead === "refresh")) {
    return { kind: "new-head" };
  }
  if (patch) return patch;
  if (step.edited) return { kind: "context-edit" };
  // pi-ai notes the level on a reply only where it was set in the conversation, outside the cached prefix.
  if (changesThinking(step) && step.reply.providerThinkingLevel === undefined) return { kind: "thinking-level" };
  const keyed = step.watched?.keyed ?? wireOf(step.reply.api)?.keysCache;
  return step.forked && keyed ? { kind: "cache-key" } : undefined;
}

function changesThinking({ thinking = "off", previous }: Step): boolean {
  return previous !== undefined && thinking !== (previous.thinking ?? "off");
}

/** A patch that must have changed the head. */
export function inferPatch({ head, previous, noted, newHead }: Step, abilities: Abilities): Cause | undefined {
  if (!head || !previous?.head || head === previous.head || noted && !newHead) return undefined;
  const before = toPrompt(previous.head);
  const after = toPrompt(head);
  const inTools = compareTools(before.tools, after.tools);
  const takesTools = abilities.tools === "changes" || abilities.tools === "additions" && inTools?.kind === "tool-added";
  if (inTools && !takesTools) return inTools;
  return abilities.patches ? undefined : compareText(before.text, after.text, false);
}

function toPrompt(head: SystemMessage): Pick<Snapshot, "text" | "tools"> {
  const tools = (head.toolsAdded ?? []).map((tool) => ({ ...tool, strict: false, definition: tool }));
  return { text: getSystemMessageText(head), tools };
}

/** What a server does that shows in its figures even where they hold no miss. */
function inferServer({ step, neverCached, ownServer }: Evidence): Cause | undefined {
  if ((ownServer || wasCompared(step)) && hasShrunk(step)) return { kind: ownServer ? "truncated" : "shrunk" };
  const paidInFull = neverCached && isBilled(step.reply.usage) && countSharedTokens(step) > MIN_CACHED_TOKENS;
  return paidInFull ? { kind: "no-caching" } : undefined;
}

function hasShrunk(step: Step): boolean {
  const { reply, previous, growth } = step;
  const headMayDiffer = step.head !== previous?.head && !step.noted;
  return growth !== undefined && !headMayDiffer && isTruncated(growth, reply);
}

function inferPause({ reply, baseline, slowest }: Step, lifetimeMs: number): Cause | undefined {
  const idleMs = reply.timestamp - (baseline?.timestamp ?? reply.timestamp);
  if (!(idleMs > lifetimeMs)) return undefined;
  return slowest && slowest.ms > idleMs / 2
    ? { kind: "slow-tool", tool: slowest.tool, idleMs }
    : { kind: "idle", idleMs };
}

/** What is left to say of a miss when no change is known. */
function explainMiss({ step, lifetimeMs }: Evidence): Cause {
  const { reply, lastRun, loaded } = step;
  if (dropsNotes(step) && !wasCompared(step)) return { kind: "new-head" };
  if (step.noted && !wasCompared(step)) return { kind: "note-ended" };
  if (lastRun && endsAtReasoning(lastRun, reply)) return { kind: "reasoning-dropped" };
  const pause = inferPause(step, lifetimeMs ?? guessLifetimeMs(reply.model));
  if (pause) return pause;
  if (loaded && !wasCompared(step)) return { kind: "tool-added", ...loaded };
  const isPruned = hasShrunk(step) &&
    countPromptTokens(reply.usage) < PRUNED_SHARE * (step.baseline?.promptTokens ?? 0);
  return { kind: isPruned ? "shrunk" : "unknown" };
}
