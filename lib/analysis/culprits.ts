// This file finds the extension behind a break. It is given what two requests held after each extension's turn, and
// blames an extension only for a difference that was not in its input. One that edits every request alike is innocent.

import { sameJson } from "../json.ts";
import type { Cause } from "../session/cause.ts";
import { type Facet, traitsOf } from "./traits.ts";

/** A reading is what a request holds at one point on its way. It lacks a facet that its event does not show. */
export interface Reading {
  /** The system prompt is split into lines. */
  prompt?: string[];
  toolNames?: string[];
  /** This and the following hold one checksum for each tool, setting or message. */
  tools?: string[];
  settings?: string[];
  messages?: string[];
}

/** A pass is one event's way through the extensions, which are in load order. */
export interface Pass {
  start: Reading;
  turns: { extension: string; reading: Reading }[];
}

/** These are pi's events, in the order in which they build a request. */
type Stage = "before_agent_start" | "context" | "context_with_system" | "before_provider_request";

/** A trace is one request's way. It lacks a stage that came before the probes began, or could not be read. */
export type Trace = Partial<Record<Stage, Pass>>;

/** These stages show each facet. The first starts from what pi itself has. */
const STAGES_BY_FACET: Record<Facet, Stage[]> = {
  prompt: ["before_agent_start", "context_with_system", "before_provider_request"],
  toolNames: ["context_with_system", "before_provider_request"],
  tools: ["context_with_system", "before_provider_request"],
  settings: ["before_provider_request"],
  messages: ["context", "context_with_system", "before_provider_request"],
};

export type Verdict =
  | { kind: "named"; extensions: string[] }
  /** pi itself made the change, or no handler did. */
  | { kind: "nobody" }
  /** One of the two requests was built before the probes began. */
  | { kind: "not-traced" };

/** A pair is one facet of the earlier and the later request, at the same point on their way. */
type Pair = [earlier: string[], later: string[]];

export function mayHaveCulprit(cause: Cause): boolean {
  return traitsOf(cause).facet !== undefined;
}

export function findCulprits(cause: Cause, earlier: Trace, later: Trace): Verdict {
  const { facet } = traitsOf(cause);
  if (!facet) return { kind: "nobody" };
  const [first] = STAGES_BY_FACET[facet];

  let suspects: string[] = [];
  let isTraced = true;
  let lostBefore = 0;
  for (const stage of STAGES_BY_FACET[facet]) {
    const before = earlier[stage];
    const after = later[stage];
    if (!before || !after) {
      isTraced = false;
      continue;
    }
    const startsBroken = isBroken(facet, toPair(facet, before.start, after.start));
    if (stage === first && startsBroken) return { kind: "nobody" };
    // A change that does not reach the payload, such as one to a field that no provider gets, has broken nothing.
    if (stage === "before_provider_request" && !startsBroken) suspects = [];
    // pi may itself break the messages earlier than any handler did, as when it takes images out. A message becomes
    // at most two items of a payload.
    if (facet === "messages" && countLost(toPair(facet, before.start, after.start)) > 2 * lostBefore) suspects = [];
    suspects.push(...blameInPass(facet, before, after));
    lostBefore = countLost(toPair(facet, readEnd(before), readEnd(after)));
  }

  // A break in the messages is given by its first place, and the last suspect is the one who moved it there.
  const culprits = facet === "messages" ? suspects.slice(-1) : suspects;
  if (culprits.length > 0) return { kind: "named", extensions: [...new Set(culprits)] };
  return { kind: isTraced ? "nobody" : "not-traced" };
}

function blameInPass(facet: Facet, earlier: Pass, later: Pass): string[] {
  let suspects: string[] = [];
  let input = toPair(facet, earlier.start, later.start);
  for (const [index, { extension, reading }] of later.turns.entries()) {
    const output = toPair(facet, earlier.turns[index].reading, reading);
    // An extension may undo what those before it have done, as one does that replaces the whole prompt.
    if (!isBroken(facet, output)) suspects = [];
    else if (isWorse(facet, input, output)) suspects.push(extension);
    input = output;
  }
  return suspects;
}

function readEnd({ start, turns }: Pass): Reading {
  return turns.at(-1)?.reading ?? start;
}

function toPair(facet: Facet, earlier: Reading, later: Reading): Pair {
  return [earlier[facet] ?? [], later[facet] ?? []];
}

/** The messages may grow, and all else must stay as it is. */
function isBroken(facet: Facet, pair: Pair): boolean {
  return facet === "messages" ? countLost(pair) > 0 : !sameJson(...pair);
}

function isWorse(facet: Facet, input: Pair, output: Pair): boolean {
  if (!isBroken(facet, input)) return true;
  // An extension that always drops or adds the same message changes only one of these two counts.
  if (facet === "messages") return countKept(output) < countKept(input) && countLost(output) > countLost(input);
  // An extension that has rewritten a differing line, as a redactor does, may only have passed the difference on.
  const given = listDiffering(input);
  const returned = listDiffering(output);
  return given.size > 0 && returned.size > given.size && given.isSubsetOf(returned);
}

function countKept([earlier, later]: Pair): number {
  const index = earlier.findIndex((item, at) => item !== later[at]);
  return index < 0 ? earlier.length : index;
}

function countLost(pair: Pair): number {
  const [earlier] = pair;
  return earlier.length - countKept(pair);
}

function listDiffering([earlier, later]: Pair): Set<string> {
  return new Set(earlier).symmetricDifference(new Set(later));
}
