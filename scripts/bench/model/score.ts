// Counts, and what they allow one to say.

import { sum } from "../../../lib/numbers.ts";

/** Ours may pass this much smaller a share of the cases than pi alone. */
const MAX_GAP = 0.1;
const SIGNIFICANCE = 0.05;

/** Whether one case passed with pi alone, with system-pin, and when the model was told nothing. */
export interface Outcome {
  alone: boolean;
  ours: boolean;
  untold: boolean;
}

export function formatScore(passes: readonly boolean[]): string {
  return `${passes.filter(Boolean).length}/${passes.length}`;
}

function isBehind(outcomes: readonly Outcome[]): boolean {
  const { lost, won } = countDifferences(outcomes);
  return (lost - won) / outcomes.length > MAX_GAP;
}

/** A verdict on system-pin. So few cases can show that it is worse, but never that it is as good. */
export function compare(outcomes: readonly Outcome[]): string {
  if (isBehind(outcomes)) {
    const { lost, won } = countDifferences(outcomes);
    return findChance(lost, won) < SIGNIFICANCE ? "worse" : "behind, perhaps by chance";
  }
  const tellingHelps = outcomes.some(({ alone, ours, untold }) => (alone || ours) && !untold);
  return tellingHelps ? "no loss seen" : "shows nothing";
}

function countDifferences(outcomes: readonly Outcome[]): { lost: number; won: number } {
  return {
    lost: outcomes.filter(({ alone, ours }) => alone && !ours).length,
    won: outcomes.filter(({ alone, ours }) => ours && !alone).length,
  };
}

/** The one-sided sign test: the chance of winning so few of the cases that differ, if each were a coin toss. */
function findChance(lost: number, won: number): number {
  const tosses = lost + won;
  const ways = [1];
  for (let wins = 1; wins <= won; wins++) ways.push(ways[wins - 1] * (tosses - wins + 1) / wins);
  return sum(ways, (count) => count) / 2 ** tosses;
}
