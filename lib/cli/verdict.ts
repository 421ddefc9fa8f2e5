// What this package would surely have saved of the re-reads in session files.

import type { Total } from "../analysis/types.ts";
import { sum } from "../numbers.ts";
import { isFinding, type Item } from "../report/text/wording.ts";

/** The result is an estimate, less what preventing the re-reads would have cost. */
export function sumSureSavings(items: readonly Item[]): Total {
  const prevented = items.filter((item) => isSurelyPrevented(item) && findSavedShare(item) > 0);
  return {
    count: prevented.length,
    tokens: sum(prevented, (item) => item.tokens * findSavedShare(item)),
    cost: sum(prevented, (item) => item.cost * findSavedShare(item)),
  };
}

/** Prompt text that changes, and is not just added, still costs the last run. That may be most of the re-read. */
function isSurelyPrevented(item: Item): boolean {
  if (item.preventedBy === undefined) return false;
  return isFinding(item) ? item.cause.added === true : true;
}

function findSavedShare({ cost, preventionCost = 0 }: Item): number {
  return cost > 0 ? 1 - preventionCost / cost : 1;
}
