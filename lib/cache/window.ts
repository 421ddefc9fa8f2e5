// Ollama drops the oldest messages that do not fit its window, and says nothing. So a request must be sized beforehand.

/** English and code have about this many tokens for each byte of JSON. */
export const USUAL_DENSITY = 0.25;
/** What a request has gained may be much denser than the rest, as numbers and hashes are. */
const NEW_TEXT_DENSITY = 0.5;
/** In a window that pi does not know of, nothing else keeps the conversation from growing past it. */
const SAFE_SHARE = 0.75;

export interface Measured {
  /** The size of the last request. */
  bytes: number;
  /** The most tokens for each byte that the server has counted in any request. */
  density: number;
}

/** A generous guess at the tokens of a request, before any truncation. */
export function boundTokens(bytes: number, last: Measured = { bytes: 0, density: USUAL_DENSITY }): number {
  const known = Math.min(bytes, last.bytes);
  return known * last.density + (bytes - known) * Math.max(last.density, NEW_TEXT_DENSITY);
}

export function mayExceed(tokens: number, serverWindow: number, piWindow: number): boolean {
  return tokens > (serverWindow < piWindow ? serverWindow * SAFE_SHARE : serverWindow);
}
