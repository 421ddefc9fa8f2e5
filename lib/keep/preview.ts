// This file asks keep's planner what it would do with the next prompt, while pi is idle.
//
// What extensions will add to the system prompt is not known then, and after a restart neither is what they added
// before. So they are taken to do as they did, and the planner sees only pi's own part of the prompt and the layout.

import { buildSessionProjection, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { sameJson } from "../json.ts";
import type { BasePrompt } from "../pi/prompt.ts";
import { findData, isEntry, parseEntry, readLines } from "../session/entries.ts";
import { CHARACTERS_PER_TOKEN, guessTokens, isSystem } from "../session/messages.ts";
import { outline } from "../session/outline.ts";
import type { Situation } from "./arrange.ts";
import { choosePlan, type Layout, type Turn } from "./plan.ts";
import { findLayout } from "./saved.ts";

/**
 * With "same-head", the next request begins as the last did. With "note", the head stays, and a note is added or taken
 * out. With "new-head", the provider reads the conversation again.
 */
export type Preview = "same-head" | "note" | "new-head";

/** The next prompt has no message yet, so its anchor is one that no saved note can have. */
const NEXT_PROMPT = { at: Infinity, sum: 0 };

/** Whether pi's own prompt differs from what it was at the last request. It is undefined if that was not recorded. */
export function isEdited(base: BasePrompt, entries: readonly SessionEntry[]): boolean | undefined {
  const before = findData(entries, "system-pin.sent")?.base;
  const hashes = before && readLines(entries, before.lines);
  return hashes && (before.own !== base.own || !sameJson(hashes, base.hashes));
}

/** Plans a prompt whose own part, `situation.base`, has been edited since the `last` layout. */
export function previewEdit(situation: Situation, last: Layout, entries: readonly SessionEntry[]): Preview | undefined {
  const { base, model, limits, branch } = situation;
  const ownLayout = findOwnLayout(last, model, entries, branch);
  if (!ownLayout) return undefined;
  const conversationChars = countConversationChars(branch);
  const turn: Turn = {
    basis: { ...last.basis, ownPrompt: base.own },
    blocks: outline([base.text], base.opening),
    ownTexts: base.texts,
    limits,
    startsRun: true,
    newest: NEXT_PROMPT,
    hasMessage: ({ at }) => at >= 0,
    isConversationShorter: (characters) => conversationChars < characters,
  };
  // A return to an earlier head is a new head too, so no earlier layout is offered.
  const plan = choosePlan(ownLayout, turn, () => []);
  return plan.reason ? "new-head" : "note";
}

/** Returns the layout as it would be without extensions. A new head has all that pi itself had built at the time. */
function findOwnLayout(
  last: Layout,
  model: string,
  entries: readonly SessionEntry[],
  branch: readonly SessionEntry[],
): Layout | undefined {
  const digest = findLayout(entries, branch, model)?.head;
  const headAt = entries.findIndex((entry) => parseEntry(entry, "system-pin.layout")?.head === digest);
  const records = entries.slice(headAt).filter((entry) => isEntry(entry, "system-pin.sent"));
  const head = readOwnHashes(records.at(0), entries);
  const latest = readOwnHashes(records.at(-1), entries);
  if (!head || !latest) return undefined;
  const ownHashes = new Set(latest);
  const notes = last.notes.map((note) => ({ ...note, hashes: note.hashes.filter((hash) => ownHashes.has(hash)) }));
  return { ...last, head, notes: notes.filter(({ hashes }) => hashes.length > 0) };
}

function readOwnHashes(record: SessionEntry | undefined, entries: readonly SessionEntry[]): number[] | undefined {
  const base = record && parseEntry(record, "system-pin.sent")?.base;
  return base && readLines(entries, base.lines);
}

function countConversationChars(branch: readonly SessionEntry[]): number {
  const messages = buildSessionProjection([...branch]).messages.filter((message) => !isSystem(message));
  const contents = messages.map((message) => "content" in message ? message.content : message);
  return guessTokens(contents) * CHARACTERS_PER_TOKEN;
}
