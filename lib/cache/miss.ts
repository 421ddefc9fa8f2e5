// What counts as a miss. `expected` is what a request shared with the one before, and `cached` is what it found.

/** A smaller re-read takes a few seconds, and is not worth a word. */
export const COSTLY_TOKENS = 4_000;

/** pi's own count of misses ignores this many tokens, since caches work in blocks. */
export const NOISE_FLOOR_TOKENS = 1024;

/** The tokens that were read twice, by pi's rule. */
export function countMissed(expected: number, cached: number): number {
  const missed = expected - cached;
  return missed > NOISE_FLOOR_TOKENS ? missed : 0;
}

/** Whether the cache had lost the request, and not only its end. */
export function isMiss(expected: number, cached: number): boolean {
  return cached < expected / 2;
}

/** Providers do not cache a short prompt at all, so only a miss of a longer one says something about the cache. */
export function isCostlyMiss(expected: number, cached: number): boolean {
  return expected >= COSTLY_TOKENS && isMiss(expected, cached);
}
