// Counts, their intervals, and what they allow one to say.

/** For 95%. */
const Z = 1.96;
/** Ours may be this far below pi's own way. */
const MAX_GAP = 0.1;

export interface Score {
  passed: number;
  total: number;
}

export function toScore(outcomes: readonly boolean[]): Score {
  return { passed: outcomes.filter(Boolean).length, total: outcomes.length };
}

/** Wilson's interval for the share that passes. */
export function findInterval({ passed, total }: Score): [low: number, high: number] {
  const centre = (passed + Z ** 2 / 2) / (total + Z ** 2);
  const half = Z * Math.sqrt(passed * (total - passed) / total + Z ** 2 / 4) / (total + Z ** 2);
  return [Math.max(0, centre - half), Math.min(1, centre + half)];
}

export function formatScore(score: Score): string {
  const [low, high] = findInterval(score).map((share) => Math.round(100 * share));
  return `${score.passed}/${score.total} (${low}-${high}%)`;
}

/** `floor` is what a model scores that has not been told. Unless pi's way clearly beats that, nothing can be said. */
export function judgeScores(pi: Score, ours: Score, floor: Score): "shows nothing" | "met" | "missed" {
  if (findInterval(pi)[0] <= findInterval(floor)[1]) return "shows nothing";
  return (pi.passed - ours.passed) / pi.total <= MAX_GAP ? "met" : "missed";
}
