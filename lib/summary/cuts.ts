// Whether a server has dropped old messages that do not fit. Its token counts are the only sign.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import { type SessionEntry, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import { sum } from "../numbers.ts";
import {
  countPromptTokens,
  guessTokens,
  isAnswer,
  isCompaction,
  isReply,
  listSince,
  type Message,
  modelOf,
} from "../session/messages.ts";

/** No tokenizer needs fewer than this share of the tokens that pi's rule of thumb gives a whole conversation. */
const MIN_SHARE_OF_GUESS = 0.6;
const NOISE_TOKENS = 128;

/** `tokens` is the server's count of a request that has these `texts`. */
export function isTooShort(tokens: number, texts: readonly string[]): boolean {
  return tokens < guessTokens(texts) * MIN_SHARE_OF_GUESS;
}

/** Whether a request since the last compaction has missed the cache, and has also grown by less than was added. */
export function hasFallenShort(branch: readonly SessionEntry[]): boolean {
  let previous: AssistantMessage | undefined;
  let added = 0;
  /** A template may drop all of it at the next prompt. */
  let reasoning = 0;
  for (const entry of listSince(branch, isCompaction)) {
    if (isReply(entry) && !isAnswer(entry.message)) continue;
    if (isReply(entry)) {
      if (previous && fallsShort(previous, entry.message, added - reasoning)) return true;
      if (previous?.stopReason !== "toolUse") reasoning = 0;
      previous = entry.message;
      added = 0;
      reasoning += guessTokens(entry.message.content.map((block) => block.type === "thinking" && block.thinking));
    }
    added += sum(sessionEntryToContextMessages(entry), guessText);
  }
  return false;
}

function fallsShort(previous: AssistantMessage, reply: AssistantMessage, added: number): boolean {
  const before = countPromptTokens(previous.usage);
  const grown = countPromptTokens(reply.usage) - before;
  const missed = reply.usage.cacheRead < before - NOISE_TOKENS;
  return modelOf(previous) === modelOf(reply) && missed && grown < added - NOISE_TOKENS;
}

function guessText(message: Message): number {
  const blocks = "content" in message && Array.isArray(message.content) ? message.content : [];
  return guessTokens(blocks.map((block) => block.type === "text" && block.text));
}
