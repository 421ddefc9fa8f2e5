// This file estimates what system-pin would surely have saved of the re-reads in session files.

import type { Total } from "../analysis/types.ts";
import { sum } from "../numbers.ts";
import { findNetShare } from "../report/text/advice.ts";
import { isFinding, type Item } from "../report/text/wording.ts";

/** The result is an estimate, less what preventing the re-reads would have cost. */
export function sumSureSavings(items: readonly Item[]): Total {
  const prevented = items.filter((item) => isSurelyPrevented(item) && findNetShare(item) > 0);
  return {
    count: prevented.length,
    tokens: sum(prevented, (item) => item.tokens * findNetShare(item)),
    cost: sum(prevented, (item) => item.cost * findNetShare(item)),
  };
}

/** Prompt text that changes, and is not just added, still costs the last run. That may be most of the re-read. */
function isSurelyPrevented(item: Item): boolean {
  if (item.preventedBy === undefined) return false;
  return isFinding(item) ? item.cause.added === true : true;
}
