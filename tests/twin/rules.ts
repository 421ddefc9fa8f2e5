// These rules say that the user is never worse off than with pi alone. They hold after every step of every history.

import { isDeepStrictEqual } from "node:util";
import { findMisplaced } from "../support/moves.ts";
import { World } from "./world.ts";

/**
 * The one allowance is a share of what pi alone takes, which covers the tags of notes. For each summary that the
 * package asks for, it adds the instruction and what is taken from the cache. No more is lost if the model fails at it.
 */
const ALLOWANCE = { share: 0.03, tokensPerSummary: 1_000 };

const listLacking = (some, among) => some.filter((one) => !among.includes(one));
const differ = (ours, alone, ...keys) =>
  keys.filter((key) => !isDeepStrictEqual(ours[key], alone[key])).map((key) => ({
    key,
    ours: ours[key],
    alone: alone[key],
  }));

function listMisplaced(ours, alone) {
  if (ours.turns.length !== alone.turns.length) return [`${ours.turns.length} turns against ${alone.turns.length}`];
  return ours.turns.flatMap((turn, index) => findMisplaced(turn, alone.turns[index]) ?? []);
}

function listOtherInputs(ours, alone) {
  const at = [...ours.inputs, ""].findIndex((input, index) => input !== (alone.inputs[index] ?? ""));
  if (at < 0) return [];
  const [a = "", b = ""] = [ours.inputs[at], alone.inputs[at]];
  const from = Math.max(0, [...a].findIndex((character, index) => character !== b[index]) - 100);
  return [{ ours: a.slice(from, from + 300), alone: b.slice(from, from + 300) }];
}

/** Both measures are in uncached tokens. */
const exceeds = (measure) => (ours, alone) => {
  const { share, tokensPerSummary } = ALLOWANCE;
  const limit = alone[measure] * (1 + share) + ours.asked * tokensPerSummary +
    (measure === "paid" ? ours.paidToAsk : 0);
  return ours[measure] > limit ? [{ ours: ours[measure], alone: alone[measure], heads: ours.heads }] : [];
};

/** Each gives what is wrong. Rule 5, that every prompt ends, is checked by a timeout. */
const RULES = {
  "1: does more than move lines": listMisplaced,
  "1: gives a handler something else": listOtherInputs,
  "1: is refused": (ours, alone) => listLacking(ours.refusals, alone.refusals),
  "2: sends on the side what pi alone has not sent": (ours, alone) => listLacking(ours.sentOnTheSide, alone.sent),
  "2: saves text": (ours) => ours.saved,
  "3: loses history": (ours, alone) => listLacking(alone.facts, ours.facts),
  "4: runs other tools, or answers other prompts": (ours, alone) => differ(ours, alone, "ran", "answers"),
  "4: overrules a neighbour": (ours, alone) => differ(ours, alone, "theirSummaries", "labels", "unsigned"),
  "4: overrules a veto": (ours) => ours.vetoed,
  "5: fails": (ours) => ours.failures,
  "6: has the user wait longer": exceeds("waited"),
  "6: has the user pay more": exceeds("paid"),
  "6: gets in another client's way": (ours) => ours.intrusions,
};

/** Plays a history with the package and without. Returns the first fault, if any, and how ours ended. */
export async function judge(history) {
  const idleCompactions = Array.from({ length: history.steps.length + 2 }, () => Promise.withResolvers());
  const play = (withPackage) => new World(history, withPackage, idleCompactions).play();
  const [ours, alone] = await Promise.all([true, false].map(play));
  const end = ours.at(-1);
  for (const step of ours.keys()) {
    for (const [rule, check] of Object.entries(RULES)) {
      const evidence = check(ours[step], alone[step]);
      if (evidence.length > 0) return { fault: { rule, step, evidence }, end };
    }
  }
  return { end };
}
