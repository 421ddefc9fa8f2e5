// What a server that cannot be asked has shown of resuming from its cache, by the shape of the request.
//
// Many chat templates drop all earlier reasoning at a new user message. A server then reads the last run again, or, if
// it can resume only from the end of an earlier request, the whole conversation.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isEntry } from "../session/entries.ts";
import { countPromptTokens, hasReasoning, isAnswered, isCompaction, isPrompt, modelOf } from "../session/messages.ts";
import { isChange } from "./evidence.ts";
import { COSTLY_TOKENS, isMiss } from "./miss.ts";

/** Caches work in blocks, and a template may end a request differently from how it goes on. */
const BOUNDARY_TOKENS = 256;

/** How a request follows the one before. A server that resumes one shape is taken to resume those before it. */
const SHAPES = ["tool-result", "prompt", "prompt-after-reasoning", "prompt-after-earlier-reasoning"] as const;

export type Shape = typeof SHAPES[number];

/** A server goes on at the end of the last request, rewinds to the start of the last run's reasoning, or restarts. */
export type Outcome = "resumes" | "rewinds" | "restarts";

/** The answers to one prompt. */
export type Run = AssistantMessage[];

interface Observation {
  shape: Shape;
  outcome: Outcome;
}

/** The shape of a request that puts a user message after this run. */
export function classifyPrompt(run: Run): Shape {
  if (run.slice(0, -1).some(hasReasoning)) return "prompt-after-earlier-reasoning";
  return run.some(hasReasoning) ? "prompt-after-reasoning" : "prompt";
}

/** It returns undefined if the branch has shown nothing of this shape. A miss after `lifetimeMs` says nothing of one. */
export function findOutcome(
  shape: Shape,
  branch: readonly SessionEntry[],
  { model, lifetimeMs }: { model: string; lifetimeMs: number },
): Outcome | undefined {
  const observations = listObservations(branch, model, lifetimeMs);
  const exact = observations.findLast((observation) => observation.shape === shape);
  if (exact) return exact.outcome;
  const harder = observations.findLast((observation) => SHAPES.indexOf(observation.shape) > SHAPES.indexOf(shape));
  return harder && harder.outcome !== "restarts" ? "resumes" : undefined;
}

/** The answers since the last prompt that has any, or since a compaction. */
export function findLastRun(branch: readonly SessionEntry[]): Run {
  const answered = branch.slice(0, branch.findLastIndex(isAnswered) + 1);
  const start = answered.findLastIndex((entry) => isPrompt(entry) || isCompaction(entry));
  return answered.slice(start + 1).filter(isAnswered).map(({ message }) => message);
}

/** The tokens by which the requests of a run have grown since one of its replies. */
export function countTokensSince(reply: AssistantMessage | undefined, run: Run): number {
  return reply ? Math.max(0, countPromptTokens(run.at(-1)!.usage) - countPromptTokens(reply.usage)) : 0;
}

function listObservations(branch: readonly SessionEntry[], model: string, lifetimeMs: number): Observation[] {
  const observations: Observation[] = [];
  let run: Run = [];
  let since: SessionEntry[] = [];
  for (const entry of branch) {
    if (!isAnswered(entry)) {
      since.push(entry);
      continue;
    }
    const reply = entry.message;
    const before = run.at(-1);
    const followsPrompt = since.some(isPrompt);
    // A prefill makes any server look as if it had resumed.
    const wasPrefilled = since.some((one) => isEntry(one, "system-pin.warm"));
    if (before && !wasPrefilled && modelOf(before) === model && modelOf(reply) === model) {
      const outcome = observe(followsPrompt ? run : [before], reply, lifetimeMs);
      const shape = followsPrompt ? classifyPrompt(run) : "tool-result";
      // A request that has changed may have had to be read again.
      if (outcome === "resumes" || outcome && !since.some(isChange)) observations.push({ shape, outcome });
    }
    if (followsPrompt || since.some(isCompaction)) run = [];
    run.push(reply);
    since = [];
  }
  return observations;
}

function observe(run: Run, next: AssistantMessage, lifetimeMs: number): Outcome | undefined {
  const last = run.at(-1)!;
  const end = countPromptTokens(last.usage);
  const start = end - countTokensSince(run.find(hasReasoning), run);
  const cached = next.usage.cacheRead;
  if (isMiss(start, cached)) {
    const saysNothing = end < COSTLY_TOKENS || next.timestamp - last.timestamp > lifetimeMs;
    return saysNothing ? undefined : "restarts";
  }
  const hasRewound = cached <= start + BOUNDARY_TOKENS && end - cached > BOUNDARY_TOKENS;
  return hasRewound ? "rewinds" : "resumes";
}
