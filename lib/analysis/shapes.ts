// This file gives each miss its shape, which is the place where the cache ended. Only token counts are needed for that.

import { countPromptTokens, guessTokens, hasReasoning } from "../session/messages.ts";
import { countMissedTokens } from "./misses.ts";
import type { Step } from "./timeline.ts";
import type { Shape } from "./types.ts";

/** Caches work in small blocks, and a template may end a request differently from how it goes on. */
const MARGIN_TOKENS = 128;
/** vLLM and oMLX cache blocks of up to this size on hybrid models. */
const MAX_BLOCK_TOKENS = 2_048;
/** Fewer cached counts than this may have a large common divisor by chance. */
const MIN_COUNTS_FOR_BLOCK = 3;
/** llama.cpp rewinds a hybrid or sliding-window model to a checkpoint, which may be this far before a request's end. */
const CHECKPOINT_TOKENS = 516;
/** The tools and the system prompt come to more tokens than pi's rule of thumb says, since a template wraps them. */
const HEAD_MARGIN = 1.5;
/** A balancer would need more replicas than this for a cache to end further back. */
const MAX_REQUESTS_BACK = 16;

/** `steps` are the requests to one model, in order of time. Those that hit the cache get no shape. */
export function findShapes(steps: readonly Step[]): Map<Step, Shape> {
  const blockTokens = findBlockSize(steps.map(countCached));
  const shapes = new Map<Step, Shape>();
  for (const [index, step] of steps.entries()) {
    if (countMissed(step) === 0) continue;
    const neighbours = [steps[index - 1], steps[index + 1]].filter(isMissWithoutBreak);
    shapes.set(step, findShape(step, neighbours, blockTokens));
  }
  return shapes;
}

/** One count may fit several shapes. The misses just before and after it, its `neighbours`, then decide. */
function findShape(step: Step, neighbours: readonly Step[], blockTokens: number): Shape {
  const cached = countCached(step);
  const margin = Math.max(MARGIN_TOKENS, blockTokens);
  if (countMissed(step) < blockTokens) return "whole-block";
  if (cached <= MARGIN_TOKENS) return "nothing";

  const repeatsPlace = neighbours.some((other) => countCached(other) === cached);
  if (repeatsPlace) return endsInHead(step) ? "head" : "same-place";

  // A template rewrites only at a new prompt, so a miss of this shape in mid-run rules the template out.
  const isAtEarlierRequest = endsAtEarlierRequest(step, margin);
  const trailsInMidRun = (other: Step): boolean =>
    !other.lastRun && !endsInHead(other) && endsAtEarlierRequest(other, margin);
  if (isAtEarlierRequest && neighbours.some(trailsInMidRun)) return "earlier-request";

  if (endsAtLastRun(step, margin)) return "last-run";
  if (endsInHead(step)) return "head";
  return isAtEarlierRequest ? "earlier-request" : "partway";
}

function endsInHead(step: Step): boolean {
  return countCached(step) <= guessTokens(step.head) * HEAD_MARGIN;
}

/** A template that drops reasoning leaves the last run as it was up to the first reply that has any. */
function endsAtLastRun(step: Step, margin: number): boolean {
  const run = step.lastRun ?? [];
  const starts = [run[0], run.find(hasReasoning)].filter((reply) => reply !== undefined);
  return starts.some(({ usage }) => {
    const shortfall = countPromptTokens(usage) - countCached(step);
    return shortfall >= -MARGIN_TOKENS && shortfall <= CHECKPOINT_TOKENS + margin;
  });
}

/** A server may hold an earlier request with its reply, or without. */
function endsAtEarlierRequest(step: Step, margin: number): boolean {
  const cached = countCached(step);
  return listEarlierRequests(step).some(({ reply: { usage } }) => {
    const promptTokens = countPromptTokens(usage);
    const isAtPrompt = Math.abs(promptTokens - cached) <= margin;
    const isAtReply = Math.abs(promptTokens + usage.output - cached) <= margin;
    return isAtPrompt || isAtReply;
  });
}

/** Lists the requests that this one extends, the latest first. A compaction ends the list. */
function listEarlierRequests(step: Step): Step[] {
  const earlier: Step[] = [];
  let current = step;
  while (current.parent && !current.compacted && earlier.length < MAX_REQUESTS_BACK) {
    current = current.parent;
    earlier.push(current);
  }
  return earlier;
}

/** Returns the size of the blocks in which the server caches, as far as its counts show one. */
function findBlockSize(cachedCounts: readonly number[]): number {
  const counts = new Set(cachedCounts.filter((count) => count > 0 && Number.isSafeInteger(count)));
  if (counts.size === 0) return 1;
  const divisor = [...counts].reduce(findCommonDivisor);
  if (divisor % MAX_BLOCK_TOKENS === 0) return MAX_BLOCK_TOKENS;
  return counts.size >= MIN_COUNTS_FOR_BLOCK && divisor < MAX_BLOCK_TOKENS ? divisor : 1;
}

function findCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : findCommonDivisor(b, a % b);
}

function isMissWithoutBreak(step: Step | undefined): step is Step {
  return step !== undefined && !step.recorded && countMissed(step) > 0;
}

function countCached({ reply }: Step): number {
  return reply.usage.cacheRead;
}

function countMissed({ baseline, reply }: Step): number {
  return countMissedTokens(baseline, reply.usage);
}
