// When the next prompt would probably wait long for the server to read.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/cost.ts";
import { countTokensAtStake, type Habit } from "../cache/reasoning.ts";
import { isChange } from "../cache/state.ts";
import { countConversationTokens, countTokens } from "../pi/tokens.ts";
import {
  isEntry,
  LAYOUT_ENTRY,
  listSealed,
  type Occasion,
  SUMMARY_ENTRY,
  unseal,
  WARM_ENTRY,
} from "../session/entries.ts";
import { isAnswered, isCompaction, isReply, listSince, type Message, usesCache } from "../session/messages.ts";

export interface Wait {
  occasion: Occasion;
  tokens: number;
}

export interface Signs {
  /** Whether this process has yet to use the server. */
  isResumed: boolean;
  hasChangingNote: boolean;
  habit?: Habit;
}

/** `messages` are those of the next request. */
export function foreseeWait(
  branch: readonly SessionEntry[],
  messages: readonly Message[],
  signs: Signs,
): Wait | undefined {
  const recent = listSince(branch, (entry) => isReply(entry) || isEntry(entry, WARM_ENTRY));
  const isAfterRun = !listSince(branch, isReply).some((entry) => isEntry(entry, WARM_ENTRY) || "summary" in entry);
  // pi's own request for a branch summary may have taken the conversation's place in the cache. Ours has not.
  const isBranchCached = listSealed(recent, SUMMARY_ENTRY).some(({ aside }) => !aside);
  const waits: [Occasion, boolean, () => number][] = [
    ["resume", signs.isResumed, () => countTokens(messages)],
    ["compaction", recent.some(isCompaction), () => countConversationTokens(messages)],
    [
      "branch-summary",
      recent.some(({ type }) => type === "branch_summary"),
      () => countTokens(isBranchCached ? messages.slice(-1) : messages),
    ],
    [
      "note",
      isAfterRun && signs.hasChangingNote,
      () => countTokens(messages.slice(messages.findLastIndex(({ role }) => role === "user"))),
    ],
    ["reasoning", isAfterRun, () => countTokensAtStake(branch, signs.habit ?? "keeps")],
  ];
  const [occasion, , count] = waits.find(([, holds]) => holds) ?? [];
  if (!occasion || !count || messages.length === 0) return undefined;
  const tokens = count();
  return occasion === "note" || tokens >= COSTLY_TOKENS ? { occasion, tokens } : undefined;
}

/** Whether a prompt has taken less than half of what was read ahead for it from a cache that is reported. */
export function wasMissed(entries: readonly SessionEntry[]): boolean {
  let readTokens = 0;
  let reportsCache = false;
  for (const entry of entries) {
    const read = unseal(entry, WARM_ENTRY)?.read;
    if (read) readTokens = read.tokens + read.cachedTokens;
    // After a compaction, the read-ahead has had the new head already.
    const isForeseen = unseal(entry, LAYOUT_ENTRY)?.reason === "history";
    if (isChange(entry) && !isForeseen || entry.type === "model_change") readTokens = 0;
    if (!isAnswered(entry)) continue;
    reportsCache ||= usesCache(entry.message.usage);
    if (reportsCache && entry.message.usage.cacheRead < readTokens / 2) return true;
    readTokens = 0;
  }
  return false;
}

/** Not a command, and not a shell line. */
export function isPromptText(text: string): boolean {
  return /^\s*[^\s/!]/.test(text);
}
