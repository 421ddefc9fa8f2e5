// This file shows the bytes of a break, for `/system-pin diff` and for `system-pin check`.

import { printable, shorten } from "../../text.ts";

const LINES_AROUND = 2;
const WIDTH = 74;
/** This much of a long line is shown before the first character that differs. */
const LEAD_CHARS = 30;

/** Renders a few lines around the first difference, as a unified diff has them. */
export function renderDifference(before: string, after: string): string[] {
  const old = before.split("\n");
  const fresh = after.split("\n");
  const differing = old.findIndex((line, index) => line !== fresh[index]);
  const row = differing < 0 ? old.length : differing;
  let column = 0;
  while (column < (old[row]?.length ?? 0) && old[row][column] === fresh[row]?.[column]) column++;

  const render = (sign: string, lines: string[], skipped: number): string[] =>
    lines.map((line, index) => {
      const shown = index === 0 && skipped > 0 ? `…${line.slice(skipped).toWellFormed()}` : line;
      return `${sign} ${shorten(printable(shown.slice(0, 2 * WIDTH)), WIDTH)}`;
    });
  const renderSide = (sign: string, lines: string[], others: string[]): string[] => {
    const next = lines.slice(row, row + 1 + LINES_AROUND);
    const otherNext = others.slice(row, row + 2 + 2 * LINES_AROUND);
    const end = next.findIndex((line) => line !== "" && otherNext.includes(line));
    return render(sign, end < 0 ? next : next.slice(0, end), column - LEAD_CHARS);
  };
  const context = render(" ", old.slice(Math.max(0, row - LINES_AROUND), row), 0);
  return [...context, ...renderSide("-", old, fresh), ...renderSide("+", fresh, old)];
}
