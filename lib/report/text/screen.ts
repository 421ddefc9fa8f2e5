// This file renders the screen of `/system-pin`.

import type { Setup } from "./advice.ts";
import type { Analysis, Finding } from "../../analysis/types.ts";
import { hasSize, renderItem, renderSavings, renderSize, renderTotalsByKind } from "./render.ts";
import { describe, isFinding, type Item } from "./wording.ts";
import type { Status, Statuses } from "../../pi/status.ts";
import { sum } from "../../numbers.ts";
import { flow, formatTokens, plural, printable } from "../../text.ts";

const MAX_CHART_REQUESTS = 24;
const MAX_CAUSES = 4;
const BARS = "▁▂▃▄▅▆▇█";

export interface Screen {
  width: number;
  /** With an infinite height, every finding is listed. */
  height: number;
}

export function describePart({ state, text }: Status): string {
  return state === "working" ? ["on", text].filter(Boolean).join(", ") : text;
}

/** A part that simply works needs no words, unless the screen is to list everything. */
export function renderParts(parts: Statuses, { width, height }: Screen): string[] {
  const shown = Object.entries(parts).filter(([, { text, quiet }]) => height === Infinity || text && !quiet);
  return flow(shown.map(([name, status]) => printable(`${name} ${describePart(status)}`)), " · ", width);
}

export function renderAnalysis(analysis: Analysis, setup: Setup, { width, height }: Screen): string[] {
  const { requests, findings, overheads, account } = analysis;
  if (requests.length === 0 && overheads.length === 0) return ["No requests yet."];
  const totals = renderTotals(analysis);
  if (account.length === 0) {
    return [...totals, isReported(analysis) ? "Nothing broke the cache." : "No request changed an earlier one."];
  }

  const items = [...findings, ...overheads];
  if (height === Infinity) {
    const inOrder = items.toSorted((a, b) => a.timestamp - b.timestamp);
    return [
      ...totals,
      ...renderTotalsByKind(account, Infinity),
      "All findings",
      ...inOrder.flatMap((item) => renderItem(item, setup, width)),
    ];
  }
  const lines = [...totals, ...renderTotalsByKind(account, MAX_CAUSES)];
  const blocks = pickCostliest(items).map((item) => renderItem(item, setup, width));
  if (blocks.length === 0) return lines;
  const room = height - lines.length - 1;
  const count = blocks.filter((_block, index) => blocks.slice(0, index + 1).flat().length <= room).length;
  if (count === 0) return [...lines, "What you can do is in /system-pin all."];
  const heading = count < items.length ? "Costliest (more in /system-pin all)" : "Costliest";
  return [...lines, heading, ...blocks.slice(0, count).flat()];
}

/** Picks the worst item of each cause, because one that recurs would fill the list with the same advice. */
function pickCostliest(items: readonly Item[]): Item[] {
  const causeOf = (item: Item): string => describe(item).replace(/\d[\d.]*\w?/g, "");
  const candidates = preferNamed(items.filter(hasSize).filter(isActionable));
  const ranked = candidates.toSorted((a, b) => b.cost - a.cost || b.tokens - a.tokens);
  return [...Map.groupBy(ranked, causeOf).values()].map(([worst]) => worst);
}

/** An extension's first breaks come before it can be named, and must not push out the later ones that name it. */
function preferNamed(items: readonly Item[]): Item[] {
  const named = items.filter(isFinding).filter(({ cause }) => cause.extensions);
  const isOutdated = ({ cause }: Finding): boolean =>
    !cause.extensions && !cause.file && named.some((other) => other.cause.kind === cause.kind);
  return items.filter((item) => !isFinding(item) || !isOutdated(item));
}

/** The user can do nothing about what they asked for, or about what went well. */
function isActionable(item: Item): boolean {
  if (isFinding(item)) return !item.expected;
  return ["summary", "branch-summary", "kept"].includes(item.kind) && item.fromCache !== true;
}

function isReported({ requests, misses }: Analysis): boolean {
  return misses.count > 0 || requests.some(({ cachedTokens }) => cachedTokens > 0);
}

function renderTotals(analysis: Analysis): string[] {
  const { requests, misses } = analysis;
  const last = requests.at(-1);
  if (!last) return [];
  const size = `${formatTokens(last.promptTokens)} tokens`;
  if (!isReported(analysis)) {
    const doubt = requests.length > 1 ? "; the server may not report cached tokens" : "";
    return [row("Last", size), row("Hits", `none in ${plural(requests.length, "request")}${doubt}`)];
  }
  const none = analysis.account.some(hasSize) ? "none by pi's count, which leaves out what is below" : "none";
  const lines = [
    row("Last", `${size}, ${formatTokens(last.promptTokens - last.cachedTokens)} of them uncached`),
    row("Hits", renderHits(requests)),
    row(
      "Misses",
      misses.count ? `${misses.count}, with ${renderSize({ ...misses, estimated: false })} uncached` : none,
    ),
  ];
  return [...lines, ...renderSavings([analysis]).map((line) => row("Saved", line))];
}

export function row(label: string, text: string): string {
  return label.padEnd(8) + text;
}

function renderHits(requests: Analysis["requests"]): string {
  const shown = requests.slice(-MAX_CHART_REQUESTS);
  const chart = shown.map((request) => BARS[Math.round(shareCached([request]) * (BARS.length - 1))]).join("");
  const cut = shown.length < requests.length ? "…" : "";
  const percent = Math.round(shareCached(requests) * 100);
  return `${percent}% of prompt tokens in ${plural(requests.length, "request")}  ${cut}${chart}`;
}

function shareCached(requests: Analysis["requests"]): number {
  const cached = sum(requests, ({ cachedTokens }) => cachedTokens);
  const all = sum(requests, ({ promptTokens }) => promptTokens);
  return all > 0 ? cached / all : 0;
}
