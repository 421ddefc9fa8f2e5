// "The user is never worse off than with pi alone", as rules that hold after every step of a history.

import { isDeepStrictEqual } from "node:util";
import { World } from "./world.ts";

/** The package's own words: a share of all that is read, and a sum for each step and each summary that it asks for. */
const ALLOWANCE = { share: 0.05, tokensPerStep: 150, tokensPerSummary: 700 };

const listLacking = (some, among) => some.filter((one) => !among.includes(one));
const differ = (ours, alone, ...keys) =>
  keys.filter((key) => !isDeepStrictEqual(ours[key], alone[key])).map((key) => ({
    key,
    ours: ours[key],
    alone: alone[key],
  }));

/** Each gives what is wrong. That every prompt ends is checked by a timeout. */
const RULES = {
  "sends what pi alone does not": (ours, alone) => listLacking(ours.secrets, alone.secrets),
  "loses history": (ours, alone) => listLacking(alone.facts, ours.facts),
  "runs other tools, or answers other prompts": (ours, alone) => differ(ours, alone, "ran", "answers"),
  "overrules a neighbour": (ours, alone) => differ(ours, alone, "theirSummaries", "labels", "unsigned"),
  "overrules a veto": (ours) => ours.vetoed,
  "is refused": (ours, alone) => listLacking(ours.refusals, alone.refusals),
  "fails": (ours) => ours.failures,
  "has the user wait longer": (ours, alone, steps) => {
    // A server that cuts reads everything again each time, and a few tokens decide at which request.
    if (ours.wasCut || alone.wasCut) return [];
    const { share, tokensPerStep, tokensPerSummary } = ALLOWANCE;
    const limit = alone.tokens * (1 + share) + steps * tokensPerStep + ours.asked * tokensPerSummary;
    const tokens = ours.tokens - ours.agreed;
    return tokens > limit ? [{ ours: tokens, alone: alone.tokens, heads: ours.heads }] : [];
  },
};

/** A refresh is a re-read that the user asks for, and after failed runs it is the price of not holding their cause. */
function countAgreed(outcomes) {
  let agreed = 0;
  let isDue = false;
  for (const [index, outcome] of outcomes.entries()) {
    const before = outcomes[index - 1] ?? { heads: [], tokens: 0 };
    const started = outcome.heads.slice(before.heads.length);
    isDue ||= started.includes("refresh") || started.includes("rejected");
    if (isDue) agreed += outcome.tokens - before.tokens;
    // If the step's requests have all failed, a later one pays.
    isDue &&= outcome.tokens === before.tokens;
    outcome.agreed = agreed;
  }
}

/**
 * After this the twins have different conversations, so only the first rule is checked once more. Either a gate has
 * stopped a note for a secret that another extension takes only out of the prompt, or a summary from a pause has kept
 * more than pi would, which left something for a further compaction.
 */
function haveParted(ours, alone) {
  return ours.gateSawNote || ours.ahead > 0 && ours.compactions > alone.compactions;
}

/** Plays a history with the package and without. Returns the first fault, if any, and how ours ended. */
export async function judge(history) {
  const [ours, alone] = await Promise.all([true, false].map((withPackage) => new World(history, withPackage).play()));
  countAgreed(ours);
  const end = ours.at(-1);
  for (const step of ours.keys()) {
    const parted = haveParted(ours[step], alone[step]);
    for (const [rule, check] of Object.entries(RULES).slice(0, parted ? 1 : undefined)) {
      const evidence = check(ours[step], alone[step], step + 1);
      if (evidence.length > 0) return { fault: { rule, step, evidence }, end };
    }
    if (parted) break;
  }
  return { end };
}
