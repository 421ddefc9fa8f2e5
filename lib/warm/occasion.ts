// When the next prompt would probably wait long for the server to read.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../analysis/misses.ts";
import { countTokensAfterReasoning } from "../analysis/reasoning.ts";
import { countConversationTokens, countTokens } from "../pi/tokens.ts";
import {
  isEntry,
  listSealed,
  type Occasion,
  SUMMARY_ENTRY,
  unseal,
  WARM_ENTRY,
  wasReadAhead,
} from "../session/entries.ts";
import { isAnswer, isCompaction, isReply, listSince, type Message, usesCache } from "../session/messages.ts";

export interface Wait {
  occasion: Occasion;
  tokens: number;
}

/** `messages` are those of the next request. `resumed` if this process has not used the server yet. */
export function foreseeWait(
  branch: readonly SessionEntry[],
  messages: readonly Message[],
  model: string,
  resumed: boolean,
): Wait | undefined {
  if (messages.length === 0) return undefined;
  const wait = resumed
    ? { occasion: "resume" as const, tokens: countTokens(messages) }
    : inspect(branch, messages, model);
  return wait && wait.tokens >= COSTLY_TOKENS ? wait : undefined;
}

function inspect(branch: readonly SessionEntry[], messages: readonly Message[], model: string): Wait | undefined {
  const recent = listSince(branch, (entry) => isReply(entry) || isEntry(entry, WARM_ENTRY));
  if (recent.some(isCompaction)) {
    return { occasion: "compaction", tokens: countConversationTokens(messages) };
  }
  if (recent.some(({ type }) => type === "branch_summary")) {
    // pi's own request for the summary may have taken the conversation's place in the cache. Ours has not.
    const fromCache = listSealed(recent, SUMMARY_ENTRY).some(({ aside }) => !aside);
    return { occasion: "branch-summary", tokens: countTokens(fromCache ? messages.slice(-1) : messages) };
  }
  if (wasReadAhead(branch)) return undefined;
  return { occasion: "reasoning", tokens: countTokensAfterReasoning(branch, model) };
}

/** Whether a prompt has taken less than half of what was read ahead for it from a cache that is reported. */
export function wasMissed(entries: readonly SessionEntry[]): boolean {
  let readTokens = 0;
  let reportsCache = false;
  for (const entry of entries) {
    const read = unseal(entry, WARM_ENTRY)?.read;
    if (read) readTokens = read.tokens + read.cachedTokens;
    if (isCompaction(entry) || entry.type === "branch_summary" || entry.type === "model_change") readTokens = 0;
    if (!isReply(entry) || !isAnswer(entry.message)) continue;
    reportsCache ||= usesCache(entry.message.usage);
    if (reportsCache && entry.message.usage.cacheRead < readTokens / 2) return true;
    readTokens = 0;
  }
  return false;
}
