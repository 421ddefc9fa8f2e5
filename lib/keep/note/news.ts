// What the model has yet to learn: the difference between what it was told and what pi wants.

import { getToolStateChanges, type Tool } from "@earendil-works/pi-ai";
import { listKnownTools, type Told } from "../ledger/ledger.ts";
import type { Patches } from "../patches.ts";
import { RELAY_TOOL } from "../relay/envelope.ts";
import type { Turn } from "../turn.ts";
import { type Change, findChanges } from "./changes.ts";

/** The sections in which pi gives each tool a line, and its guidelines. */
const TOOL_SECTIONS = ["tools", "rules"];

export interface News {
  /** The prompt that the head and notes are to add up to. It does not change where pi's patches carry the changes. */
  text: string;
  changes: Change[];
  /** New or redefined tools that the model takes in place, and those that it cannot. */
  inPlace: Tool[];
  late: Tool[];
  /** Whether one of those replaces a definition. */
  redefines: boolean;
  /** Whether the model has `call_tool`, or gets it in place now. */
  relays: boolean;
  /** The names of the tools that have gone, and of those that are back. */
  off: string[];
  on: string[];
  /** All tools that the model knows and must not call. */
  dropped: string[];
}

export function findNews(told: Told, patches: Patches | undefined, turn: Turn): News {
  const { wanted } = turn;
  const text = patches ? told.text : wanted.text;
  const known = listKnownTools(told, patches?.declared);
  const knownNames = new Set(known.map(({ name }) => name));
  const available = new Set(wanted.tools.map(({ name }) => name));
  // A tool whose declaration has gone with pi's patches is still one that the model was told not to call.
  const dropped = [...new Set([...knownNames, ...told.dropped])].filter((name) => !available.has(name));

  const fresh = getToolStateChanges(known, wanted.tools).toolsAdded;
  // pi moves every declaration into the head of a forced prompt.
  const takes = turn.forced ? "none" : turn.abilities.tools;
  const goesInPlace = ({ name }: Tool): boolean =>
    takes === "changes" || takes === "additions" && !knownNames.has(name);
  const late = fresh.filter((tool) => !goesInPlace(tool));
  // A model that takes added tools in place cannot take a redefined one there, but it can take `call_tool`.
  const getsRelay = late.length > 0 && takes === "additions" && !told.relays;
  return {
    text,
    changes: text === told.text ? [] : findChanges(told.text, text),
    inPlace: [...fresh.filter(goesInPlace), ...getsRelay ? [RELAY_TOOL] : []],
    late,
    redefines: fresh.some(({ name }) => knownNames.has(name)),
    relays: told.relays || getsRelay,
    off: dropped.filter((name) => !told.dropped.includes(name)),
    on: told.dropped.filter((name) => available.has(name)),
    dropped,
  };
}

export function hasToolNews({ inPlace, late, off, on }: News): boolean {
  return inPlace.length + late.length + off.length + on.length > 0;
}

/** Whether the news is of tools and their own prompt lines, and nothing else. */
export function isOnlyOnTools(news: News): boolean {
  return hasToolNews(news) && news.changes.every(isInToolSection);
}

export function isInToolSection({ piece }: Change): boolean {
  return piece.kind === "section" && TOOL_SECTIONS.includes(piece.name);
}

/** Whether something leaves the prompt or the tools. */
export function removesAny({ changes, off, redefines }: News): boolean {
  return off.length > 0 || redefines || changes.some(({ removed }) => removed !== "");
}
