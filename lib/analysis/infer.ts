// The cause of a request's re-read: what report recorded, what the transcript shows, or where the cache ended.

import { getSystemMessageText } from "@earendil-works/pi-ai";
import { findTruncation } from "../cache/truncation.ts";
import { type Lifetime, LLAMA_CPP } from "../cache/lifetime.ts";
import { observeHabit } from "../cache/reasoning.ts";
import { type Cache, judgeCache } from "../cache/state.ts";
import type { Cause } from "../session/cause.ts";
import { countPromptTokens, guessTokens, isBilled, modelKey, modelOf } from "../session/messages.ts";
import type { Abilities } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { compareSections, compareTools, markAdded } from "./compare.ts";
import { fingerprintSections, fingerprintTools } from "./fingerprint.ts";
import type { Step } from "./timeline.ts";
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
  lifetime: Lifetime;
  server?: string;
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

type Rule = (evidence: Evidence) => Cause | undefined | false;

/** Where the provider's figures show no miss, a change that may or may not matter did not. */
const mayHaveMissed = ({ missed, estimated }: Evidence): boolean => missed > 0 || estimated;
const ifMissed = (rule: Rule): Rule => (evidence) => evidence.missed > 0 && rule(evidence);

/** In order. The first that gives a cause decides. */
const RULES: Rule[] = [
  inferExpiry,
  readRecorded,
  inferMove,
  ifMissed(inferFallback),
  (evidence) => mayHaveMissed(evidence) && !wasCompared(evidence.step) && inferChange(evidence),
  inferServer,
  ifMissed(({ step }) => dropsNotes(step) && !wasCompared(step) && { kind: "new-head" }),
  ifMissed(({ step }) => step.noteEnded === true && { kind: "note-ended" }),
  ifMissed(inferReasoning),
  ifMissed((evidence) => judgeAt(evidence).reason === "expired" && describePause(evidence.step)),
  ifMissed(({ step }) => step.loaded && !wasCompared(step) && { kind: "tool-added", ...step.loaded }),
  ifMissed((evidence) => isPruned(evidence) && { kind: "shrunk" }),
  ifMissed(() => ({ kind: "unknown" })),
];

export function findCause(evidence: Evidence): Cause | undefined {
  for (const rule of RULES) {
    const cause = rule(evidence);
    if (cause) return cause;
  }
}

/** The state of the cache at `now`, by default when the request was sent. */
export function judgeAt(
  { step, lifetime }: Evidence,
  usedAt = step.baseline?.timestamp,
  now = step.reply.timestamp,
): Cache {
  return judgeCache({ lifetime, last: { at: usedAt ?? now, tokens: 0 } }, now);
}

/** A change costs nothing once the cache has expired. */
function inferExpiry(evidence: Evidence): Cause | false {
  const { step, missed, estimated } = evidence;
  const isPaid = missed > 0 || step.recorded !== undefined && estimated;
  return isPaid && judgeAt(evidence).state === "gone" && (inferMove(evidence) ?? describePause(step));
}

/** The first difference between two requests is not always its own cause. */
function readRecorded(evidence: Evidence): Cause | undefined {
  const { step } = evidence;
  const cause = step.recorded?.cause;
  if (!cause || SETTINGS.includes(cause.kind) && !mayHaveMissed(evidence)) return undefined;
  if (hasOwnReason(step)) return { kind: "new-head" };
  if (cause.position && step.edited) return { ...cause, kind: "context-edit" };
  return cause.kind === "template-arguments" && changesThinking(step) ? { kind: "thinking-level" } : cause;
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

/** A move that the user made on purpose. */
function inferMove({ step: { reply, previous, parent } }: Evidence): Cause | undefined {
  const model = modelOf(reply);
  if (previous && model !== modelOf(previous.reply)) return { kind: "model-switch", model };
  return parent === previous ? undefined : { kind: "tree" };
}

function inferFallback({ step: { reply, previous } }: Evidence): Cause | undefined {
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
  return step.forked && wireOf(step.reply.api)?.keysCache ? { kind: "cache-key" } : undefined;
}

function changesThinking({ thinking = "off", previous }: Step): boolean {
  return previous !== undefined && thinking !== (previous.thinking ?? "off");
}

/** A patch that must have changed the head. */
export function inferPatch({ head, previous, noted, newHead }: Step, abilities: Abilities): Cause | undefined {
  if (!head || !previous?.head || head === previous.head || noted && !newHead) return undefined;
  const [had, has] = [previous.head, head].map(({ toolsAdded = [] }) =>
    fingerprintTools(toolsAdded.map((tool) => ({ ...tool })))
  );
  const inTools = compareTools(had, has);
  const takesTools = abilities.tools === "changes" || abilities.tools === "additions" && inTools?.kind === "tool-added";
  if (inTools && !takesTools) return inTools;
  if (abilities.patches) return undefined;
  const [before, after] = [previous.head, head].map(getSystemMessageText);
  const inText = compareSections(fingerprintSections(before), fingerprintSections(after), false);
  return inText && markAdded(inText, before, after);
}

/** What a server does that shows in its figures even where they hold no miss. */
function inferServer(evidence: Evidence): Cause | undefined {
  const { step, neverCached, ownServer } = evidence;
  if ((ownServer || wasCompared(step)) && hasShrunk(evidence)) return { kind: ownServer ? "truncated" : "shrunk" };
  const paidInFull = neverCached && isBilled(step.reply.usage) && countSharedTokens(step) > MIN_CACHED_TOKENS;
  return paidInFull ? { kind: "no-caching" } : undefined;
}

function hasShrunk({ step, server }: Evidence): boolean {
  const { reply, previous, growth, head, guessedTokens: total } = step;
  if (!growth || server === LLAMA_CPP || head !== previous?.head && !step.noted) return false;
  return findTruncation({ ...growth, head: guessTokens(head), total }, reply.usage) === "cut";
}

function isPruned(evidence: Evidence): boolean {
  const { reply, baseline } = evidence.step;
  return hasShrunk(evidence) && countPromptTokens(reply.usage) < PRUNED_SHARE * (baseline?.promptTokens ?? 0);
}

function inferReasoning({ step: { lastRun, reply }, server }: Evidence): Cause | undefined {
  const habit = lastRun && observeHabit(lastRun, reply, server);
  return habit && habit !== "keeps" ? { kind: "reasoning-dropped" } : undefined;
}

function describePause({ reply, baseline, slowest }: Step): Cause {
  const idleMs = reply.timestamp - baseline!.timestamp;
  return slowest && slowest.ms > idleMs / 2
    ? { kind: "slow-tool", tool: slowest.tool, idleMs }
    : { kind: "idle", idleMs };
}
