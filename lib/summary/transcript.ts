import type { EntryRenderer } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import { parseEntry, type SummaryData } from "../session/entries.ts";
import { formatDollars, formatTokens } from "../text.ts";
import { DROPPED, FALLBACK_REASONS } from "../session/fallbacks.ts";

/** A reason for falling back to pi is given once, unless it cost a request. */
export function deservesLine(data: SummaryData, earlier: readonly SummaryData[]): boolean {
  const { aside, aloneTokens, dropped, idleCost } = data;
  if (dropped || idleCost !== undefined) return true;
  if (!aside) return aloneTokens >= COSTLY_TOKENS;
  return aloneTokens > 0 || aside !== "theirs" && earlier.every((summary) => summary.aside !== aside);
}

export function describeSummary(data: SummaryData): string {
  if (data.idleCost !== undefined) {
    const cost = data.idleCost > 0 ? ` for ${formatDollars(data.idleCost)}` : "";
    return `Compacted${cost} before the cache expired. /tree leads back to the whole conversation.`;
  }
  const line = describeOutcome(data);
  return data.dropped
    ? `${line} A summary written earlier in the background was dropped: ${DROPPED[data.dropped]}.`
    : line;
}

function describeOutcome({ aside, read, aloneTokens, ahead }: SummaryData): string {
  if (aside) return `Summary not from the cache: ${FALLBACK_REASONS[aside] ?? "see /system-pin"}.`;
  const alone = `pi would have sent about ${formatTokens(aloneTokens)}`;
  if (ahead) return `Summary written in an earlier pause; ${alone} tokens now.`;
  if (!read || read.cachedTokens === 0 || read.tokens > aloneTokens) {
    const own = `pi's own needs about ${formatTokens(aloneTokens)}`;
    const uncached = `${formatTokens(read?.tokens ?? 0)} uncached tokens`;
    // A server that the user has vouched for reports no cached tokens, whatever it had.
    const outcome = read?.cachedTokens
      ? "missed much of the cache"
      : "had nothing from the cache, by the server's count";
    return `This summary ${outcome}: ${uncached}, where ${own}.`;
  }
  return `Summary from the cache: ${formatTokens(read.tokens)} uncached tokens, where ${alone}.`;
}

/** The TUI redraws the chat after a compaction, which would wipe a notice. An entry stays. */
export const renderSummaryEntry: EntryRenderer = (entry, _options, theme) => {
  const data = parseEntry(entry, "system-pin.summary");
  return data && !data.quiet ? new Text(theme.fg("dim", describeSummary(data)), 1, 0) : undefined;
};
