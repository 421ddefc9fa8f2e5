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
