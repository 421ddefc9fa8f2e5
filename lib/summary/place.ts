// Where the instruction goes, and what the server will then read again.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { classifyPrompt, countTokensSince, findLastRun, findOutcome, type Shape } from "../cache/resumption.ts";
import { wasPrefilled } from "../session/entries.ts";
import { hasReasoning } from "../session/messages.ts";
import type { Place } from "./tail.ts";

/** What is known of how the server resumes. */
export type Knowledge =
  /** llama.cpp says what it has cached before it reads. It may also have said whether its template `rewrites` a run. */
  | { kind: "asked"; rewrites?: boolean }
  /** The server reports nothing, and the user has said that it has a cache. */
  | { kind: "trusted" }
  | { kind: "observed"; model: string; lifetimeMs: number };

export type Placement =
  | { kind: "placed"; place: Place; rereadTokens: number }
  /** The server has not been seen to resume such a request, or has been seen to read it from the start. */
  | { kind: "unshown" | "restarts" };

/**
 * A model may take an instruction in a tool result for an attack, and ignore it. So that place is second choice, even
 * where it `fitsResult`.
 */
export function choosePlace(branch: readonly SessionEntry[], knowledge: Knowledge, fitsResult: boolean): Placement {
  const asMessage = placeInMessage(branch, knowledge);
  const isFree = asMessage.kind === "placed" && asMessage.rereadTokens === 0;
  if (isFree || !fitsResult) return asMessage;
  return findDoubt("tool-result", branch, knowledge) ?? { kind: "placed", place: "tool-result", rereadTokens: 0 };
}

function placeInMessage(branch: readonly SessionEntry[], knowledge: Knowledge): Placement {
  const run = findLastRun(branch);
  const shape = classifyPrompt(run);
  const placed = (rereadTokens: number): Placement => ({ kind: "placed", place: "user-message", rereadTokens });
  const doubt = findDoubt(shape, branch, knowledge);
  if (doubt) return doubt;
  if (wasPrefilled(branch)) return placed(0);
  if (knowledge.kind === "observed" && findOutcome(shape, branch, knowledge) === "resumes") return placed(0);
  if (knowledge.kind === "asked" && knowledge.rewrites !== undefined) {
    return placed(knowledge.rewrites ? countTokensSince(run[0], run) : 0);
  }
  // Most templates drop the run's reasoning at a user message.
  return placed(countTokensSince(run.find(hasReasoning), run));
}

function findDoubt(shape: Shape, branch: readonly SessionEntry[], knowledge: Knowledge): Placement | undefined {
  if (knowledge.kind !== "observed") return undefined;
  const outcome = findOutcome(shape, branch, knowledge);
  if (outcome === undefined) return { kind: "unshown" };
  return outcome === "restarts" ? { kind: "restarts" } : undefined;
}
