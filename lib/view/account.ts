import { sumTotals } from "../analysis/analyze.ts";
import type { AccountLine } from "../analysis/types.ts";
import { sum } from "../numbers.ts";
import { type Item, kindOf, labelOf } from "./wording.ts";

export function toAccount(items: readonly Item[]): AccountLine[] {
  return mergeAccounts(items.map((item) => ({
    kind: kindOf(item),
    label: labelOf(item),
    count: 1,
    tokens: item.tokens,
    cost: item.cost,
    seconds: item.seconds ?? 0,
    estimated: item.estimated,
    preventable: item.preventedBy ? item.tokens : 0,
  })));
}

/** One line for each kind, the largest first. */
export function mergeAccounts(lines: readonly AccountLine[]): AccountLine[] {
  const groups = Map.groupBy(lines, ({ kind }) => kind);
  const merged = [...groups].map(([kind, group]) => {
    const labels = new Set(group.flatMap(({ label }) => label.split(" or ")));
    return { kind, label: [...labels].join(" or "), ...sumLines(group) };
  });
  return merged.sort((a, b) => b.tokens - a.tokens);
}

export function sumLines(lines: readonly AccountLine[]): Omit<AccountLine, "kind" | "label"> {
  return {
    ...sumTotals(lines),
    seconds: sum(lines, ({ seconds }) => seconds),
    estimated: lines.some(({ estimated }) => estimated),
    preventable: sum(lines, ({ preventable }) => preventable),
  };
}
