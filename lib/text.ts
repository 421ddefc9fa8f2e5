const OPENING_CHARS = 80;

/** Spells out control and direction characters, so that a name cannot act on the terminal or start a line. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function describeError(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The last part of a path from any platform. */
export function fileName(path: string): string {
  return path.split(/[\\/]/).at(-1) ?? path;
}

export function plural(count: number, noun: string, nouns: string = `${noun}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : nouns}`;
}

export function formatTokens(tokens: number): string {
  return new Intl.NumberFormat("en", { notation: "compact" }).format(Math.round(tokens)).replace("K", "k");
}

export function describeTokens(tokens: number): string {
  return `${formatTokens(tokens)} ${Math.round(tokens) === 1 ? "token" : "tokens"}`;
}

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.round(minutes / 60)} h`;
}

/** Enough of a text to point at it. No character is cut in half. */
export function openingOf(text: string): string {
  return [...text.slice(0, 2 * OPENING_CHARS)].slice(0, OPENING_CHARS).join("");
}

/** At most `length` characters, with an ellipsis for what is cut. */
export function shorten(text: string, length: number): string {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/** Fills lines of at most `width` with `parts`. One that is too long by itself gets a line of its own. */
export function flow(parts: readonly string[], separator: string, width: number): string[] {
  const lines: string[] = [];
  for (const part of parts) {
    const joined = lines.length > 0 ? lines.at(-1) + separator + part : undefined;
    if (joined && joined.length <= width) lines[lines.length - 1] = joined;
    else lines.push(part);
  }
  return lines;
}

/** Formats an amount that was billed. */
export function formatDollars(dollars: number): string {
  return `$${dollars > 0 && dollars < 0.1 ? dollars.toPrecision(2) : dollars.toFixed(2)}`;
}

/** Formats an amount that is an estimate. */
export function formatPrice(dollars: number): string {
  return `~${formatDollars(dollars)}`;
}

export function wrap(text: string, width: number): string[] {
  return flow(text.split(" "), " ", width);
}
