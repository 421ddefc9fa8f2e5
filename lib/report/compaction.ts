// What a compaction would cost now, and how much room it would leave.

import { type Api, calculateCost, type Model } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
  findCutPoint,
  serializeConversation,
} from "@earendil-works/pi-coding-agent";
import { pricePrompt } from "../requests/price.ts";
import { openSettings } from "../pi/settings.ts";
import { countConversationTokens, countTokens } from "../pi/tokens.ts";
import { guessTokens, isSystem, modelKey, toUsage } from "../session/messages.ts";
import { formatTokens } from "../text.ts";

/** What a summary is taken to come to, and the size of pi's instruction for one. */
const SUMMARY_TOKENS = 1_000;
const INSTRUCTION_TOKENS = 300;
/** One or two reads of a file. */
const MIN_ROOM_TOKENS = 4_000;
/** pi leaves 4,096 tokens of the window unused, and the reply needs some too. */
const MIN_RESERVE_TOKENS = 6_000;

/** pi's request for a summary and the prompt after it, both uncached. `tokens` is the provider's count of the context. */
export function priceCompactingFirst(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  model: Model<Api>,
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
  return calculateCost(model, toUsage({ input, output: SUMMARY_TOKENS })).total + pricePrompt(ctx, model, left);
}

/** A warning, if pi will compact again a turn or two after each compaction. */
export function checkRoom(pi: ExtensionAPI, ctx: ExtensionContext, model: Model<Api>): string | undefined {
  const { enabled, reserveTokens, keepRecentTokens } = openSettings(pi, ctx).getCompactionSettings(model);
  const { messages } = buildSessionProjection(ctx.sessionManager.getBranch());
  const free = model.contextWindow - countTokens(messages.filter(isSystem)) - SUMMARY_TOKENS;
  if (!enabled || free - reserveTokens - keepRecentTokens >= MIN_ROOM_TOKENS) return undefined;

  const fifth = Math.round(free / 5_000) * 1_000;
  const better = { reserveTokens: Math.max(fifth, MIN_RESERVE_TOKENS), keepRecentTokens: fifth };
  const window = formatTokens(model.contextWindow);
  const problem = `In a window of ${window} tokens, pi will compact again after a turn or two.`;
  if (free - better.reserveTokens - fifth < MIN_ROOM_TOKENS) return `${problem} Only a larger contextWindow helps.`;
  const setting = JSON.stringify({ modelOverrides: { [modelKey(model)]: better } });
  return `${problem} To leave more room, put this in settings.json and /reload: "compaction": ${setting}`;
}
