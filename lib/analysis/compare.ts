// This file finds the first place where a request does not extend the one before.

import { sameJson } from "../json.ts";
import type { Cause } from "../session/cause.ts";
import type { HeadFingerprint, ToolFingerprint } from "../session/entries.ts";
import { guessTokens } from "../session/messages.ts";
import { outline } from "../session/outline.ts";
import type { Setting, Wire } from "../wire/adapter.ts";
import { countShared, sameContent } from "../wire/equal.ts";
import { hasBreakpoint } from "../wire/breakpoints.ts";
import { listTexts, type Snapshot, takeSnapshot } from "../wire/read.ts";
import { type Clues, compareMessages } from "./compare_messages.ts";
import { fingerprintHead } from "./fingerprint.ts";

/** `wanted` is a request as the last handler left it, and `sent` is what keep made of that. */
export interface Request {
  wanted: Snapshot;
  sent: Snapshot;
  head: HeadFingerprint;
}

export interface Break {
  cause: Cause;
  /** This estimates what the earlier request held from the first difference on. */
  tokens: number;
  /** The differing texts are missing if the earlier request is known only by its checksums. */
  texts?: [before: string, after: string];
}

const SETTINGS: [Setting, Cause["kind"]][] = [
  ["cacheKey", "cache-key"],
  ["thinking", "thinking-level"],
  ["template", "template-arguments"],
  ["toolChoice", "tool-choice"],
];

export function readRequest(wire: Wire, built: unknown, payload: unknown): Request {
  const sent = takeSnapshot(wire, payload);
  const wanted = built === payload ? sent : takeSnapshot(wire, built);
  return { wanted, sent, head: fingerprintHead(wanted, sent.text) };
}

export function findBreak(earlier: Request, later: Request, clues: Clues): Break | undefined {
  const { wire, items } = earlier.sent;
  const show = (read: (request: Request) => unknown): Break["texts"] => [toText(read(earlier)), toText(read(later))];
  const ofAll = (cause: Cause, read: (request: Request) => unknown): Break => ({
    cause,
    tokens: guessAll(earlier.sent),
    texts: show(read),
  });

  const inTools = compareTools(earlier.head.tools, later.head.tools);
  if (inTools) return ofAll(inTools, ({ sent }) => sent.tools);
  const inText = compareTexts(earlier.head, later.head, clues.forced);
  if (inText?.kind === "new-head") return ofAll(inText, ({ sent }) => sent.text);
  if (inText) return ofAll(markAdded(inText, earlier.wanted.text, later.wanted.text), ({ wanted }) => wanted.text);

  // pi-ai holds a patch back until just before the reply, so without one it moves on.
  const end = clues.wasAnswered ? items.length : items.findLastIndex((item) => wire.roleOf(item) !== "system") + 1;
  const index = countShared(items, later.sent.items);
  if (index >= end) {
    const setting = compareSettings(earlier.head, later.head);
    return setting && ofAll(setting, ({ sent }) => sent.settings);
  }
  const isChangedByKeep = sameContent(earlier.wanted.items[index], later.wanted.items[index]);
  const cause: Cause = isChangedByKeep
    ? { kind: "note-ended" }
    : compareMessages(earlier.wanted, later.wanted.items, index, clues);
  // Such a provider has stored the prompt only up to the cache breakpoint, which was on a message that is gone.
  const breakpointIsLost = cause.kind === "message-unsaved" && items.some(hasBreakpoint);
  const tokens = guessFrom(earlier, breakpointIsLost ? 0 : index);
  const textsOf = ({ sent }: Request): string => listTexts(wire, sent.items[index]).join("\n");
  const isInText = textsOf(earlier) !== textsOf(later);
  return { cause, tokens, texts: show(isInText ? textsOf : ({ sent }) => sent.items[index]) };
}

/** Does the same as `findBreak` where only the `head` of the earlier request and some `sums` of its chain are known. */
export function findBreakSince(
  head: HeadFingerprint,
  sums: Record<number, number>,
  later: Request,
  chain: readonly number[],
  forced: boolean,
): Break | undefined {
  const inHead = compareTools(head.tools, later.head.tools) ?? compareTexts(head, later.head, forced);
  const positions = Object.keys(sums).map(Number);
  const differing = positions.findIndex((at) => sums[at] !== chain[at]);
  if (inHead || differing < 0) {
    const cause = inHead ?? compareSettings(head, later.head);
    return cause && { cause, tokens: guessAll(later.sent) };
  }
  const index = differing === 0 ? 0 : positions[differing - 1] + 1;
  const tokens = guessFrom(later, index);
  return { cause: { kind: "history-changed", position: index + 1 }, tokens };
}

function toText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, 1) ?? "";
}

/** Estimates the tokens of a request's conversation from one item on. */
export function guessFrom({ sent }: Request, index: number): number {
  return Math.round(guessTokens(sent.items.slice(index)));
}

function guessAll({ tools, text, items }: Snapshot): number {
  return Math.round(guessTokens([tools, text, items]));
}

export function compareTools(
  earlier: readonly ToolFingerprint[],
  later: readonly ToolFingerprint[],
): Cause | undefined {
  const before = new Map(earlier.map((tool) => [tool.name, tool]));
  const after = new Map(later.map((tool) => [tool.name, tool]));
  const added = [...after.keys()].filter((name) => !before.has(name));
  const removed = [...before.keys()].filter((name) => !after.has(name));
  const all = added.length + removed.length > 1 ? { tools: { added, removed } } : {};
  if (added.length > 0) return { kind: "tool-added", tool: added[0], ...all };
  if (removed.length > 0) return { kind: "tool-removed", tool: removed[0], ...all };
  const redefined = earlier.filter(({ name, sum }) => after.get(name)!.sum !== sum);
  if (redefined.some(({ name, strict }) => strict && !after.get(name)!.strict)) return { kind: "tools-strictness" };
  if (redefined.length > 0) return { kind: "tool-redefined", tool: redefined[0].name };
  return sameJson([...before.keys()], [...after.keys()]) ? undefined : { kind: "tools-reordered" };
}

function compareTexts(earlier: HeadFingerprint, later: HeadFingerprint, forced: boolean): Cause | undefined {
  if (earlier.sent === later.sent) return undefined;
  return compareSections(earlier.sections, later.sections, forced) ?? { kind: "new-head" };
}

export function compareSections(
  earlier: HeadFingerprint["sections"],
  later: typeof earlier,
  forced: boolean,
): Cause | undefined {
  if (sameJson(earlier, later)) return undefined;
  const before = new Set(earlier.map((part) => JSON.stringify(part)));
  const after = new Set(later.map((part) => JSON.stringify(part)));
  const newParts = later.filter((part) => !before.has(JSON.stringify(part)));
  const lostParts = earlier.filter((part) => !after.has(JSON.stringify(part)));
  const changed = [...newParts, ...lostParts];
  // A forced prompt usually contains pi's own, so an edited file is the likelier cause.
  const { section, file } = changed.find(({ file }) => file) ?? changed[0] ?? {};
  return { kind: forced && !file ? "forced-prompt" : "section", section, file };
}

/** Blocks are compared, and not lines, because a line that is added inside a paragraph or a code block changes it. */
export function markAdded(cause: Cause, before: string, after: string): Cause {
  const listHashes = (text: string): number[] => outline([text]).map(({ hash }) => hash);
  return isSubsequence(listHashes(before), listHashes(after)) ? { ...cause, added: true } : cause;
}

function isSubsequence(some: readonly unknown[], all: readonly unknown[]): boolean {
  let found = 0;
  for (const item of all) if (item === some[found]) found++;
  return found === some.length;
}

function compareSettings(earlier: HeadFingerprint, later: HeadFingerprint): Cause | undefined {
  const setting = SETTINGS.find(([name]) => earlier.settings[name] !== later.settings[name]);
  return setting && { kind: setting[1] };
}
