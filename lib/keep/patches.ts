// On a model that takes system messages mid-conversation, pi's own patches keep the cache, and keep leaves the prompt
// to them. It holds back only the changes of tools that such a model cannot take in place.

import {
  getCurrentSystemMessage,
  getCurrentTools,
  resolveTranscriptTools,
  type SystemMessage,
  type Tool,
} from "@earendil-works/pi-ai";
import { sameJson } from "../json.ts";
import type { Head, NoteData } from "../session/entries.ts";
import { isSystem, type Message } from "../session/messages.ts";
import type { Abilities } from "../wire/adapter.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { textOf, toHead } from "./ledger/stored_head.ts";
import { RELAY_NAME } from "./relay/envelope.ts";
import type { Turn } from "./turn.ts";

export interface Patches {
  /** For each of pi's system messages that stays in place, what goes there. */
  inPlace: Map<Message, SystemMessage>;
  /** The tools that the head and those patches declare. */
  declared: Tool[];
  /** Whether every patch is as pi wrote it. */
  untouched: boolean;
}

/** Whether the model will get this request's patches in place: pi has neither forced the prompt nor folded them. */
export function deliversPatches({ abilities, forced, messages, project }: Turn): boolean {
  if (!abilities.patches || forced) return false;
  if (messages.filter(isSystem).length > 1) return true;
  return project().filter((entry) => entry.messages.some(isSystem)).length <= 1;
}

/** The head under which all of a request's patches stay in place. */
export function findLeadingHead({ abilities, messages }: Turn): Head {
  const head = toHead(messages.slice(0, 1).find(isSystem));
  if (abilities.tools === "changes") return head;
  // pi-ai moves into the head whatever the model cannot take in place.
  const { requestTools } = resolveTranscriptTools(messages, "additions");
  const tools = abilities.tools === "none" ? getCurrentTools(messages) : requestTools;
  return { ...head, toolsAdded: tools.length > 0 ? tools : undefined };
}

/** The patches that go with a ledger's head. Undefined if notes must carry the prompt's changes instead. */
export function keepPatches(ledger: Ledger, turn: Turn): Patches | undefined {
  const { entry: { folded, lastPatch = 0 }, head, notes } = ledger;
  const { abilities, messages } = turn;
  if (notes.some((note) => standsInForPatch(note, abilities)) || !deliversPatches(turn)) return undefined;

  const systems = messages.filter(isSystem);
  const isBeforeHead = (patch: SystemMessage): boolean => patch.timestamp <= lastPatch;
  const inHead = systems.filter((patch) => patch === messages[0] || folded && isBeforeHead(patch));
  const built = toHead(getCurrentSystemMessage(inHead));
  if (textOf(built) !== textOf(head)) return undefined;
  if (abilities.tools === "changes" && !sameJson(built.toolsAdded, head.toolsAdded)) return undefined;

  const known = new Set(head.toolsAdded?.map(({ name }) => name));
  // Of the tools that patches added before the head, only those that were still there at its start are declared.
  const survivors = new Set(getCurrentTools(systems.filter((patch) => patch === messages[0] || isBeforeHead(patch))));
  const folding = new Set(inHead);
  const inPlace = new Map<Message, SystemMessage>();
  for (const patch of systems.filter((patch) => !folding.has(patch))) {
    const mayAdd = (tool: Tool): boolean =>
      abilities.tools === "additions" && !known.has(tool.name) && (!isBeforeHead(patch) || survivors.has(tool));
    const sent = abilities.tools === "changes" ? patch : holdTools(patch, mayAdd);
    inPlace.set(patch, sent);
    for (const { name } of sent.toolsAdded ?? []) known.add(name);
  }
  const leading: SystemMessage = { role: "system", ...head, timestamp: 0 };
  return {
    inPlace,
    declared: getCurrentTools([leading, ...inPlace.values()]),
    untouched: inHead.length <= 1 && (abilities.tools === "none" || [...inPlace].every(([was, is]) => was === is)),
  };
}

/** Whether a note has told the model something that pi's patches would tell it a second time. */
function standsInForPatch({ edits, forced, tools }: NoteData, abilities: Abilities): boolean {
  if (edits.length > 0 || forced || abilities.tools === "changes") return true;
  return tools.some(({ name }) => name !== RELAY_NAME);
}

/** The patch without its removals of tools, and with only those additions that may go in place. */
function holdTools(patch: SystemMessage, mayAdd: (tool: Tool) => boolean): SystemMessage {
  const { toolsAdded = [], toolsRemoved = [], ...rest } = patch;
  const added = toolsAdded.filter(mayAdd);
  if (added.length === toolsAdded.length && toolsRemoved.length === 0) return patch;
  return added.length > 0 ? { ...rest, toolsAdded: added } : rest;
}
