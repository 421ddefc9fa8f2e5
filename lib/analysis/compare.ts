import type { Cause } from "../session/cause.ts";
import type { BreakData } from "../session/entries.ts";
import { findFile, splitSections } from "../session/sections.ts";
import { describeRole, findTool, guessTokens, type Prompt, sameContent, type Snapshot } from "./snapshot.ts";

export type Break = Pick<BreakData, "cause" | "tokens">;

/** The first place where `next` does not extend `previous`. `forced` if either had a forced prompt. */
export function findBreak(previous: Snapshot, next: Snapshot, forced: boolean): Break | undefined {
  const inHead = compareTools(previous, next) ?? compareText(previous, next, forced);
  if (inHead) {
    return {
      cause: inHead,
      tokens: Math.round(guessTokens([[...previous.tools.values()], previous.text, previous.items])),
    };
  }
  const index = previous.items.findIndex((item, i) => !sameContent(item, next.items[i]));
  if (index < 0) return undefined;
  return {
    cause: compareMessages(previous.items, next.items, index),
    tokens: Math.round(guessTokens(previous.items.slice(index))),
  };
}

export function compareTools({ tools: before }: Prompt, { tools: after }: Prompt): Cause | undefined {
  for (const tool of after.keys()) if (!before.has(tool)) return { kind: "tool-added", tool };
  for (const [tool, definition] of before) {
    if (!after.has(tool)) return { kind: "tool-removed", tool };
    if (!sameContent(definition, after.get(tool))) return { kind: "tool-redefined", tool };
  }
  return sameContent([...before.keys()], [...after.keys()]) ? undefined : { kind: "tools-reordered" };
}

export function compareText(previous: Prompt, next: Prompt, forced: boolean): Cause | undefined {
  if (previous.text === next.text) return undefined;
  const [before, after] = [splitSections(previous.text), splitSections(next.text)];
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

function compareMessages(before: unknown[], after: unknown[], index: number): Cause {
  const role = describeRole(before[index]);
  const position = index + 1;
  const where = { role, position, tool: findTool(before, index) };
  const inPlace = index < after.length && describeRole(after[index]) === role;
  const newest = index === before.findLastIndex((item) => describeRole(item) === "user");
  const edited: Cause = { kind: newest ? "message-reverted" : "message-rewritten", ...where };

  if (position === before.length) return inPlace ? edited : { kind: "message-unsaved", ...where };
  if (sameContent(before[index], after[position])) {
    return { kind: "message-inserted", role: describeRole(after[index]), position };
  }
  // Messages such as "ok" repeat, so one that is found further on counts as moved up only if its successor came too.
  const movedUp = before.some((item, i) =>
    i > index && sameContent(item, after[index]) &&
    (i + 1 === before.length || sameContent(before[i + 1], after[position]))
  );
  return inPlace && !movedUp ? edited : { kind: "message-removed", ...where };
}
