// What the model has yet to learn: the difference between what it was told and what pi wants.

import { getToolStateChanges, type Tool } from "@earendil-works/pi-ai";
import { type Change, findChanges } from "./changes.ts";
import type { Told } from "./ledger.ts";
import type { Patches } from "./patches.ts";
import type { Wanted } from "./turn.ts";

export interface News {
  /** The prompt that the model is to have. Where patches carry it, that is the one that it was told. */
  text: string;
  changes: Change[];
  /** Tools that are new or redefined. */
  fresh: Tool[];
  /** Whether one of those replaces a definition. */
  redefines: boolean;
  /** The names of the tools that have gone, and of those that are back. */
  off: string[];
  on: string[];
  /** All tools that the model knows and must not call. */
  dropped: string[];
}

export function findNews(told: Told, wanted: Wanted, patches: Patches | undefined): News {
  const text = patches ? told.text : wanted.text;
  const known = patches ? patches.declared : told.declared;
  const { toolsAdded: fresh, toolsRemoved: gone } = getToolStateChanges(known, wanted.tools);
  const available = new Set(wanted.tools.map(({ name }) => name));
  const dropped = gone.map(({ name }) => name).filter((name) => !available.has(name));
  return {
    text,
    changes: text === told.text ? [] : findChanges(told.text, text),
    fresh,
    redefines: gone.length > dropped.length,
    off: dropped.filter((name) => !told.dropped.includes(name)),
    on: told.dropped.filter((name) => available.has(name)),
    dropped,
  };
}

export function hasToolNews({ fresh, off, on }: News): boolean {
  return fresh.length + off.length + on.length > 0;
}

/** Whether something leaves the prompt or the tools. */
export function removesAny({ changes, off, redefines }: News): boolean {
  return off.length > 0 || redefines || changes.some(({ removed }) => removed !== "");
}
