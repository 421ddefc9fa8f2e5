// This part of the report is the table by model.

import { formatTokens, printable } from "../../text.ts";
import type { ModelReport, Size } from "../models.ts";
import { formatDollars, formatPercent } from "./figures.ts";

const HEADINGS = ["Requests", "Cached", "Spent", "Re-reads", "Savable"];
const NO_FIGURE = "-";

/** The model's name comes last, so that a long one is neither cut nor moves the figures. */
export function renderModelTable(all: readonly ModelReport[]): string[] {
  const models = all.filter(({ requests, spent, readAgain }) => requests > 0 || spent > 0 || readAgain.tokens > 0);
  if (models.length === 0) return [];
  const rows = [HEADINGS, ...models.map(listFigures)];
  const names = ["Model", ...models.map(({ model }) => printable(model) || "(not recorded)")];
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const lines = rows.map((row, index) => {
    const cells = row.map((cell, column) => cell.padStart(widths[column]));
    return `  ${cells.join("  ")}  ${names[index]}`;
  });
  const hasUnpriced = models.some(({ spent }) => spent === 0);
  return [hasUnpriced ? "By model (in tokens where it has no prices)" : "By model", ...lines];
}

function listFigures({ requests, promptTokens, cachedTokens, spent, readAgain, savable }: ModelReport): string[] {
  return [
    requests.toLocaleString("en"),
    promptTokens > 0 ? formatPercent(cachedTokens, promptTokens) : NO_FIGURE,
    spent > 0 ? formatDollars(spent) : NO_FIGURE,
    formatSize(readAgain),
    formatSize({ ...savable, estimated: true }),
  ];
}

function formatSize({ tokens, cost, estimated }: Omit<Size, "seconds">): string {
  if (cost > 0) return formatDollars(cost, estimated);
  if (tokens < 1) return NO_FIGURE;
  return estimated ? `~${formatTokens(tokens)}` : formatTokens(tokens);
}
