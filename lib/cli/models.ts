// This file adds up the figures of session files for each model.

import { sumTotals } from "../analysis/analyze.ts";
import type { Analysis, Total } from "../analysis/types.ts";
import { sum } from "../numbers.ts";
import { isFinding, type Item } from "../report/text/wording.ts";
import type { Charge } from "./charges.ts";
import { sumSureSavings } from "./verdict.ts";

export interface Size {
  tokens: number;
  /** The tokens cost this many dollars more than they would have from the cache. */
  cost: number;
  /** They took this long to read, as far as that was measured. */
  seconds: number;
  estimated: boolean;
}

export interface ModelReport {
  /** The name has the form `provider/id`. */
  model: string;
  requests: number;
  promptTokens: number;
  cachedTokens: number;
  /** All input and output cost this many dollars. It is zero for a model without prices. */
  spent: number;
  readAgain: Size;
  /** This package would surely have saved this much. */
  savable: Total;
}

/** The arguments are those of one session. */
export function reportModels(
  charges: readonly Charge[],
  requests: Analysis["requests"],
  items: readonly Item[],
): ModelReport[] {
  const modelByEntry = new Map(charges.map(({ entryId, model }) => [entryId, model]));
  const models = new Set([...charges, ...items].map(({ model }) => model));
  return [...models].map((model) => {
    const itsCharges = charges.filter((charge) => charge.model === model);
    const itsRequests = requests.filter(({ entryId }) => modelByEntry.get(entryId) === model);
    const itsItems = items.filter((item) => item.model === model);
    return {
      model,
      requests: itsRequests.length,
      promptTokens: sum(itsRequests, ({ promptTokens }) => promptTokens),
      cachedTokens: sum(itsRequests, ({ cachedTokens }) => cachedTokens),
      spent: sum(itsCharges, ({ cost }) => cost),
      readAgain: sumSizes(itsItems.filter(isInBill)),
      savable: sumSureSavings(itsItems),
    };
  });
}

/** pi records no price for an aborted prompt, so its estimate cannot be a part of what was spent. */
function isInBill(item: Item): boolean {
  return isFinding(item) || item.kind !== "aborted";
}

/** The result has one report for each model. The model whose re-reads cost most comes first. */
export function sumModels(reports: readonly ModelReport[]): ModelReport[] {
  const sums = [...Map.groupBy(reports, ({ model }) => model)].map(([model, group]) => ({
    model,
    requests: sum(group, ({ requests }) => requests),
    promptTokens: sum(group, ({ promptTokens }) => promptTokens),
    cachedTokens: sum(group, ({ cachedTokens }) => cachedTokens),
    spent: sum(group, ({ spent }) => spent),
    readAgain: sumSizes(group.map(({ readAgain }) => readAgain)),
    savable: sumTotals(group.map(({ savable }) => savable)),
  }));
  return sums.sort((a, b) => compareSizes(a.readAgain, b.readAgain) || b.spent - a.spent);
}

export function sumSizes(sizes: readonly (Size | Item)[]): Size {
  return {
    tokens: sum(sizes, ({ tokens }) => tokens),
    cost: sum(sizes, ({ cost }) => cost),
    seconds: sum(sizes, ({ seconds = 0 }) => seconds),
    estimated: sizes.some(({ estimated }) => estimated),
  };
}

/** The costliest comes first. Among those without a price, the largest comes first. */
export function compareSizes(a: Size | Item, b: Size | Item): number {
  return b.cost - a.cost || b.tokens - a.tokens;
}
