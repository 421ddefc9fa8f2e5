// These functions return changed copies of a payload. What does not change is shared, so that bytes and signals in it
// stay what they are.

import { type Fields, getAt, isRecord, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { countLeading } from "./read.ts";

/** Puts `texts` in the places of those that `listSystemTexts` gives. */
export function replaceSystemTexts(wire: Wire, payload: unknown, texts: readonly string[]): unknown {
  let next = 0;
  const replace = (value: unknown): unknown => editTexts(wire, value, () => texts[next++]);
  const system = wire.systemAt && getAt(payload, wire.systemAt);
  const edited = wire.systemAt && system !== undefined ? setAt(payload, wire.systemAt, replace(system)) : payload;

  const items = listRecords(getAt(payload, wire.itemsAt));
  const count = countLeading(wire, items);
  const leading = listRecords(replace(items.slice(0, count).map((item) => wire.flatten?.(item) ?? item)));
  return setAt(edited, wire.itemsAt, [...leading, ...items.slice(count)]);
}

/** Puts each text in front of that of its message. Positions count from the first item after the head. */
export function prefixMessages(
  wire: Wire,
  payload: unknown,
  prefixes: readonly { at: number; text: string }[],
): unknown {
  if (prefixes.length === 0) return payload;
  const items = listRecords(getAt(payload, wire.itemsAt));
  const leading = countLeading(wire, items);
  for (const { at, text } of prefixes.toReversed()) {
    let seen = 0;
    const prefixFirst = (own: string): string => seen++ === 0 ? `${text}\n\n${own}` : own;
    items[leading + at] = editTexts(wire, items[leading + at], prefixFirst);
  }
  return setAt(payload, wire.itemsAt, items);
}

function editTexts<Value>(wire: Wire, value: Value, edit: (text: string) => string): Value {
  if (typeof value === "string") return edit(value) as Value;
  if (Array.isArray(value)) {
    const blocks = value.map((block) => editTexts(wire, block, edit));
    // Providers reject an empty block.
    return blocks.filter((block, index) => !isEmpty(block) || isEmpty(value[index])) as Value;
  }
  if (!isRecord(value)) return value;
  const edited: Fields = { ...value };
  for (const key of wire.textKeys) {
    if (key in value) edited[key] = editTexts(wire, value[key], edit);
  }
  return edited as Value;
}

function isEmpty(block: unknown): boolean {
  if (!isRecord(block) || block.toolsAdded || block.tools) return false;
  return block.text === "" || block.content === "" || Array.isArray(block.content) && block.content.length === 0;
}
