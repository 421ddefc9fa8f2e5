import process from "node:process";
import { printable, shorten } from "../text.ts";

const DEFAULT_WIDTH = 80;
const CLEAR_LINE = "\r\x1b[K";

export function readWidth(): number {
  return process.stdout.columns || DEFAULT_WIDTH;
}

/** Each text replaces the last, and an empty one clears the line. Only a terminal shows them. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY) return;
  // A text that wrapped could not be cleared again.
  const room = (process.stderr.columns || DEFAULT_WIDTH) - 1;
  process.stderr.write(CLEAR_LINE + shorten(printable(text), room));
}

export function printJson(data: unknown): void {
  // JSON itself escapes only some of the characters that act on a terminal.
  console.log(printable(JSON.stringify(data)));
}

export function printProblem(text: string): void {
  console.error(`system-pin: ${printable(text)}`);
}
