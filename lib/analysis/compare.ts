import type { Fields } from "../json.ts";
import type { Cause } from "../session/cause.ts";
import type { BreakData } from "../session/entries.ts";
import { guessTokens } from "../session/messages.ts";
import { findFile, splitSections } from "../session/sections.ts";
import type { Wire } from "../wire/adapter.ts";
import { sameContent } from "../wire/markers.ts";
import type { Declaration, Snapshot } from "../wire/read.ts";

export type Break = Pick<BreakData, "cause" | "tokens">;

/** The first place where `next` does not extend `previous`. `forced` if either had a forced prompt. */
export function findBreak(previous: Snapshot, next: Snapshot, forced: boolean): Break | undefined {
  const inHead = compareTools(previous.tools, next.tools) ?? compareText(previous.text, next.text, forced);
  if (inHead) {
    const definitions = previous.tools.map(({ definition }) => definition);
    return { cause: inHead, tokens: Math.round(guessTokens([definitions, previous.text, previous.items])) };
  }
  const index = previous.items.findIndex((item, i) => !sameContent(item, next.items[i]));
  if (index < 0) return undefined;
  return {
    cause: compareMessages(previous.wire, previous.items, next.items, index),
    tokens: Math.round(guessTokens(previous.items.slice(index))),
  };
}

export function compareTools(previous: readonly Declaration[], next: readonly Declaration[]): Cause | undefined {
  const before = new Map(previous.map((tool) => [tool.name, tool]));
  const after = new Map(next.map((tool) => [tool.name, tool]));
  const added = next.find(({ name }) => !before.has(name));
  if (added) return { kind: "tool-added", tool: added.name };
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
  return { kind: forced && !inFile ? "forced-prompt" : "section", ...inFile ?? changed[0] };
}

function findChangedFile(before: string, after: string): string | undefined {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const line = after.slice(0, same).lastIndexOf("\n") + 1;
  return findFile(after.slice(0, line), after.slice(line) + before.slice(line));
}

function compareMessages(wire: Wire, before: Fields[], after: Fields[], index: number): Cause {
  const role = wire.roleOf(before[index]);
  const position = index + 1;
  const where = { role, position, tool: findTool(wire, before, index, after[index]) };
  const inPlace = index < after.length && wire.roleOf(after[index]) === role;
  const newest = index === before.findLastIndex((item) => wire.roleOf(item) === "user");
  const edited: Cause = { kind: newest ? "message-reverted" : "message-rewritten", ...where };

  if (position === before.length) return inPlace ? edited : { kind: "message-unsaved", ...where };
  if (sameContent(before[index], after[position])) {
    return { kind: "message-inserted", role: wire.roleOf(after[index]), position };
  }
  // Messages such as "ok" repeat, so one that is found further on counts as moved up only if its successor came too.
  const movedUp = before.some((item, i) =>
    i > index && sameContent(item, after[index]) &&
    (i + 1 === before.length || sameContent(before[i + 1], after[position]))
  );
  return inPlace && !movedUp ? edited : { kind: "message-removed", ...where };
}

/** The tool whose result, in the item at `index`, is not in `successor`. One item may hold several results. */
function findTool(wire: Wire, items: readonly Fields[], index: number, successor: Fields = {}): string | undefined {
  const kept = wire.listResults(successor);
  const result = wire.listResults(items[index]).find(({ block }, i) => !sameContent(block, kept[i]?.block));
  if (!result) return undefined;
  const calls = items.slice(0, index).flatMap(wire.listCalls);
  const name = result.name ?? calls.findLast(({ id }) => id === result.id)?.name;
  return typeof name === "string" ? name : undefined;
}
