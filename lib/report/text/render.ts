// The account as text, for `/system-pin` and for the shell.

import { sumTotals } from "../../analysis/analyze.ts";
import type { AccountLine, Analysis, Reread, Total } from "../../analysis/types.ts";
import { sum } from "../../numbers.ts";
import { describeTokens, formatDuration, plural, printable, shorten, wrap } from "../../text.ts";
import { sumLines } from "./totals.ts";
import type { Setup } from "./advice.ts";
import { advise, describe, isFinding, type Item } from "./wording.ts";

/** Causes that say themselves how they are known, or that no comparison would show. */
const NEVER_OBSERVED = [
  "model-switch",
  "fallback-model",
  "tree",
  "no-caching",
  "idle",
  "slow-tool",
  "shrunk",
  "unknown",
];

/** In money where there are prices, and otherwise in the waiting that was measured. */
export function renderSize(
  { tokens, cost, seconds = 0, estimated }: Pick<Reread, "tokens" | "cost" | "seconds" | "estimated">,
): string {
  const about = estimated ? "~" : "";
  const money = cost < 0.005 ? "<$0.01" : `${about}$${cost.toFixed(2)}`;
  if (tokens === 0) return cost > 0 ? money : estimated ? "size not recorded" : "no miss counted";
  const price = cost > 0 ? money : seconds >= 0.5 && formatDuration(seconds * 1000);
  return `${about}${describeTokens(tokens)}${price ? ` (${price})` : ""}`;
}

/** At most `rows` of them, under a heading. */
export function renderTotalsByKind(account: readonly AccountLine[], rows: number): string[] {
  const lines = account.filter(hasSize);
  if (lines.length === 0) return ["Nothing was read again, as far as the provider's figures show."];
  const shown = lines.length > rows ? lines.slice(0, rows - 1) : [...lines];
  const rest = lines.slice(shown.length);
  if (rest.length > 0) shown.push({ kind: "", label: `${rest.length} other causes`, ...sumLines(rest) });
  const width = Math.max(...shown.map(({ label }) => label.length));
  const total = sumLines(lines);
  const mark = total.estimated ? " (~ marks an estimate)" : "";
  const billed = lines.some(({ kind }) => kind === "no-caching") ? "Perhaps re-billed" : "Re-billed";
  return [
    `${total.cost > 0 ? billed : "Read again"}: ${renderSize(total)}, by cause${mark}`,
    ...shown.map((line) => `  ${line.label.padEnd(width)} ${`${line.count}×`.padStart(5)}  ${renderSize(line)}`),
  ];
}

export function hasSize({ tokens, cost }: Pick<Total, "tokens" | "cost">): boolean {
  return tokens > 0 || cost > 0;
}

/** One line for each thing that has saved something, or was meant to. All are estimates. */
export function renderSavings(sessions: readonly Omit<Analysis, "requests">[]): string[] {
  const add = (field: "saved" | "savedBySummary" | "savedByWarming"): Total & { size: string } => {
    const total = sumTotals(sessions.map((session) => session[field]));
    const seconds = sum(sessions, (session) => session[field].tokens * (session.secondsPerToken ?? 0));
    return { ...total, size: renderSize({ ...total, seconds, estimated: true }) };
  };
  const [saved, bySummary, byWarming] = [add("saved"), add("savedBySummary"), add("savedByWarming")];
  const warming = sumLines(sessions.flatMap(({ account }) => account).filter(({ kind }) => kind === "cache-warming"));
  const price = warming.cost > 0 ? `, which cost ${renderSize({ ...warming, tokens: 0 })}` : "";
  return [
    saved.count > 0 && `${saved.size} by avoiding ${plural(saved.count, "miss", "misses")}`,
    bySummary.tokens > 0 && `${bySummary.size} by ${plural(bySummary.count, "summary", "summaries")} from the cache`,
    warming.count > 0 &&
    `${byWarming.count > 0 ? byWarming.size : "nothing"} by ${plural(warming.count, "renewal")}${price}`,
  ].filter((line) => line !== false);
}

export function renderItem(item: Item, setup: Setup, width: number): string[] {
  const number = isFinding(item) ? `#${item.request} ` : "";
  const isInferred = isFinding(item) && !item.observed && !NEVER_OBSERVED.includes(item.cause.kind);
  const mark = isFinding(item) && item.expected ? " (expected)" : isInferred ? " (inferred)" : "";
  // Swedish dates are ISO dates.
  const time = new Date(item.timestamp).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });
  const facts = `  ${renderSize(item)} at ${time}`;
  const prompt = item.prompt && `, "${shorten(printable(item.prompt), Math.max(8, width - facts.length - 4))}"`;
  return [
    facts + prompt,
    ...indent(`${number}${describe(item)}${mark}`, width),
    ...indent(advise(item, setup).text, width),
  ];
}

export function indent(text: string, width: number): string[] {
  return wrap(text, width - 4).map((line) => `    ${line}`);
}
