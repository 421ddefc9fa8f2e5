// What this package would have saved of a session's re-reads.

import { sumTotals } from "../analysis/analyze.ts";
import type { Total } from "../analysis/types.ts";
import { findNetShare } from "../report/text/advice.ts";
import { isFinding, type Item } from "../report/text/wording.ts";

/** Both are estimates. */
export interface Verdict {
  atLeast: Total;
  atMost: Total;
}

export function judgeGain(items: readonly Item[]): Verdict {
  const add = (some: readonly Item[]): Total =>
    sumTotals(
      some.map((item) => ({
        count: 1,
        tokens: item.tokens * findNetShare(item),
        cost: item.cost * findNetShare(item),
      })),
    );
  const gains = items.filter((item) => findNetShare(item) > 0);
  return { atLeast: add(gains.filter(isSure)), atMost: add(gains.filter((item) => isSure(item) || isPossible(item))) };
}

/** An extension's text that keeps changing still costs the last run, which may be much of it. */
function isSure(item: Item): boolean {
  return item.preventedBy !== undefined && (!isFinding(item) || item.cause.added === true);
}

/** Reading ahead needs a pause, keep-alive needs the user's word, and a cause that is not recorded may be any. */
function isPossible(item: Item): boolean {
  if (!isFinding(item)) return item.kind === "kept" && item.cost === 0 && item.seconds === undefined;
  const { cause: { kind }, observed, ownServer, atPrompt } = item;
  if (item.preventedBy || item.preventionCost !== undefined) return true;
  return !observed && (kind === "reasoning-dropped" && ownServer || kind === "unknown" && atPrompt);
}
