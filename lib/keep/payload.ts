// The last step: pi applies a forced prompt after keep has built the request, and other extensions have their say.

import { type Ledger, textOf } from "./ledger.ts";

/** The texts to look for, as providers send them. */
export interface Expected {
  head: string;
  wanted: string;
  /** The head's sections that the wanted prompt no longer has. */
  superseded: string[];
  notes: string[];
}

export interface Delivery {
  payload: unknown;
  /** What another extension has kept from the payload. */
  missing?: "head" | "notes";
}

export function expect(ledger: Ledger): Expected {
  // pi-ai drops unpaired surrogates.
  const clean = (text: string): string => text.isWellFormed() ? text : text.replace(/\p{Surrogate}/gu, "");
  const [head, wanted] = [textOf(ledger.head), ledger.told.text].map(clean);
  const sections = Object.values(ledger.head.sections ?? { head }).map((text) => clean(text ?? ""));
  const notes = ledger.notes.filter(({ text }) => text).map(({ text }) => clean(text));
  return { head, wanted, superseded: sections.filter((text) => !wanted.includes(text)), notes };
}

/** Puts the kept head back where pi has put the forced prompt. */
export function swapHead(payload: unknown, { head, wanted }: Expected): unknown {
  return mapText(payload, "head", (text) => text === wanted ? head : text);
}

/**
 * Checks that the head and notes are in the payload. A current prompt with notes is still right, but a kept head
 * without them is not, so then the request goes back to the current prompt.
 */
export function deliver(received: unknown, expected: Expected, forced: boolean): Delivery {
  const { head, wanted, superseded, notes } = expected;
  const payload = forced ? swapHead(received, expected) : received;
  // Either prompt may contain the other.
  const isCurrent = (text: string): boolean => text.includes(wanted) && !(head.includes(wanted) && text.includes(head));

  if (!hasNotes(payload, notes)) {
    const current = mapText(received, "head", (text) => {
      if (isCurrent(text)) return text;
      if (text.includes(head)) return text.replace(head, () => wanted);
      return superseded.some((section) => text.includes(section)) ? wanted : text;
    });
    const strip = (text: string): string => notes.reduce((rest, note) => rest.replace(note, WITHDRAWN), text);
    return { payload: mapText(current, "all", strip), missing: "notes" };
  }
  const texts = listText(payload, "head");
  const arrived = head === wanted ||
    !texts.some(isCurrent) && superseded.every((section) => texts.some((text) => text.includes(section)));
  return arrived ? { payload } : { payload, missing: "head" };
}

/** Stands in for a note, since providers reject an empty block. */
const WITHDRAWN = "(The system prompt above is current.)";

function hasNotes(payload: unknown, notes: readonly string[]): boolean {
  if (notes.length === 0) return true;
  const texts = listText(payload, "prompts");
  // Most providers keep each note in a block of its own, in order. Some join the blocks of a message.
  const inOrder = texts.reduce((found, text) => text === notes[found] ? found + 1 : found, 0);
  return notes.slice(inOrder).every((note) => texts.some((text) => text.includes(note)));
}

/** The head is whatever is neither a tool nor part of the conversation. "prompts" adds the user's side of that. */
type Scope = "head" | "prompts" | "all";

function listText(payload: unknown, scope: Scope): string[] {
  const texts: string[] = [];
  mapText(payload, scope, (text) => (texts.push(text), text));
  return texts;
}

/**
 * Maps the strings of a payload in any API's shape, copying only what changes. Bytes, signals and other class
 * instances are left alone.
 */
function mapText(value: unknown, scope: Scope, map: (text: string) => string): unknown {
  if (typeof value === "string") return map(value);
  if (Array.isArray(value)) {
    let copy = value;
    for (let index = 0; index < value.length; index++) {
      const role: unknown = value[index]?.role;
      if (scope === "head" && role !== undefined && role !== "system" && role !== "developer") break;
      if (scope === "prompts" && (role === "assistant" || role === "tool")) continue;
      const item = mapText(value[index], scope, map);
      if (item !== value[index]) (copy === value ? copy = [...value] : copy)[index] = item;
    }
    return copy;
  }
  if (!isPlain(value)) return value;
  let copy = value;
  for (const key in value) {
    if (key === "tools") continue;
    const inner = value[key];
    const item = mapText(inner, scope, map);
    if (!Object.is(item, inner)) copy = { ...copy, [key]: item };
  }
  return copy;
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}
