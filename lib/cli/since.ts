// This file reads the value of `--since`.

const HOUR_MS = 3_600_000;
const UNIT_MS: Record<string, number> = { h: HOUR_MS, d: 24 * HOUR_MS, w: 7 * 24 * HOUR_MS };

export const SINCE_FORMS = "--since takes a date such as 2026-01-31, or a span such as 12h, 7d or 4w";

/** The result is in milliseconds since 1970. A date begins at the user's midnight, and a span counts back from `now`. */
export function parseSince(text: string, now: number): number {
  const span = /^(\d+)([hdw])$/.exec(text);
  if (span) {
    const [, count, unit] = span;
    return now - Number(count) * UNIT_MS[unit];
  }
  const midnight = Date.parse(`${text}T00:00`);
  // JavaScript takes February 30 for a day in March, so the date must come out as it went in.
  if (Number.isFinite(midnight) && formatDate(midnight) === text) return midnight;
  throw new Error(`${SINCE_FORMS}, got "${text}".`);
}

export function formatDate(timestamp: number): string {
  // Swedish dates have the form 2026-01-31. Unlike `toISOString`, they are in the user's time zone.
  return new Date(timestamp).toLocaleDateString("sv");
}
