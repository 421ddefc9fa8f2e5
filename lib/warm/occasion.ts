// This file finds the occasions for a prefill, on which the next prompt would probably wait for the server to read.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isChange } from "../cache/evidence.ts";
import { isMiss } from "../cache/miss.ts";
import { countConversationTokens, countTokens } from "../pi/tokens.ts";
import { isEntry, listData, type Occasion, parseEntry } from "../session/entries.ts";
import { isAnswered, isCompaction, isReply, listSince, type Message, usesCache } from "../session/messages.ts";

/** A server reads fewer tokens than this in about a second. */
const MIN_TOKENS = 500;

export interface Wait {
  occasion: Occasion;
  tokens: number;
}

export interface Signs {
  /** Whether the server has lost the conversation, or this process has yet to give it to the server. */
  isLost: boolean;
  hasChangingNote: boolean;
  /** Whether the chat template may render the last run differently at the next prompt. */
  mayRewrite: boolean;
}

export function findOccasion(branch: readonly SessionEntry[], signs: Signs): Occasion | undefined {
  const recent = listRecent(branch);
  const endsRun = (entry: SessionEntry): boolean => isEntry(entry, "system-pin.warm") || "summary" in entry;
  const isAfterRun = !listSince(branch, isReply).some(endsRun);
  const occasions: [Occasion, boolean][] = [
    ["resume", signs.isLost],
    ["compaction", recent.some(isCompaction)],
    ["branch-summary", recent.some(({ type }) => type === "branch_summary")],
    ["note", isAfterRun && signs.hasChangingNote],
    ["rewrite", isAfterRun && signs.mayRewrite],
  ];
  return occasions.find(([, holds]) => holds)?.[0];
}

/** It returns undefined if the wait is too short to matter. `messages` are those of the next request. */
export function measureWait(
  occasion: Occasion,
  branch: readonly SessionEntry[],
  messages: readonly Message[],
): Wait | undefined {
  if (messages.length === 0) return undefined;
  if (occasion === "note" || occasion === "rewrite") {
    // However short the run is, a model that rewinds only to a checkpoint may read much more.
    const lastRun = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    return { occasion, tokens: countTokens(lastRun) };
  }
  const tokens = countUncached(occasion, branch, messages);
  return tokens >= MIN_TOKENS ? { occasion, tokens } : undefined;
}

function countUncached(occasion: Occasion, branch: readonly SessionEntry[], messages: readonly Message[]): number {
  if (occasion === "compaction") return countConversationTokens(messages);
  // pi's own request for a branch summary may have taken the conversation's place in the cache. Ours has not. `aside`
  // holds the reason why a summary is not ours.
  const isOurSummary = listData(listRecent(branch), "system-pin.summary").some(({ aside }) => !aside);
  return countTokens(occasion === "branch-summary" && isOurSummary ? messages.slice(-1) : messages);
}

function listRecent(branch: readonly SessionEntry[]): SessionEntry[] {
  return listSince(branch, (entry) => isReply(entry) || isEntry(entry, "system-pin.warm"));
}

/** Whether a prompt has missed what was prefilled for it, on a server that reports its cache. */
export function wasMissed(entries: readonly SessionEntry[]): boolean {
  let prefilledTokens = 0;
  let reportsCache = false;
  for (const entry of entries) {
    const read = parseEntry(entry, "system-pin.warm")?.read;
    if (read) prefilledTokens = read.tokens + read.cachedTokens;
    // After a compaction, the prefill has had the new head already.
    const isForeseen = parseEntry(entry, "system-pin.layout")?.reason === "history";
    if (isChange(entry) && !isForeseen || entry.type === "model_change") prefilledTokens = 0;
    if (!isAnswered(entry)) continue;
    reportsCache ||= usesCache(entry.message.usage);
    if (reportsCache && isMiss(prefilledTokens, entry.message.usage.cacheRead)) return true;
    prefilledTokens = 0;
  }
  return false;
}
