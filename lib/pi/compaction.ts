// What a compaction would come to now.

import type { Api, Model } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
  findCutPoint,
  serializeConversation,
} from "@earendil-works/pi-coding-agent";
import { SUMMARY_TOKENS } from "../cache/cost.ts";
import { guessTokens } from "../session/messages.ts";
import { openSettings } from "./settings.ts";
import { countConversationTokens, countTokens } from "./tokens.ts";

/** pi's instruction for a summary is about this long. */
const INSTRUCTION_TOKENS = 300;

export interface CompactionSizes {
  /** pi's own request for the summary. */
  request: number;
  /** The conversation afterwards. */
  left: number;
}

/** `tokens` is the provider's count of the conversation. */
export function measureCompaction(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  model: Model<Api>,
  tokens: number,
): CompactionSizes {
  const { keepRecentTokens } = openSettings(pi, ctx).getCompactionSettings(model);
  const { entries, messages } = buildSessionProjection(ctx.sessionManager.getBranch());
  const sources = entries.map(({ sourceEntry }) => sourceEntry);
  const { firstKeptEntryIndex } = findCutPoint(sources, 0, sources.length, keepRecentTokens);
  const old = entries.slice(0, firstKeptEntryIndex).flatMap((entry) => entry.messages);

  const scale = tokens / countTokens(messages);
  return {
    request: scale * guessTokens(serializeConversation(convertToLlm(old))) + INSTRUCTION_TOKENS,
    left: tokens - scale * countConversationTokens(old) + SUMMARY_TOKENS,
  };
}
