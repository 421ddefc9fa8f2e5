// Whether a server has dropped old messages that do not fit. Its token counts are the only sign.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import { type SessionEntry, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import { sum } from "../numbers.ts";
import {
  countPromptTokens,
  guessTextTokens,
  guessTokens,
  isAnswer,
  isCompaction,
  isReply,
  listSince,
  usesCache,
} from "../session/messages.ts";

/** No tokenizer needs fewer than this share of the tokens that pi's rule of thumb gives a text. */
const MIN_DENSITY = 0.6;
/** A part of the conversation is taken to have at least this share of the density of the whole. */
const MIN_SHARE_OF_DENSITY = 0.95;
const NOISE_TOKENS = 128;

/** `density` is the server's count of the last request, as a share of pi's rule of thumb. */
export function seemsCut(branch: readonly SessionEntry[], density: number): boolean {
  // Without a reported cache every request looks like a miss, so the count alone must be clear.
  const reportsCache = branch.some((entry) => isReply(entry) && usesCache(entry.message.usage));
  const expected = reportsCache ? Math.min(1, density) * MIN_SHARE_OF_DENSITY : MIN_DENSITY;
  return density < MIN_DENSITY || hasFallenShort(listSince(branch, isCompaction), expected);
}

/**
 * Whether a request has missed the cache, and has also grown by less than was added.
 * A switch to a leaner tokenizer looks the same.
 */
function hasFallenShort(entries: readonly SessionEntry[], density: number): boolean {
  let previous: AssistantMessage | undefined;
  let added = 0;
  /** A template may drop all of it at the next prompt. */
  let reasoning = 0;
  for (const entry of entries) {
    if (isReply(entry) && !isAnswer(entry.message)) continue;
    if (isReply(entry)) {
      if (previous && fallsShort(previous, entry.message, added * density - reasoning)) return true;
      if (previous?.stopReason !== "toolUse") reasoning = 0;
      previous = entry.message;
      added = 0;
      reasoning += guessTokens(entry.message.content.map((block) => block.type === "thinking" && block.thinking));
    }
    added += sum(sessionEntryToContextMessages(entry), guessTextTokens);
  }
  return false;
}

function fallsShort(previous: AssistantMessage, reply: AssistantMessage, added: number): boolean {
  const before = countPromptTokens(previous.usage);
  const grown = countPromptTokens(reply.usage) - before;
  const missed = reply.usage.cacheRead < before - NOISE_TOKENS;
  return missed && grown < added - NOISE_TOKENS;
}
