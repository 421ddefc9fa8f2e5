// This file draws the dim line that tells the user where new text of the system prompt has gone.

import type { EntryRenderer } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { type LayoutData, type NoteChange, parseEntry } from "../session/entries.ts";
import { describeTokens } from "../text.ts";

const EVENTS: Record<NoteChange, string> = {
  begins: "New text of the system prompt is sent with this message",
  changes: "Text of the system prompt has changed and is sent with this message",
  ends: "Text that was added to the system prompt is gone again",
};

/** Text that changes at every prompt gets its line once. */
export const renderLayoutEntry: EntryRenderer = (entry, _options, theme) => {
  const layout = parseEntry(entry, "system-pin.layout");
  if (!layout?.change || layout.repeats) return undefined;
  return new Text(theme.fg("dim", `${EVENTS[layout.change]}${describeCost(layout)}.`), 1, 0);
};

function describeCost({ change, reason, rereadTokens }: LayoutData): string {
  if (reason) return ". This request re-reads the conversation";
  if (rereadTokens) return `, so about the last ${describeTokens(rereadTokens)} are read once more`;
  return change === "begins" ? ", so that the cache holds" : "";
}
