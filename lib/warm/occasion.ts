// When the next prompt would probably wait long for the server to read.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import { isChange } from "../cache/state.ts";
import { countConversationTokens, countTokens } from "../pi/tokens.ts";
import { isEntry, listData, type Occasion, parseEntry } from "../session/entries.ts";
import { isAnswered, isCompaction, isReply, listSince, type Message, usesCache } from "../session/messages.ts";

export interface Wait {
  occasion: Occasion;
  tokens: number;
}

export interface Signs {
  /** Whether this process has yet to use the server. */
  isResumed: boolean;
  hasChangingNote: boolean;
  /** What the server will read again because its template drops reasoning. */
  reasoningTokens: number;
}

/** Why the next prompt may have to wait. After most runs there is no reason, and this is quick to tell. */
export function findOccasion(branch: readonly SessionEntry[], signs: Signs): Occasion | undefined {
  const recent = listRecent(branch);
  const isAfterRun = !listSince(branch, isReply).some((entry) =>
    isEntry(entry, "system-pin.warm") || "summary" in entry
  );
  const occasions: [Occasion, boolean][] = [
    ["resume", signs.isResumed],
    ["compaction", recent.some(isCompaction)],
    ["branch-summary", recent.some(({ type }) => type === "branch_summary")],
    ["note", isAfterRun && signs.hasChangingNote],
    ["reasoning", isAfterRun && signs.reasoningTokens >= COSTLY_TOKENS],
  ];
  return occasions.find(([, holds]) => holds)?.[0];
}

/** Undefined if the wait is too short to matter. `messages` are those of the next request. */
export function measureWait(
  occasion: Occasion,
  branch: readonly SessionEntry[],
  messages: readonly Message[],
  { reasoningTokens }: Signs,
): Wait | undefined {
  // pi's own request for a branch summary may have taken the conversation's place in the cache. Ours has not.
  const isBranchCached = listData(listRecent(branch), "system-pin.summary").some(({ aside }) => !aside);
  const count = {
    "resume": () => countTokens(messages),
    "compaction": () => countConversationTokens(messages),
    "branch-summary": () => countTokens(isBranchCached ? messages.slice(-1) : messages),
    "note": () => countTokens(messages.slice(messages.findLastIndex(({ role }) => role === "user"))),
    "reasoning": () => reasoningTokens,
  }[occasion];
  const tokens = count();
  const matters = occasion === "note" || tokens >= COSTLY_TOKENS;
  return matters && messages.length > 0 ? { occasion, tokens } : undefined;
}

function listRecent(branch: readonly SessionEntry[]): SessionEntry[] {
  return listSince(branch, (entry) => isReply(entry) || isEntry(entry, "system-pin.warm"));
}

/** Whether a prompt has taken less than half of what was read ahead for it from a cache that is reported. */
export function wasMissed(entries: readonly SessionEntry[]): boolean {
  let readTokens = 0;
  let reportsCache = false;
  for (const entry of entries) {
    const read = parseEntry(entry, "system-pin.warm")?.read;
    if (read) readTokens = read.tokens + read.cachedTokens;
    // After a compaction, the read-ahead has had the new head already.
    const isForeseen = parseEntry(entry, "system-pin.layout")?.reason === "history";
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
