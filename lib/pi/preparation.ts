// Some of our entries follow a run's last reply. pi would then prepare another summary than it does without them.

import type { SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import { isOurs } from "../session/entries.ts";
import { isPrompt } from "../session/messages.ts";
import type { SummaryEvent } from "./moments.ts";

/** Mends what pi has prepared, in place. */
export function overlookOurEntries(event: SummaryEvent): void {
  if (event.type === "session_before_compact") return joinTurn(event);
  // A move to the last reply leaves no branch.
  const { entriesToSummarize } = event.preparation;
  if (entriesToSummarize.every(isOurs)) entriesToSummarize.length = 0;
}

/**
 * pi moves the start of the kept messages back from a prompt to our entry, takes that for the middle of a run, and asks
 * for two summaries.
 */
function joinTurn({ preparation, branchEntries }: SessionBeforeCompactEvent): void {
  const kept = branchEntries.slice(branchEntries.findIndex(({ id }) => id === preparation.firstKeptEntryId));
  const first = kept.find((entry) => !isOurs(entry) && entry.type !== "usage");
  if (!preparation.isSplitTurn || !first || first === kept[0] || !isPrompt(first)) return;
  preparation.messagesToSummarize = [...preparation.messagesToSummarize, ...preparation.turnPrefixMessages];
  preparation.turnPrefixMessages = [];
  preparation.isSplitTurn = false;
}
