// This file renders the parts of the report that `/system-pin` and the shell share.

import { sumTotals } from "../../analysis/analyze.ts";
import { traitsOf } from "../../analysis/traits.ts";
import type { AccountLine, Analysis, Finding, Reread, Total } from "../../analysis/types.ts";
import { sum } from "../../numbers.ts";
import { describeTokens, formatDuration, plural, printable, shorten, wrap } from "../../text.ts";
import { sumLines } from "./totals.ts";
import type { Setup } from "./advice.ts";
import { advise, describe, isFinding, type Item } from "./wording.ts";

/** The cost is in money where there are prices, and otherwise in the waiting that was measured. */
export function renderSize(
  { tokens, cost, seconds = 0, estimated }: Pick<Reread, "tokens" | "cost" | "seconds" | "estimated">,
): string {
  const about = estimated ? "~" : "";
  const money = cost < 0.005 ? "<$0.01" : `${about}$${cost.toFixed(2)}`;
  if (tokens === 0 && cost > 0) return money;
  if (tokens === 0) return estimated ? "size not recorded" : "no miss counted";
  const size = about + describeTokens(tokens);
  if (cost > 0) return `${size} (${money})`;
  return seconds >= 0.5 ? `${size} (${formatDuration(seconds * 1000)})` : size;
}

/** Renders a heading and at most `rows` lines. The last of them sums up the kinds that do not fit. */
export function renderTotalsByKind(totals: readonly AccountLine[], rows: number): string[] {
  const lines = totals.filter(hasSize);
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

/** Renders one line for each thing that has saved something, or was meant to. All are estimates. */
export function renderSavings(sessions: readonly Omit<Analysis, "requests">[]): string[] {
  const add = (field: "saved" | "savedBySummary" | "savedByWarming"): Total & { size: string } => {
    const total = sumTotals(sessions.map((session) => session[field]));
    const seconds = sum(sessions, (session) => session[field].tokens * (session.secondsPerToken ?? 0));
    return { ...total, size: renderSize({ ...total, seconds, estimated: true }) };
  };
  const saved = add("saved");
  const bySummary = add("savedBySummary");
  const byWarming = add("savedByWarming");
  const renewals = sumLines(sessions.flatMap(({ account }) => account).filter(({ kind }) => kind === "cache-warming"));

  const lines: string[] = [];
  if (saved.count > 0) lines.push(`${saved.size} by avoiding ${plural(saved.count, "miss", "misses")}`);
  if (bySummary.tokens > 0) {
    lines.push(`${bySummary.size} by ${plural(bySummary.count, "summary", "summaries")} from the cache`);
  }
  if (renewals.count > 0) {
    const gain = byWarming.count > 0 ? byWarming.size : "nothing";
    const price = renewals.cost > 0 ? `, which cost ${renderSize({ ...renewals, tokens: 0 })}` : "";
    lines.push(`${gain} by ${plural(renewals.count, "renewal")}${price}`);
  }
  return lines;
}

export function renderItem(item: Item, setup: Setup, width: number): string[] {
  const number = isFinding(item) ? `#${item.request} ` : "";
  const mark = isFinding(item) ? markFinding(item) : "";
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

function markFinding({ expected, observed, cause }: Finding): string {
  if (expected) return " (expected)";
  return observed || traitsOf(cause).needsNoComparison ? "" : " (inferred)";
}

export function indent(text: string, width: number): string[] {
  return wrap(text, width - 4).map((line) => `    ${line}`);
}
