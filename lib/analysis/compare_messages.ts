// This file tells what has happened to a conversation that no longer extends the one before.

import type { Fields } from "../json.ts";
import type { Cause } from "../session/cause.ts";
import type { Message } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { sameContent } from "../wire/equal.ts";
import { listTexts, type Snapshot } from "../wire/read.ts";

/** These facts about two requests do not show in their payloads. */
export interface Clues {
  /** One of the two had a forced prompt. */
  forced: boolean;
  /** The earlier one got its reply. */
  wasAnswered: boolean;
  /** Extensions wrote these messages, for either request. */
  customs: readonly Message[];
  /** Lists the messages that the session holds, as a model gets them. */
  listSaved(): readonly Message[];
}

/** `index` is that of the first item that differs. */
export function compareMessages(
  { wire, items: before }: Snapshot,
  after: Fields[],
  index: number,
  clues: Clues,
): Cause {
  const savedTexts = new Set(clues.listSaved().map(firstText));
  const customs = clues.customs.filter((message) => message.role === "custom");
  const customTypes = new Map(customs.map((message) => [firstText(message), message.customType]));
  const textOf = (item: Fields): string | undefined => listTexts(wire, item)[0];
  const isUnsaved = (item: Fields | undefined): boolean => {
    const text = item && wire.roleOf(item) !== "tool" ? textOf(item) : undefined;
    return text !== undefined && !savedTexts.has(text);
  };
  const describe = (kind: Cause["kind"], item: Fields): Cause => ({
    kind,
    role: wire.roleOf(item),
    position: index + 1,
    customType: customTypes.get(textOf(item) ?? ""),
  });
  const ofOld = (kind: Cause["kind"]): Cause => ({
    ...describe(kind, before[index]),
    tool: findTool(wire, before, index, after[index]),
  });

  const role = wire.roleOf(before[index]);
  const inPlace = index < after.length && wire.roleOf(after[index]) === role;
  const rest = before.slice(index);
  // pi drops its own patches from a request whose prompt is forced.
  if (role === "system" && clues.forced) return { kind: "forced-prompt" };
  if (rest.every(isUnsaved) && (rest.length > 1 || !inPlace)) return ofOld("message-unsaved");
  if (inPlace && before.slice(0, index + 1).every(isUnsaved) && isUnsaved(after[index])) return ofOld("leading-block");
  if (sameContent(before[index], after[index + 1])) {
    return describe("message-inserted", after[index]);
  }
  if (!inPlace || hasMovedUp(rest, after.slice(index))) return ofOld("message-removed");
  const isNewestPrompt = index === before.findLastIndex((item) => wire.roleOf(item) === "user");
  return ofOld(isNewestPrompt ? "message-reverted" : "message-rewritten");
}

/** Messages such as "ok" repeat, so one that is found further on counts as moved up only if its successor came too. */
function hasMovedUp(before: readonly Fields[], [first, second]: readonly Fields[]): boolean {
  return before.some((item, i) => {
    return i > 0 && sameContent(item, first) && (i + 1 === before.length || sameContent(before[i + 1], second));
  });
}

/** Finds the tool whose result, in the item at `index`, is not in `successor`. One item may hold several results. */
function findTool(wire: Wire, items: readonly Fields[], index: number, successor: Fields = {}): string | undefined {
  const kept = wire.listResults(successor);
  const result = wire.listResults(items[index]).find(({ block }, i) => !sameContent(block, kept[i]?.block));
  if (!result) return undefined;
  const calls = items.slice(0, index).flatMap(wire.listCalls);
  const name = result.name ?? calls.findLast(({ id }) => id === result.id)?.name;
  return typeof name === "string" ? name : undefined;
}

/** Returns the first text of a message, which is also the first of its item in any payload. */
function firstText(message: Message): string {
  const content = "content" in message ? message.content ?? "" : "";
  if (typeof content === "string") return content;
  return content.find((block) => block.type === "text")?.text ?? "";
}
