// These functions reduce a payload of any shape to what its provider's cache depends on.

import { asRecord, type Fields, getAt, isRecord, listRecords } from "../json.ts";
import type { Setting, Wire } from "./adapter.ts";

export interface Snapshot {
  wire: Wire;
  tools: Fields[];
  /** This is the system prompt, which came in as many `blocks`. */
  text: string;
  blocks: number;
  /** This is the conversation after the head, in the provider's own shape, without pi-ai's effort items. */
  items: Fields[];
  settings: Partial<Record<Setting, unknown[]>>;
}

/** Nothing is copied, so a snapshot shows later edits that are made in place. */
export function takeSnapshot(wire: Wire, payload: unknown): Snapshot {
  const all = listRecords(getAt(payload, wire.itemsAt));
  const seen = wire.view ? all.map(wire.view) : all;
  const settings = Object.entries(wire.settingsAt)
    .map(([setting, paths]) => [setting, paths.map((path) => getAt(payload, path))]);
  const texts = listSystemTexts(wire, payload);
  return {
    wire,
    tools: listTools(wire, payload),
    text: texts.join("\n\n"),
    blocks: texts.length,
    items: seen.slice(countLeading(wire, seen)).filter((item) => wire.roleOf(item) !== "effort"),
    settings: Object.fromEntries(settings),
  };
}

/** Returns how many items at the start of the conversation belong to the head. */
export function countLeading(wire: Wire, items: readonly Fields[]): number {
  const start = items.findIndex((item) => wire.roleOf(asRecord(item)) !== "system");
  return start < 0 ? items.length : start;
}

/** Returns the text in items, or in a system prompt. */
export function listTexts(wire: Wire, value: unknown, texts: string[] = []): string[] {
  if (typeof value === "string") {
    texts.push(value);
  } else if (Array.isArray(value)) {
    for (const inner of value) listTexts(wire, inner, texts);
  } else if (isRecord(value)) {
    for (const key of wire.textKeys) {
      if (key in value) listTexts(wire, value[key], texts);
    }
  }
  return texts;
}

/** Returns the texts of the system prompt, of which there are several if it is in blocks. */
export function listSystemTexts(wire: Wire, payload: unknown): string[] {
  const leading = listLeading(wire, payload).map((item) => wire.flatten?.(item) ?? item);
  return listTexts(wire, [wire.systemAt && getAt(payload, wire.systemAt), leading]);
}

export function listTools(wire: Wire, payload: unknown): Fields[] {
  return wire.listTools(asRecord(payload), listLeading(wire, payload));
}

function listLeading(wire: Wire, payload: unknown): Fields[] {
  const items = getAt(payload, wire.itemsAt);
  return Array.isArray(items) ? items.slice(0, countLeading(wire, items)) : [];
}

/** Returns the items after the head, or undefined if the payload has another shape than its API's. */
export function listConversation(wire: Wire, payload: unknown): Fields[] | undefined {
  const items = getAt(payload, wire.itemsAt);
  return Array.isArray(items) && items.every(isRecord) ? items.slice(countLeading(wire, items)) : undefined;
}

export function readOutputLimit(wire: Wire, payload: unknown): number | undefined {
  return wire.outputLimitAt.map((path) => getAt(payload, path)).find((limit) => typeof limit === "number");
}

export function readThinkingBudget(wire: Wire, payload: unknown): number {
  const budget = wire.thinkingBudgetAt && getAt(payload, wire.thinkingBudgetAt);
  return typeof budget === "number" ? budget : 0;
}
