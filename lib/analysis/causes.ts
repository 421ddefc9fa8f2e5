// This file decides why a request missed the cache. To add a cause:
//
// 1. Add its kind to `Cause` in lib/session/cause.ts.
// 2. Write a rule that returns it. Put the rule in `RULES` below, or in `RULES_FOR_MISSES` if it applies only where
//    the provider's figures show a miss.
// 3. Give it a row in `TRAITS` in traits.ts, and a label and advice in `CAUSES` in lib/report/text/kinds.ts. The code
//    does not compile until you have.
//
// A difference between two requests needs no rule. Return it from `findBreak` in compare.ts, and `readRecordedBreak`
// will pass it on. `check` reports such a cause too, so give it a case in lib/cli/check/advice.ts. Without one it gets
// the advice on rewritten messages.

import { getSystemMessageText, type SystemMessage } from "@earendil-works/pi-ai";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import { findTruncation } from "../cache/truncation.ts";
import type { Cause } from "../session/cause.ts";
import type { ToolFingerprint } from "../session/entries.ts";
import { countPromptTokens, guessTokens, hasReasoning, isBilled, modelKey, modelOf } from "../session/messages.ts";
import type { Abilities } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { compareSections, compareTools, markAdded } from "./compare.ts";
import { countSharedTokens, type Evidence, judgeAt, wasCompared } from "./evidence.ts";
import { fingerprintSections, fingerprintTools } from "./fingerprint.ts";
import type { Step } from "./timeline.ts";
import { traitsOf } from "./traits.ts";

type Rule = (evidence: Evidence) => Cause | undefined;

/** The first rule that returns a cause decides. These apply to every request. */
const RULES: Rule[] = [
  findLostCache,
  readRecordedBreak,
  findMove,
  findFallbackModel,
  findChangeInTranscript,
  readTemplateRewrite,
  findTruncatedHistory,
  findMissingCache,
];

/** These come next, and only where the provider's figures show a miss. */
const RULES_FOR_MISSES: Rule[] = [
  findPartialBlock,
  findChangeOfNotes,
  findDroppedReasoning,
  findProbableExpiry,
  findLoadedTool,
  findShorterPrompt,
  () => ({ kind: "unknown" }),
];

export function findCause(evidence: Evidence): Cause | undefined {
  const rules = evidence.missed > 0 ? [...RULES, ...RULES_FOR_MISSES] : RULES;
  for (const rule of rules) {
    const cause = rule(evidence);
    if (cause) return cause;
  }
}

/** With these reasons a new head is itself the cause, since the request differs only by what keep had held back. */
const OWN_REASONS = ["refresh", "cut", "settled"];
/** With these reasons a new head has no notes before it. */
const FIRST_REASONS = ["first-request", "compaction", "history", "patched"];

/** Some models cache no prompt that is shorter. */
const MIN_CACHED_TOKENS = 4_096;
/** A request that was not compared, and keeps more than this share, may just have had another system prompt. */
const PRUNED_SHARE = 0.95;

/** A change costs nothing once the cache is gone, so this rule comes first. */
function findLostCache(evidence: Evidence): Cause | undefined {
  const lost = readServerLoss(evidence) ?? findStatedExpiry(evidence);
  return lost && (findMove(evidence) ?? lost);
}

function readServerLoss(evidence: Evidence): Cause | undefined {
  if (!mayHaveMissed(evidence)) return undefined;
  const word = evidence.step.watched?.serverSaid;
  if (word === "restart") return { kind: "server-restart" };
  if (word === "sleep") return { kind: "server-sleep" };
  if (word === "unload") return { kind: "model-unloaded" };
}

function findStatedExpiry(evidence: Evidence): Cause | undefined {
  const { step, missed, estimated } = evidence;
  const isPaid = missed > 0 || step.recorded !== undefined && estimated;
  if (isPaid && judgeAt(evidence).state === "gone") return describePause(step);
}

/** The first difference between two requests is not always its own cause. */
function readRecordedBreak(evidence: Evidence): Cause | undefined {
  const { step } = evidence;
  const cause = step.recorded?.cause;
  if (!cause) return undefined;
  // Some providers leave a request's options out of what they cache.
  if (traitsOf(cause).facet === "settings" && !mayHaveMissed(evidence)) return undefined;
  if (hasOwnReason(step)) return { kind: "new-head" };
  if (cause.position && step.edited) return { ...cause, kind: "context-edit" };
  if (cause.kind === "template-arguments" && changesThinking(step)) return { kind: "thinking-level" };
  return cause;
}

/** The user has moved to another model, or to another branch, on purpose. */
function findMove({ step: { reply, previous, parent } }: Evidence): Cause | undefined {
  const model = modelOf(reply);
  if (previous && model !== modelOf(previous.reply)) return { kind: "model-switch", model };
  if (parent !== previous) return { kind: "tree" };
}

function findFallbackModel({ step: { reply, previous }, missed }: Evidence): Cause | undefined {
  if (missed === 0 || !previous) return undefined;
  const served = reply.responseModel ?? reply.model;
  const servedBefore = previous.reply.responseModel ?? previous.reply.model;
  if (served === servedBefore) return undefined;
  return { kind: "fallback-model", model: modelKey({ provider: reply.provider, id: served }) };
}

/** A request that was not compared has only the session's entries to show what changed. */
function findChangeInTranscript(evidence: Evidence): Cause | undefined {
  const { step, abilities } = evidence;
  if (wasCompared(step) || !mayHaveMissed(evidence)) return undefined;
  const patch = findPatch(step, abilities);
  if (hasOwnReason(step) && (patch || step.newHead === "refresh")) return { kind: "new-head" };
  if (patch) return patch;
  if (step.edited) return { kind: "context-edit" };
  // pi-ai notes the level on a reply only where it was set in the conversation, outside the cached prefix.
  if (changesThinking(step) && step.reply.providerThinkingLevel === undefined) return { kind: "thinking-level" };
  if (step.forked && wireOf(step.reply.api)?.keysCache) return { kind: "cache-key" };
}

/** Returns the cause if one of pi's patches must have changed the head. */
export function findPatch({ head, previous, noted, newHead }: Step, abilities: Abilities): Cause | undefined {
  const headBefore = previous?.head;
  const wentInNote = noted && !newHead;
  if (!head || !headBefore || head === headBefore || wentInNote) return undefined;

  const inTools = compareTools(fingerprintDeclared(headBefore), fingerprintDeclared(head));
  const takesAddition = abilities.tools === "additions" && inTools?.kind === "tool-added";
  const takesTools = abilities.tools === "changes" || takesAddition;
  if (inTools && !takesTools) return inTools;
  if (abilities.patches) return undefined;

  const before = getSystemMessageText(headBefore);
  const after = getSystemMessageText(head);
  const inText = compareSections(fingerprintSections(before), fingerprintSections(after), false);
  return inText && markAdded(inText, before, after);
}

function fingerprintDeclared({ toolsAdded = [] }: SystemMessage): ToolFingerprint[] {
  return fingerprintTools(toolsAdded.map((tool) => ({ ...tool })));
}

function readTemplateRewrite(evidence: Evidence): Cause | undefined {
  if (evidence.step.watched?.serverSaid === "rewrite" && mayHaveMissed(evidence)) return { kind: "template-rewrite" };
}

/** Lost history shows in the token counts even where they hold no miss. */
function findTruncatedHistory(evidence: Evidence): Cause | undefined {
  const { step, ownServer } = evidence;
  if (!fallsShort(evidence)) return undefined;
  if (ownServer) return { kind: "truncated" };
  if (wasCompared(step)) return { kind: "shrunk" };
}

/**
 * Tells whether the server counted fewer tokens than the conversation must have. That means nothing on a model with
 * prices, since Claude leaves out thinking that it does not bill. llama.cpp refuses a prompt that does not fit.
 */
function fallsShort({ step, server, isPriced }: Evidence): boolean {
  const { reply, previous, growth, head, guessedTokens: total } = step;
  const hasOtherHead = head !== previous?.head && !step.noted;
  if (isPriced || server === LLAMA_CPP || !growth || hasOtherHead) return false;
  return findTruncation({ ...growth, head: guessTokens(head), total }, reply.usage) === "cut";
}

function findMissingCache({ step, neverCached }: Evidence): Cause | undefined {
  const isCacheable = countSharedTokens(step) > MIN_CACHED_TOKENS;
  if (neverCached && isCacheable && isBilled(step.reply.usage)) return { kind: "no-caching" };
}

function findPartialBlock({ shape }: Evidence): Cause | undefined {
  if (shape === "whole-block") return { kind: "partial-block" };
}

function findChangeOfNotes({ step }: Evidence): Cause | undefined {
  const dropsNotes = step.newHead !== undefined && !FIRST_REASONS.includes(step.newHead);
  if (dropsNotes && !wasCompared(step)) return { kind: "new-head" };
  if (step.noteEnded) return { kind: "note-ended" };
}

function findDroppedReasoning({ step, shape }: Evidence): Cause | undefined {
  if (shape === "last-run" && step.lastRun?.some(hasReasoning)) return { kind: "reasoning-dropped" };
}

function findProbableExpiry(evidence: Evidence): Cause | undefined {
  if (judgeAt(evidence).reason === "expired") return describePause(evidence.step);
}

function findLoadedTool({ step }: Evidence): Cause | undefined {
  if (step.loaded && !wasCompared(step)) return { kind: "tool-added", ...step.loaded };
}

function findShorterPrompt(evidence: Evidence): Cause | undefined {
  const { reply, baseline } = evidence.step;
  const isMuchShorter = countPromptTokens(reply.usage) < PRUNED_SHARE * baseline!.promptTokens;
  if (isMuchShorter && fallsShort(evidence)) return { kind: "shrunk" };
}

/** Where the provider's figures show no miss, a change that may or may not matter did not. */
function mayHaveMissed({ missed, estimated }: Evidence): boolean {
  return missed > 0 || estimated;
}

function hasOwnReason({ newHead }: Step): boolean {
  return newHead !== undefined && OWN_REASONS.includes(newHead);
}

function changesThinking({ thinking = "off", previous }: Step): boolean {
  return previous !== undefined && thinking !== (previous.thinking ?? "off");
}

function describePause({ reply, baseline, slowest }: Step): Cause {
  const idleMs = reply.timestamp - baseline!.timestamp;
  if (slowest && slowest.ms > idleMs / 2) return { kind: "slow-tool", tool: slowest.tool, idleMs };
  return { kind: "idle", idleMs };
}
