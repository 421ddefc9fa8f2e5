// What a cache has shown of its lifetime, by being there or not after a pause.

/** A miss after a shorter pause says nothing of time. */
const MIN_PAUSE_MS = 60_000;
/** A cache that was gone after a pause had ended some time before. */
const DOUBTFUL_SHARE = 0.8;
/** One miss may be chance, so it no longer counts once the cache has outlasted this many such pauses since. */
const HITS_TO_OUTWEIGH = 3;
const RECENT_PAUSES = 50;

/** The time before a request that extended the last, and whether the cache still had that. */
export interface Pause {
  ms: number;
  wasMissed: boolean;
}

/** For how long the cache can be trusted, given its pauses in order and the lifetime that was expected of it. */
export function measureLifetime(pauses: readonly Pause[], expectedMs: number): number {
  const long = pauses.filter(({ ms }) => ms >= MIN_PAUSE_MS).slice(-RECENT_PAUSES);
  const outlasted = long.filter(({ wasMissed }) => !wasMissed).map(({ ms }) => ms);
  const losses = long.filter((pause, index) => pause.wasMissed && !isOutweighed(pause, long.slice(index)));
  // A loss after the expected end takes back only what the cache has shown beyond that end.
  const limits = losses.map(({ ms }) => Math.max(ms * DOUBTFUL_SHARE, ms > expectedMs ? expectedMs : 0));
  const longestMs = Math.max(expectedMs, ...outlasted);
  return Math.min(longestMs, ...limits);
}

function isOutweighed(loss: Pause, later: readonly Pause[]): boolean {
  const hits = later.filter(({ ms, wasMissed }) => !wasMissed && ms >= loss.ms * DOUBTFUL_SHARE);
  return hits.length >= HITS_TO_OUTWEIGH;
}
