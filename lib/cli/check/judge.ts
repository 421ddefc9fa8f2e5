// This file finds the requests that broke the cache, and what they cost with pi alone and with system-pin.

import { convertToLlm } from "@earendil-works/pi-coding-agent";
import { type Break, findBreak, readRequest, type Request } from "../../analysis/compare.ts";
import { dryRun } from "../../keep/dry_run.ts";
import { sum } from "../../numbers.ts";
import { renderDifference } from "../../report/text/difference.ts";
import { describeCause } from "../../report/text/wording.ts";
import type { Cause } from "../../session/cause.ts";
import { guessTokens } from "../../session/messages.ts";
import { WIRE } from "../../wire/scripted.ts";
import { adviseAuthor } from "./advice.ts";
import { MODEL } from "./model.ts";
import type { Trial, Turn } from "./trial.ts";

/** The sizes are estimates, so a smaller saving than this share may be none. */
const MIN_SAVED_SHARE = 0.1;

/** These estimates count the tokens that a provider would have had to read a second time. */
export interface Sizes {
  tokens: number;
  tokensWithSystemPin: number;
}

/** A group has all breaks of one kind. The first of them stands as the example. */
export interface BreakGroup extends Sizes {
  /** This is the number of the first request with such a break, from 1. */
  request: number;
  /** This many requests have such a break. */
  count: number;
  cause: Cause;
  description: string;
  /** These lines surround the first byte that differs, as in a unified diff. */
  difference: string[];
  /** This says what the extension's author can do instead. */
  advice: string;
  /** This is true if system-pin makes these breaks clearly cheaper. */
  softenedByKeep: boolean;
}

export interface Judgement extends Sizes {
  brokenRequests: number;
  /** The costliest group comes first. */
  breaks: BreakGroup[];
}

interface Comparison extends Sizes {
  request: number;
  startsRun: boolean;
  /** This is how the request broke the cache with pi alone, if it did. */
  found?: Break;
}

/** This throws if no prompt could be compared with an earlier one. */
export function judgeTrial(trial: Trial): Judgement {
  const comparisons = compareTurns(trial);
  const broken = comparisons.filter((one): one is Required<Comparison> => one.found !== undefined);
  if (broken.length === 0 && !comparisons.some(({ startsRun }) => startsRun)) {
    throw new Error("fewer than two prompts reached the scripted model in one conversation");
  }
  const byKind = Map.groupBy(broken, ({ found }) => found.cause.kind);
  const breaks = [...byKind.values()].map(toGroup).sort((a, b) => b.tokens - a.tokens);
  return { brokenRequests: broken.length, ...sumSizes(comparisons), breaks };
}

export function isSoftened({ tokens, tokensWithSystemPin }: Sizes): boolean {
  return tokensWithSystemPin < tokens * (1 - MIN_SAVED_SHARE);
}

function compareTurns({ turns, saved }: Trial): Comparison[] {
  const arranged = arrangeTurns(turns);
  const alone = turns.map(({ payload }) => readRequest(WIRE, payload, payload));
  const withSystemPin = turns.map(({ payload }, index) => readRequest(WIRE, payload, arranged[index]));
  const listSaved = () => convertToLlm(saved);

  const comparisons: Comparison[] = [];
  for (const [index, turn] of turns.entries()) {
    const previous = turns[index - 1];
    if (previous?.epoch !== turn.epoch) continue;
    const clues = { forced: turn.forced || previous.forced, wasAnswered: true, customs: saved, listSaved };
    const compare = (requests: readonly Request[]): { found?: Break; tokens: number } => {
      const earlier = requests[index - 1];
      const later = requests[index];
      const found = findBreak(earlier, later, clues);
      return { found, tokens: found ? countReadAgain(found, earlier, later) : 0 };
    };
    const tokensWithSystemPin = compare(withSystemPin).tokens;
    comparisons.push({ request: index + 1, startsRun: turn.startsRun, ...compare(alone), tokensWithSystemPin });
  }
  return comparisons;
}

/** The result has the payloads that keep would have sent. keep starts afresh in each session that a command has opened. */
function arrangeTurns(turns: readonly Turn[]): unknown[] {
  const arranged = new Map<Turn, unknown>();
  for (const session of Map.groupBy(turns, ({ sessionId }) => sessionId).values()) {
    const payloads = dryRun(session, MODEL);
    session.forEach((turn, index) => arranged.set(turn, payloads[index]));
  }
  return turns.map((turn) => arranged.get(turn));
}

/** As in pi's own count, a request that has become shorter cannot have read all of the earlier one again. */
function countReadAgain(found: Break, earlier: Request, later: Request): number {
  const sizeOf = ({ sent }: Request): number => guessTokens([sent.tools, sent.text, sent.items]);
  const dropped = Math.max(0, sizeOf(earlier) - sizeOf(later));
  return Math.max(0, Math.round(found.tokens - dropped));
}

function sumSizes(all: readonly Sizes[]): Sizes {
  return {
    tokens: sum(all, ({ tokens }) => tokens),
    tokensWithSystemPin: sum(all, ({ tokensWithSystemPin }) => tokensWithSystemPin),
  };
}

function toGroup(comparisons: readonly Required<Comparison>[]): BreakGroup {
  const [{ request, found }] = comparisons;
  const sizes = sumSizes(comparisons);
  return {
    request,
    count: comparisons.length,
    ...sizes,
    cause: found.cause,
    description: describeCause(found.cause),
    difference: found.texts ? renderDifference(...found.texts) : [],
    advice: adviseAuthor(found.cause),
    softenedByKeep: isSoftened(sizes),
  };
}
