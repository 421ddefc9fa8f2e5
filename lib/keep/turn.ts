// One request, as keep is asked to build it.

import { getCurrentSystemMessage, type Tool } from "@earendil-works/pi-ai";
import type { ProjectedSessionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Head } from "../session/entries.ts";
import type { Message } from "../session/messages.ts";
import type { Abilities } from "../wire/adapter.ts";
import { textOf, toHead } from "./ledger/stored_head.ts";
import type { Anchors } from "./note/anchors.ts";

export interface Turn {
  model: string;
  abilities: Abilities;
  branch: readonly SessionEntry[];
  /** The saved entries from which pi has built the request. Most requests do not need them. */
  project(): readonly ProjectedSessionEntry[];
  messages: readonly Message[];
  anchors: Anchors;
  wanted: Wanted;
  /** The wanted forced prompt. It is not `applied` where pi loses it, as in a custom run before 1.2. */
  forced?: { text: string; applied: boolean };
  /** These two are unknown until a run has shown its prompt options. */
  ownPrompt?: number;
  hiddenTools?: string[];
  /** Whether keep can put its head in the payload before other extensions see that. */
  canSwapHead: boolean;
  /** Whether the lifetime that the model's catalogue entry states has passed since its cache was last used. */
  cacheHasExpired: boolean;
  /** A branch that the user has left, if the model's latest head is there. It ends with that head. */
  leftBranch?: readonly SessionEntry[];
  /** The setting, or false if the relay cannot work or another extension has a tool named `call_tool`. */
  lateTools?: boolean;
}

/** What pi wants the model to know. */
interface Wanted {
  head: Head;
  text: string;
  tools: Tool[];
}

export function findWanted(messages: readonly Message[], forced: string | undefined): Wanted {
  const built = toHead(getCurrentSystemMessage(messages));
  const head = forced === undefined ? built : { content: forced, toolsAdded: built.toolsAdded };
  return { head, text: textOf(head), tools: head.toolsAdded ?? [] };
}
