// This file adds up the findings and overheads by their kind.

import { sumTotals } from "../../analysis/analyze.ts";
import type { AccountLine } from "../../analysis/types.ts";
import { sum } from "../../numbers.ts";
import { type Item, kindOf, labelOf } from "./wording.ts";

/** Returns one line for each kind, the largest first. */
export function totalByKind(items: readonly Item[]): AccountLine[] {
  const lines = [...Map.groupBy(items, kindOf)].map(([kind, group]) => ({
    kind,
    label: [...new Set(group.map(labelOf))].join(" or "),
    count: group.length,
    tokens: sum(group, ({ tokens }) => tokens),
    cost: sum(group, ({ cost }) => cost),
    seconds: sum(group, ({ seconds = 0 }) => seconds),
    estimated: group.some(({ estimated }) => estimated),
    preventable: sum(group, ({ preventedBy, tokens }) => preventedBy ? tokens : 0),
  }));
  return lines.sort((a, b) => b.tokens - a.tokens);
}

export function sumLines(lines: readonly AccountLine[]): Omit<AccountLine, "kind" | "label"> {
  return {
    ...sumTotals(lines),
    seconds: sum(lines, ({ seconds }) => seconds),
    estimated: lines.some(({ estimated }) => estimated),
    preventable: sum(lines, ({ preventable }) => preventable),
  };
}
