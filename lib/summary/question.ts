// This file builds the request that asks for a summary at the end of the last request, or says why pi must ask instead.

import { contentText } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Cache, type Evidence, judgeCache } from "../cache/state.ts";
import { listTruncations } from "../cache/truncation.ts";
import { countTokens } from "../pi/tokens.ts";
import { extendRequest, PLACEHOLDER } from "../requests/extend.ts";
import { asPrefill } from "../requests/prefill.ts";
import type { Answered } from "../requests/requests.ts";
import type { SideRequest } from "../requests/side.ts";
import type { ServerKind } from "../servers/memory.ts";
import type { FallbackReason } from "../session/entries.ts";
import { countPromptTokens, guessTokens, type Message, modelKey } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { limitOutput } from "../wire/extend.ts";
import { listTexts, readOutputLimit, readThinkingBudget, takeSnapshot } from "../wire/read.ts";
import { isCostlier, type Sizes } from "./cost.ts";
import { checkCoverage } from "./coverage.ts";
import { countFailures, findStandingObjection, hasSummarized } from "./evidence.ts";
import { choosePlace, type Knowledge } from "./place.ts";
import { listHeadings, MIN_HEADINGS } from "./reply.ts";
import { describeStart, hasTag, listCalls, listNoteTags, renderMessages, writeInstruction, writeTail } from "./tail.ts";
import type { PiRequest, Task } from "./task.ts";

/** A summary with less room than this is likely to be cut off. */
const MIN_OUTPUT_TOKENS = 2_048;
/** What pi keeps spare, since some providers count more tokens than others. */
const MARGIN_TOKENS = 4_096;
/**
 * If the reply is no summary, pi's request is paid for as well. So until a model has written a summary, our uncached
 * tokens may be only this share of pi's request.
 */
const MAX_GAMBLE = 0.05;

const DOUBTS: Record<NonNullable<Cache["reason"]>, FallbackReason> = {
  "restart": "evicted",
  "sleep": "evicted",
  "unload": "evicted",
  "unused": "no-request",
  "switched": "no-request",
  "expired": "expired",
  "short-lived": "expired",
  "missing": "missing",
  "unreported": "no-cache",
};

/** pi is waiting for a summary, or it is written in a pause: ahead of pi's threshold, or before the cache expires. */
export type Purpose = "awaited" | "ahead" | "before-expiry";

export interface Situation {
  /** The last request, if the branch still ends with it, and it has been neither edited nor displaced since. */
  last?: Answered;
  /** Whether an extension may have ended a mode since, whose text the last request still holds. */
  mayHoldEndedMode: boolean;
  branch: SessionEntry[];
  /** The entries of all branches. */
  entries: SessionEntry[];
  purpose: Purpose;
  trustsCache: boolean;
  evidence: Evidence;
  server: {
    kind?: ServerKind;
    window?: number;
    rewrites?: boolean;
    reportsProgress: boolean;
    /** The size of the last request before any truncation, on a server that truncates. */
    boundTokens?: number;
  };
  now: number;
}

export interface Question {
  kind: "question";
  last: Answered;
  piRequest: PiRequest;
  sizes: Sizes;
  /** What it sends besides the last request and its reply. */
  missing: Message[];
  request: SideRequest;
  /** The prefill that takes llama.cpp back to before the instruction, after a summary in a pause. */
  rewind?: SideRequest;
}

export interface Fallback {
  kind: "fallback";
  reason: FallbackReason;
}

function fallBack(reason: FallbackReason): Fallback {
  return { kind: "fallback", reason };
}

/** Why no request to this model would come from its cache, whatever it asked. */
export function findObstacle(model: string, situation: Situation): FallbackReason | undefined {
  const { branch, entries, server } = situation;
  const isAwaited = situation.purpose === "awaited";
  const { reason } = judgeCache(situation.evidence, situation.now);
  if (listTruncations(branch, model).length > 0) return "server-cuts";
  const objection = findStandingObjection(entries, model, isAwaited);
  if (objection) return objection;
  // llama.cpp has a cache, though it has had nothing to report of it after a session's first request.
  const hasCache = situation.trustsCache || server.reportsProgress && situation.evidence.isFirst;
  if (reason && !(reason === "unreported" && hasCache)) return DOUBTS[reason];
  // Another client may have taken the slot. In a pause that costs the user nothing.
  if (server.kind === "llama.cpp" && isAwaited && !server.reportsProgress) return "unproven";
}

export function planQuestion(task: Task, piRequest: PiRequest, situation: Situation): Question | Fallback {
  const { last, branch, entries, purpose, server } = situation;
  const isAwaited = purpose === "awaited";
  const model = modelKey(task.model);
  const wire = wireOf(task.model.api);
  if (!wire) return fallBack("no-adapter");
  if (!last || modelKey(last.model) !== model) return fallBack("no-request");
  if (listHeadings(piRequest.instruction).length < MIN_HEADINGS) return fallBack("no-format");
  const obstacle = findObstacle(model, situation);
  if (obstacle) return fallBack(obstacle);
  if (situation.mayHoldEndedMode) return fallBack("mode");

  const { tools, text, items } = takeSnapshot(wire, last.payload);
  const coverage = checkCoverage(task, items, last);
  if (coverage.kind === "pruned") return fallBack("pruned");
  const sentTexts = listTexts(wire, items);
  const seenTexts = [...sentTexts, contentText(last.reply.content)];
  // The model could not be told where such a branch begins, and it is short.
  if (task.kind === "branch" && !describeStart(task.end, seenTexts)) return fallBack("costlier");
  const noteTags = listNoteTags(listTexts(wire, takeSnapshot(wire, last.wanted).items), sentTexts);
  if (hasTag(task.messages, noteTags)) return fallBack("same-tag");

  const fitsResult = listCalls(last.reply).length > 0 && countFailures(entries, model, isAwaited) === 0;
  const placement = choosePlace(branch, describeKnowledge(model, situation), fitsResult);
  if (placement.kind !== "placed") return fallBack(placement.kind);
  const instruction = writeInstruction(task, piRequest.instruction, coverage.missing, seenTexts, noteTags);
  const tail = writeTail(last, instruction, placement.place);
  const sent = countPromptTokens(last.reply.usage) || guessTokens([tools, text, sentTexts]);
  const reread = Math.min(placement.rereadTokens, sent);
  const sizes: Sizes = { sent, reread, tail: countTokens(tail), alone: piRequest.tokens };

  // Another thinking budget would lose the cache, so the summary needs room beyond it.
  const budget = readThinkingBudget(wire, last.payload);
  const needed = Math.min(budget + MIN_OUTPUT_TOKENS, task.model.maxTokens);
  const window = Math.min(task.model.contextWindow, server.window ?? Infinity);
  const room = Math.floor(window - Math.max(sent, server.boundTokens ?? 0) - sizes.tail - MARGIN_TOKENS);
  if (room < needed) return fallBack("no-room");
  const stake = reread + guessTokens(renderMessages(coverage.missing));
  const isGamble = isAwaited && stake > sizes.alone * MAX_GAMBLE && !hasSummarized(entries, model);
  // Before an expiry, the request is weighed against an uncached prompt, and not against pi's request.
  const isDearer = purpose !== "before-expiry" &&
    isCostlier(task.model, situation.evidence.lifetime, sizes, server.reportsProgress);
  if (isGamble || isDearer) return fallBack("costlier");

  const needsRewind = server.kind === "llama.cpp" && !isAwaited;
  // A thinking budget rules out the short reply of a prefill.
  if (needsRewind && budget > 0) return fallBack("costlier");
  const withPlaceholder = extendRequest(wire, last, writeTail(last, PLACEHOLDER, "user-message"));
  const rewind = needsRewind ? asPrefill(wire, server.kind, withPlaceholder) : undefined;
  const limit = Math.min(room, Math.max(needed, readOutputLimit(wire, last.payload) ?? 0));
  const extended = extendRequest(wire, last, tail);
  const request: SideRequest = { ...extended, edit: (built) => limitOutput(wire, extended.edit(built), limit) };
  return { kind: "question", last, piRequest, sizes, missing: coverage.missing, request, rewind };
}

function describeKnowledge(model: string, { server, evidence }: Situation): Knowledge {
  if (server.kind === "llama.cpp") return { kind: "asked", rewrites: server.rewrites };
  return evidence.isUnreported ? { kind: "trusted" } : { kind: "observed", model, lifetimeMs: evidence.lifetime.ms };
}
