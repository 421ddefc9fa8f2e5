// Changed copies of a payload. What does not change is shared, so bytes and signals in it stay what they are.

import { type Fields, getAt, isRecord, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { countLeading } from "./read.ts";

type Rewrite = (text: string) => string;

export function editSystemText(wire: Wire, payload: unknown, edit: Rewrite): unknown {
  const items = listRecords(getAt(payload, wire.itemsAt));
  const leading = countLeading(wire, items);
  const editedItems = items.map((item, index) => index < leading ? editTexts(wire, item, edit) : item);
  const edited = setAt(payload, wire.itemsAt, editedItems);
  if (!wire.systemAt) return edited;
  const system = getAt(payload, wire.systemAt);
  return system === undefined ? edited : setAt(edited, wire.systemAt, editTexts(wire, system, edit));
}

/** Edits what the user and the tools have said. */
export function editInputText(wire: Wire, payload: unknown, edit: Rewrite): unknown {
  const items = listRecords(getAt(payload, wire.itemsAt));
  const edited = items.map((item) => isInput(wire, item) ? editTexts(wire, item, edit) : item);
  return setAt(payload, wire.itemsAt, edited);
}

export function isInput(wire: Wire, item: Fields): boolean {
  const role = wire.roleOf(item);
  return role === "user" || role === "tool";
}

function editTexts(wire: Wire, value: unknown, edit: Rewrite): unknown {
  if (typeof value === "string") return edit(value);
  if (Array.isArray(value)) {
    const blocks = value.map((block) => editTexts(wire, block, edit));
    // Providers reject an empty block.
    return blocks.filter((block, index) => !isEmpty(block) || isEmpty(value[index]));
  }
  if (!isRecord(value)) return value;
  const edited = wire.textKeys.filter((key) => key in value).map((key) => [key, editTexts(wire, value[key], edit)]);
  return { ...value, ...Object.fromEntries(edited) };
}

function isEmpty(block: unknown): boolean {
  return isRecord(block) && block.text === "";
}
