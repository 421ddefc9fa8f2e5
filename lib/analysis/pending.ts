import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { listSealed, RESET_ENTRY } from "../session/entries.ts";
import { hasFigures } from "../session/messages.ts";

/** What the user has done since the last request that will make the next one miss the cache. */
export function findPendingChange(branch: readonly SessionEntry[]): string | undefined {
  const index = branch.findLastIndex(hasFigures);
  const level = findThinkingLevel(branch);
  // pi-ai notes the level on a reply only where it is set in the conversation, outside the cached prefix.
  const isInPlace = branch.findLast(hasFigures)?.message.providerThinkingLevel !== undefined && level !== "off";
  if (level !== findThinkingLevel(branch.slice(0, index)) && !isInPlace) return "thinking level changed";
  if (listSealed(branch.slice(index), RESET_ENTRY).some(({ reason }) => reason === "refresh")) return "refresh pending";
}

function findThinkingLevel(entries: readonly SessionEntry[]): string {
  return entries.findLast((entry) => entry.type === "thinking_level_change")?.thinkingLevel ?? "off";
}
