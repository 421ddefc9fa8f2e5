// From a task to the request that asks for its summary at the end of the last one, or the reason why pi is to ask.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Retention } from "../analysis/lifetime.ts";
import { LLAMA_CPP } from "../requests/llama.ts";
import type { Answered } from "../requests/requests.ts";
import { countTokens } from "../pi/tokens.ts";
import type { AsideReason } from "../session/entries.ts";
import { countPromptTokens, guessTokens, type Message, modelKey } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { appendConversation, limitOutput } from "../wire/extend.ts";
import { listTexts, readOutputLimit, readThinkingBudget, takeSnapshot } from "../wire/read.ts";
import { countRoom, isCostlier, MIN_OUTPUT_TOKENS, type Sizes } from "./cost.ts";
import { checkCoverage } from "./coverage.ts";
import { seemsCut } from "./cuts.ts";
import { countFailures, countTokensAtStake, findStandingObjection, hasExpired, hasSummarized } from "./evidence.ts";
import { listHeadings, MIN_HEADINGS } from "./reply.ts";
import { listCalls, type Place, renderMessages, writeInstruction, writeLeadIn, writeTail } from "./tail.ts";
import type { PiRequest, Task } from "./task.ts";

/** If the reply is no summary, pi's request comes on top. So an untried model may be sent only this share of that anew. */
const MAX_GAMBLE = 0.05;

export interface Situation {
  /** The last request, if the branch still ends with it, and it has been neither edited nor displaced since. */
  last?: Answered;
  branch: SessionEntry[];
  /** Those of all branches. */
  entries: SessionEntry[];
  /** False in a pause. */
  isAwaited: boolean;
  trustsCache: boolean;
  retention: Retention;
  now: number;
}

export interface Question {
  kind: "question";
  last: Answered;
  piRequest: PiRequest;
  sizes: Sizes;
  /** What it sends besides the last request and its reply. */
  missing: Message[];
  /** pi-ai builds a payload of these, and `extend` makes that the whole request. */
  messages: Message[];
  extend(built: unknown): unknown;
}

export interface Aside {
  kind: "aside";
  reason: AsideReason;
}

function stepAside(reason: AsideReason): Aside {
  return { kind: "aside", reason };
}

export function planQuestion(task: Task, piRequest: PiRequest, situation: Situation): Question | Aside {
  const { last, branch, entries } = situation;
  const model = modelKey(task.model);
  const wire = wireOf(task.model.api);
  if (!wire) return stepAside("no-adapter");
  if (!last || modelKey(last.model) !== model) return stepAside("no-request");
  if (listHeadings(piRequest.instruction).length < MIN_HEADINGS) return stepAside("no-format");
  const objection = findStandingObjection(entries, model, situation.trustsCache);
  if (objection) return stepAside(objection);
  if (hasExpired(last, branch, situation.retention, situation.now)) return stepAside("expired");

  const snapshot = takeSnapshot(wire, last.payload);
  const coverage = checkCoverage(task, snapshot.items, last);
  if (coverage.kind === "pruned") return stepAside("pruned");
  const sentTexts = listTexts(wire, snapshot.items);
  const guess = guessTokens([snapshot.tools.map(({ definition }) => definition), snapshot.text, sentTexts]);
  const counted = countPromptTokens(last.reply.usage);
  // llama.cpp refuses a request that does not fit.
  const mayCut = last.response?.server !== LLAMA_CPP && counted > 0;
  if (mayCut && seemsCut(branch, counted / guess)) return stepAside("server-cuts");
  const sent = counted || guess;

  const atStake = countTokensAtStake(last, branch);
  // A model may take an instruction in a tool result for an attack, and ignore it.
  const fitsResult = listCalls(last.reply).length > 0 && countFailures(entries, model) === 0;
  const place: Place = atStake > 0 && fitsResult ? "tool-result" : "user-message";
  const tail = writeTail(last, writeInstruction(task, piRequest.instruction, coverage.missing, sentTexts), place);
  const reread = place === "user-message" ? Math.min(atStake, sent) : 0;
  const sizes: Sizes = { sent, reread, tail: countTokens(tail), alone: piRequest.tokens };

  // Another thinking budget would lose the cache, so the summary needs room beyond it.
  const needed = Math.min(readThinkingBudget(wire, last.payload) + MIN_OUTPUT_TOKENS, task.model.maxTokens);
  const room = countRoom(task.model, sizes);
  if (room < needed) return stepAside("no-room");
  const stake = reread + guessTokens(renderMessages(coverage.missing));
  const isGamble = situation.isAwaited && stake > sizes.alone * MAX_GAMBLE && !hasSummarized(entries, model);
  if (isGamble || isCostlier(task.model, sizes)) return stepAside("costlier");

  const limit = Math.min(room, Math.max(needed, readOutputLimit(wire, last.payload) ?? 0));
  const extend = (built: unknown): unknown => limitOutput(wire, appendConversation(wire, last.payload, built), limit);
  const messages = [...writeLeadIn(last), ...tail];
  return { kind: "question", last, piRequest, sizes, missing: coverage.missing, messages, extend };
}
