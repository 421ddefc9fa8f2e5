import type { Api, Model } from "@earendil-works/pi-ai";
import { CHARACTERS_PER_TOKEN } from "../session/messages.ts";
import type { Limits } from "./plan.ts";

const MAX_SHARE_OF_WINDOW = 1 / 20;
/** Repeated text is billed as cached in every later request. A note must pay for itself over this many. */
const LATER_REQUESTS = 40;

export function findLimits(
  { contextWindow, cost }: Pick<Model<Api>, "contextWindow" | "cost">,
  resumesBeforeNote: boolean,
): Limits {
  const cachedShare = cost.input > 0 ? cost.cacheRead / cost.input : 0;
  return {
    maxRepeatedChars: contextWindow * MAX_SHARE_OF_WINDOW * CHARACTERS_PER_TOKEN,
    repeatCost: 1 + LATER_REQUESTS * cachedShare,
    resumesBeforeNote,
  };
}
