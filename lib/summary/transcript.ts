import type { EntryRenderer } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { SUMMARY_ENTRY, type SummaryData, unseal } from "../session/entries.ts";
import { formatTokens } from "../text.ts";
import { ASIDES } from "./aside.ts";

export function describeSummary({ aside, read, aloneTokens }: SummaryData): string {
  if (aside) return `Summary not from the cache: ${ASIDES[aside] ?? "see /system-pin"}.`;
  const alone = `pi would have read about ${formatTokens(aloneTokens)}`;
  if (!read || read.cachedTokens === 0) return `Summary asked at the end of the conversation; ${alone} tokens.`;
  return `Summary from the cache: read ${formatTokens(read.tokens)} tokens, where ${alone}.`;
}

/** The TUI redraws the chat after a compaction, which would wipe a notice. An entry stays. */
export const renderSummaryEntry: EntryRenderer = (entry, _options, theme) => {
  const data = unseal(entry, SUMMARY_ENTRY);
  return data && new Text(theme.fg("dim", describeSummary(data)), 1, 0);
};
