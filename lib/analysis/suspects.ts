// This file lists what may have caused a miss that nothing explains. It leaves out whatever the evidence rules out.

import { LLAMA_CPP } from "../cache/lifetime.ts";
import { hasReasoning } from "../session/messages.ts";
import { type Evidence, wasCompared } from "./evidence.ts";
import type { Shape, Suspect } from "./types.ts";

/** These tools of pi's only work on files, and so cannot have called a model. */
const FILE_TOOLS = ["read", "edit", "write", "grep", "find", "ls"];

/** What can end a cache at each place, the likeliest first. */
const SUSPECTS_BY_SHAPE: Record<Shape, Suspect[]> = {
  "nothing": ["change", "subagent", "no-rewind", "other-client", "restart", "routing", "eviction"],
  "head": ["change", "subagent", "other-client", "routing", "eviction"],
  "last-run": ["template", "change", "routing"],
  "same-place": ["cache-limit", "change"],
  "earlier-request": ["routing", "other-slot", "change"],
  "partway": ["change", "eviction", "other-slot"],
  "whole-block": [],
};

const IS_POSSIBLE: Record<Suspect, (evidence: Evidence) => boolean> = {
  "change": ({ step }) => !wasCompared(step),
  "subagent": (evidence) => mayBeSmallServer(evidence) && mayHaveCalledModel(evidence),
  "no-rewind": ({ step, ownServer }) => ownServer && step.lastRun?.some(hasReasoning) === true,
  "other-client": mayBeSmallServer,
  "restart": ({ ownServer }) => ownServer,
  "routing": ({ server }) => server !== LLAMA_CPP,
  "other-slot": ({ server }) => server === LLAMA_CPP,
  "eviction": ({ ownServer, shape }) => !ownServer || shape === "partway",
  "template": () => true,
  "cache-limit": () => true,
};

export function listSuspects(evidence: Evidence): Suspect[] {
  const suspects = evidence.shape ? SUSPECTS_BY_SHAPE[evidence.shape] : [];
  return suspects.filter((suspect) => IS_POSSIBLE[suspect](evidence));
}

/** One more conversation does not push another out of a paid provider's cache. */
function mayBeSmallServer({ ownServer, isPriced }: Evidence): boolean {
  return ownServer || !isPriced;
}

function mayHaveCalledModel({ step: { lastRun, slowest } }: Evidence): boolean {
  return !lastRun && slowest !== undefined && !FILE_TOOLS.includes(slowest.tool);
}
