import type { Cause } from "../session/cause.ts";
import type { BreakData } from "../session/entries.ts";
import { guessTokens } from "../session/messages.ts";
import { findFile, splitSections } from "../session/sections.ts";
import type { Setting } from "../wire/adapter.ts";
import { hasMarker, sameContent } from "../wire/markers.ts";
import type { Declaration, Snapshot } from "../wire/read.ts";
import { type Clues, compareMessages } from "./compare_messages.ts";

export type Break = Pick<BreakData, "cause" | "tokens">;

const SETTINGS: [Setting, Cause["kind"]][] = [
  ["cacheKey", "cache-key"],
  ["thinking", "thinking-level"],
  ["template", "template-arguments"],
  ["toolChoice", "tool-choice"],
];

/** A request as the last handler left it, and as it was sent. Only keep comes between the two. */
export interface Request {
  wanted: Snapshot;
  sent: Snapshot;
}

/** The first place where the `later` request does not extend the `earlier`. */
export function findBreak(earlier: Request, later: Request, clues: Clues): Break | undefined {
  const [previous, next] = [earlier.sent, later.sent];
  const definitions = previous.tools.map(({ definition }) => definition);
  const ofAll = (cause: Cause): Break => ({
    cause,
    tokens: Math.round(guessTokens([definitions, previous.text, previous.items])),
  });
  const inTools = compareTools(previous.tools, next.tools);
  if (inTools) return ofAll(inTools);
  if (previous.text !== next.text) {
    return ofAll(compareText(earlier.wanted.text, later.wanted.text, clues.forced) ?? { kind: "new-head" });
  }

  const { wire, items } = previous;
  // pi-ai holds a patch back until just before the reply, so without one it moves on.
  const end = clues.wasAnswered ? items.length : items.findLastIndex((item) => wire.roleOf(item) !== "system") + 1;
  const index = items.slice(0, end).findIndex((item, i) => !sameContent(item, next.items[i]));
  if (index >= 0) {
    const isKeeps = sameContent(earlier.wanted.items[index], later.wanted.items[index]);
    const cause: Cause = isKeeps
      ? { kind: "note-ended" }
      : compareMessages(earlier.wanted, later.wanted.items, index, clues);
    // Such a provider has stored the prompt only up to the marker, and the marker was on a message that is gone.
    const markerIsLost = cause.kind === "message-unsaved" && items.some(hasMarker);
    return { cause, tokens: Math.round(guessTokens(items.slice(markerIsLost ? 0 : index))) };
  }
  const setting = SETTINGS.find(([name]) => !sameContent(previous.settings[name], next.settings[name]));
  return setting && ofAll({ kind: setting[1] });
}

export function compareTools(previous: readonly Declaration[], next: readonly Declaration[]): Cause | undefined {
  const before = new Map(previous.map((tool) => [tool.name, tool]));
  const after = new Map(next.map((tool) => [tool.name, tool]));
  const added = next.find(({ name }) => !before.has(name));
  if (added) return { kind: "tool-added", tool: added.name };
  const loosened = previous.some(({ name, description, strict }) =>
    strict && after.get(name)?.strict === false && after.get(name)?.description === description
  );
  if (loosened && previous.length === next.length) return { kind: "tools-strictness" };
  for (const { name, definition } of previous) {
    const now = after.get(name);
    if (!now) return { kind: "tool-removed", tool: name };
    if (!sameContent(definition, now.definition)) return { kind: "tool-redefined", tool: name };
  }
  return sameContent([...before.keys()], [...after.keys()]) ? undefined : { kind: "tools-reordered" };
}

export function compareText(previous: string, next: string, forced: boolean): Cause | undefined {
  if (previous === next) return undefined;
  const before = splitSections(previous);
  const after = splitSections(next);
  const changed = [...new Set([...after.keys(), ...before.keys()])]
    .filter((section) => before.get(section) !== after.get(section))
    .map((section) => ({ section, file: findChangedFile(before.get(section) ?? "", after.get(section) ?? "") }));
  // A forced prompt usually contains pi's own, so an edited file is the likelier cause.
  const inFile = changed.find(({ file }) => file);
  const cause: Cause = { kind: forced && !inFile ? "forced-prompt" : "section", ...inFile ?? changed[0] };
  const lines = new Set(next.split(/\r?\n/));
  return previous.split(/\r?\n/).every((line) => lines.has(line)) ? { ...cause, added: true } : cause;
}

function findChangedFile(before: string, after: string): string | undefined {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const line = after.slice(0, same).lastIndexOf("\n") + 1;
  return findFile(after.slice(0, line), after.slice(line) + before.slice(line));
}
