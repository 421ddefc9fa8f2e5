import type { EntryRenderer } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { type NoteChange, parseEntry } from "../session/entries.ts";

const LINES: Record<NoteChange, string> = {
  begins: "New text of the system prompt goes with this prompt, as a note, so that the cache holds.",
  changes: "Text of the system prompt has changed, and goes with this prompt, as a note.",
  ends: "A note is no longer wanted, and has been taken out.",
};

/** Text that changes at every prompt gets its line once. */
export const renderLayoutEntry: EntryRenderer = (entry, _options, theme) => {
  const { change, repeats } = parseEntry(entry, "system-pin.layout") ?? {};
  return change && !repeats ? new Text(theme.fg("dim", LINES[change]), 1, 0) : undefined;
};
