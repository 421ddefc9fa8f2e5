import type { EntryRenderer } from "@earendil-works/pi-coding-agent";
import { Text, TruncatedText } from "@earendil-works/pi-tui";
import { HEAD_ENTRY, NOTE_ENTRY, unseal } from "../../session/entries.ts";
import { printable } from "../../text.ts";

/** A section that changes with every run gets this many lines in the transcript. */
const MAX_STREAK_SHOWN = 2;

/** One dim line for a note, and its text when expanded. */
export const renderNoteEntry: EntryRenderer = (entry, { expanded }, theme) => {
  const note = unseal(entry, NOTE_ENTRY);
  if (!note?.text || !expanded && note.streak > MAX_STREAK_SHOWN) return undefined;
  const again = note.streak === MAX_STREAK_SHOWN ? " again (repeats are hidden)" : "";
  const line = `Prompt change sent as a note${again}: ${printable(note.summary)}`;
  if (!expanded) return new TruncatedText(theme.fg("dim", line), 1, 0);
  const text = note.text.replaceAll("\t", "   ").split(/\r?\n/).map(printable);
  return new Text(theme.fg("dim", [line, ...text].join("\n")), 1, 0);
};

/** A user who has seen other edits go as notes is told why this one did not. */
export const renderHeadEntry: EntryRenderer = (entry, _options, theme) => {
  if (unseal(entry, HEAD_ENTRY)?.reason !== "lost-lines") return undefined;
  const line = "Prompt sent anew: a context file lost lines, and a model would still follow them.";
  return new Text(theme.fg("dim", line), 1, 0);
};
