// This file estimates what a compaction would cost now.

import type { Api, Model } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
  findCutPoint,
  serializeConversation,
} from "@earendil-works/pi-coding-agent";
import { priceRead } from "../cache/cost.ts";
import type { Lifetime } from "../cache/lifetime.ts";
import { openSettings } from "../pi/settings.ts";
import { countConversationTokens, countTokens } from "../pi/tokens.ts";
import { guessTokens } from "../session/messages.ts";

/** These are typical sizes of a summary, and of pi's instruction for one. */
export const SUMMARY_TOKENS = 1_000;
const INSTRUCTION_TOKENS = 300;

/**
 * Prices pi's request for a summary and the prompt after it, both uncached. `tokens` is the provider's count of the
 * context, to which pi's estimates are scaled.
 */
export function priceCompactingFirst(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  model: Model<Api>,
  lifetime: Lifetime,
  tokens: number,
): number {
  const { keepRecentTokens } = openSettings(pi, ctx).getCompactionSettings(model);
  const { entries, messages } = buildSessionProjection(ctx.sessionManager.getBranch());
  const sources = entries.map(({ sourceEntry }) => sourceEntry);
  const { firstKeptEntryIndex } = findCutPoint(sources, 0, sources.length, keepRecentTokens);
  const old = entries.slice(0, firstKeptEntryIndex).flatMap((entry) => entry.messages);

  const scale = tokens / countTokens(messages);
  const input = scale * guessTokens(serializeConversation(convertToLlm(old))) + INSTRUCTION_TOKENS;
  const left = tokens - scale * countConversationTokens(old) + SUMMARY_TOKENS;
  return priceRead(model, lifetime, { unstored: input, output: SUMMARY_TOKENS, uncached: left });
}
