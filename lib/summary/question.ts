// From a task to the request that asks for its summary at the end of the last one, or the reason why pi is to ask.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { listTruncations } from "../cache/truncation.ts";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import { countTokensAtStake, findHabit } from "../cache/reasoning.ts";
import { type Cache, type Evidence, judgeCache } from "../cache/state.ts";
import { countTokens } from "../pi/tokens.ts";
import type { Answered } from "../requests/requests.ts";
import type { SideRequest } from "../requests/side.ts";
import { type FallbackReason, wasPrefilled } from "../session/entries.ts";
import { countPromptTokens, guessTokens, type Message, modelKey } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { appendConversation, limitOutput } from "../wire/extend.ts";
import { listTexts, readOutputLimit, readThinkingBudget, takeSnapshot } from "../wire/read.ts";
import { isCostlier, type Sizes } from "./cost.ts";
import { checkCoverage } from "./coverage.ts";
import { countFailures, findStandingObjection, hasSummarized } from "./evidence.ts";
import { listHeadings, MIN_HEADINGS } from "./reply.ts";
import {
  describeStart,
  listCalls,
  listNoteTags,
  type Place,
  renderMessages,
  writeInstruction,
  writeLeadIn,
  writeTail,
} from "./tail.ts";
import type { PiRequest, Task } from "./task.ts";

/** A summary with less room than this is likely to be cut off. */
const MIN_OUTPUT_TOKENS = 2_048;
/** What pi keeps spare, since some providers count more tokens than others. */
const MARGIN_TOKENS = 4_096;
/** If the reply is no summary, pi's request comes on top. So an untried model may be sent only this share of that anew. */
const MAX_GAMBLE = 0.05;

const DOUBTS: Record<NonNullable<Cache["reason"]>, FallbackReason> = {
  "unused": "no-request",
  "switched": "no-request",
  "expired": "expired",
  "short-lived": "expired",
  "missing": "missing",
  "unreported": "no-cache",
};

export interface Situation {
  /** The last request, if the branch still ends with it, and it has been neither edited nor displaced since. */
  last?: Answered;
  branch: SessionEntry[];
  /** Those of all branches. */
  entries: SessionEntry[];
  /** False in a pause. */
  isAwaited: boolean;
  trustsCache: boolean;
  evidence: Evidence;
  server?: string;
  reportsProgress: boolean;
  now: number;
}

export interface Question {
  kind: "question";
  last: Answered;
  piRequest: PiRequest;
  sizes: Sizes;
  /** What it sends besides the last request and its reply. */
  missing: Message[];
  /** pi-ai builds a payload of these, and `edit` makes that the whole request. */
  messages: Message[];
  edit(built: unknown): unknown;
  /** The same with a placeholder for the next prompt, and a reply of one token. Only for a pause on llama.cpp. */
  withoutInstruction?: Pick<SideRequest, "messages" | "edit">;
}

export interface Fallback {
  kind: "aside";
  reason: FallbackReason;
}

function fallBack(reason: FallbackReason): Fallback {
  return { kind: "aside", reason };
}

/** Why no request to this model would come from its cache, whatever it asked. */
export function findObstacle(model: string, situation: Omit<Situation, "last">): FallbackReason | undefined {
  const { branch, entries, server, isAwaited } = situation;
  const { reason } = judgeCache(situation.evidence, situation.now);
  if (listTruncations(branch, model).length > 0) return "server-cuts";
  const objection = findStandingObjection(entries, model, isAwaited);
  if (objection) return objection;
  if (reason && !(reason === "unreported" && situation.trustsCache)) return DOUBTS[reason];
  // Another client may have taken the slot. In a pause that costs the user nothing.
  if (server === LLAMA_CPP && isAwaited && !situation.reportsProgress) return "unproven";
}

export function planQuestion(task: Task, piRequest: PiRequest, situation: Situation): Question | Fallback {
  const { last, branch, entries, isAwaited } = situation;
  const model = modelKey(task.model);
  const wire = wireOf(task.model.api);
  if (!wire) return fallBack("no-adapter");
  if (!last || modelKey(last.model) !== model) return fallBack("no-request");
  if (listHeadings(piRequest.instruction).length < MIN_HEADINGS) return fallBack("no-format");
  const obstacle = findObstacle(model, situation);
  if (obstacle) return fallBack(obstacle);

  const { tools, text, items } = takeSnapshot(wire, last.payload);
  const coverage = checkCoverage(task, items, last);
  if (coverage.kind === "pruned") return fallBack("pruned");
  const sentTexts = listTexts(wire, items);
  // The model could not be told where such a branch begins, and it is short.
  if (task.kind === "branch" && !describeStart(task.end, sentTexts)) return fallBack("costlier");
  const sent = countPromptTokens(last.reply.usage) || guessTokens([tools, text, sentTexts]);

  // A server that has shown nothing yet is taken to drop reasoning, as most do.
  const habit = findHabit(branch, model, situation.server) ?? "winds-back";
  if (habit === "restarts" && !isAwaited) return fallBack("costlier");
  const atStake = wasPrefilled(branch) ? 0 : countTokensAtStake(branch, habit);
  // A model may take an instruction in a tool result for an attack, and ignore it.
  const fitsResult = listCalls(last.reply).length > 0 && countFailures(entries, model, isAwaited) === 0;
  const place: Place = atStake > 0 && fitsResult ? "tool-result" : "user-message";
  const noteTags = listNoteTags(listTexts(wire, takeSnapshot(wire, last.wanted).items), sentTexts);
  const instruction = writeInstruction(task, piRequest.instruction, coverage.missing, sentTexts, noteTags);
  const tail = writeTail(last, instruction, place);
  const reread = place === "user-message" ? Math.min(atStake, sent) : 0;
  const sizes: Sizes = { sent, reread, tail: countTokens(tail), alone: piRequest.tokens };

  // Another thinking budget would lose the cache, so the summary needs room beyond it.
  const budget = readThinkingBudget(wire, last.payload);
  const needed = Math.min(budget + MIN_OUTPUT_TOKENS, task.model.maxTokens);
  const room = Math.floor(task.model.contextWindow - sent - sizes.tail - MARGIN_TOKENS);
  if (room < needed) return fallBack("no-room");
  const stake = reread + guessTokens(renderMessages(coverage.missing));
  const isGamble = isAwaited && stake > sizes.alone * MAX_GAMBLE && !hasSummarized(entries, model);
  if (isGamble || isCostlier(task.model, situation.evidence.lifetime, sizes)) return fallBack("costlier");

  const toRequest = (tail: Message[], limit: number): Pick<Question, "messages" | "edit"> => ({
    messages: [...writeLeadIn(last), ...tail],
    edit: (built) => limitOutput(wire, appendConversation(wire, last.payload, built), limit),
  });
  const limit = Math.min(room, Math.max(needed, readOutputLimit(wire, last.payload) ?? 0));
  const rewinds = situation.server === LLAMA_CPP && !isAwaited;
  // A thinking budget rules out the reply of one token.
  if (rewinds && budget > 0) return fallBack("costlier");
  const withoutInstruction = rewinds ? toRequest(writeTail(last, ".", "user-message"), 1) : undefined;
  return {
    kind: "question",
    last,
    piRequest,
    sizes,
    missing: coverage.missing,
    ...toRequest(tail, limit),
    withoutInstruction,
  };
}
