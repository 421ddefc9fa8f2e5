import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { BREAK_ENTRY, type BreakData, HEAD_ENTRY, unseal } from "../session/entries.ts";
import type { Break } from "../analysis/compare.ts";
import { countPromptTokens } from "../session/messages.ts";
import { adviceFor, describeCause } from "../analysis/wording.ts";
import { formatTokens } from "../text.ts";

const COSTLY_TOKENS = 4_000;

/**
 * The notice for a break, if it was costly, avoidable and the first of its kind in the session.
 * `recent` holds the entries since the previous reply.
 */
export function composeNotice(
  { cause, tokens }: Break,
  usage: Usage,
  recent: readonly SessionEntry[],
  listEntries: () => readonly SessionEntry[],
): string | undefined {
  // A server that has several prefixes cached may not have re-read anything.
  const reread = countPromptTokens(usage) > 0 ? Math.min(tokens, usage.input + usage.cacheWrite) : tokens;
  if (reread < COSTLY_TOKENS) return undefined;
  const newHead = recent.map((entry) => unseal(entry, HEAD_ENTRY)).findLast((head) => head)?.reason;
  if (newHead && ["refresh", "own-prompt", "notes-size", "rejected", "damaged"].includes(newHead)) return undefined;
  const told = listEntries().some((entry) => {
    // The checksum is the slow part, and few entries were noticed.
    const data = entry.type === "custom" && (entry.data as Partial<BreakData> | undefined)?.noticed &&
      unseal(entry, BREAK_ENTRY);
    return data && data.cause.kind === cause.kind;
  });
  if (told) return undefined;
  const what = `Cache break, ${describeCause(cause)}. About ${formatTokens(reread)} tokens were re-read.`;
  return `${what} ${adviceFor(cause, newHead)} More in /system-pin.`;
}
