// One request, from pi's messages to the entries to record and the messages to send.

import { getCurrentSystemMessage, type SystemMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Head, type HeadData, type HeadReason, type NoteData, seal, type Sealed } from "../session/entries.ts";
import { isSystem, listPatches, type Message, sameJson } from "../session/messages.ts";
import type { Abilities } from "../models.ts";
import { Anchors } from "./anchors.ts";
import { decide, type Wanted } from "./decide.ts";
import { type Ledger, mergeTools, openLedger, readLedger, storeHead, textOf, withNotes } from "./ledger.ts";
import { buildRequest, listStanding } from "./request.ts";

export interface Request extends Pick<Wanted, "ownPrompt" | "hiddenTools"> {
  model: string;
  abilities: Abilities;
  branch: readonly SessionEntry[];
  messages: readonly Message[];
  /** The wanted forced prompt. `lost` if pi will not apply it, as in a custom run before 1.2. */
  forced?: { text: string; lost: boolean };
  /** The ledger of an earlier plan, which saves reading it again. */
  known?: Ledger;
}

export interface Plan {
  head?: Sealed<HeadData>;
  note?: Sealed<NoteData>;
  ledger: Ledger;
  /** Missing where pi's own messages are right as they are. */
  messages?: Message[];
}

type Entries = Pick<Plan, "head" | "note">;

export function planRequest(request: Request): Plan {
  const { abilities, branch, messages, forced, ownPrompt, hiddenTools } = request;
  const reading = readLedger(branch, request.model, request.known);
  const built = toHead(getCurrentSystemMessage(messages));

  if (abilities.patches && !forced && !isFolded(request)) {
    // pi's own patches keep the cache. The head is only noted down, for a later request that is forced or folded.
    const leading = toHead(messages.slice(0, 1).find(isSystem));
    const head = abilities.tools ? leading : { ...leading, toolsAdded: built.toolsAdded };
    if (!reading.ended && reading.ledger.notes.length === 0 && sameJson(reading.ledger.head, head)) return reading;
    const ledger = startLedger(request, head, "patched");
    return { ledger, head: ledger.entry };
  }

  const head = forced ? { content: forced.text, toolsAdded: built.toolsAdded } : built;
  const wanted = { text: textOf(head), tools: head.toolsAdded ?? [], forced: !!forced, ownPrompt, hiddenTools };
  const anchors = new Anchors(branch, messages);

  const finish = (ledger: Ledger, entries: Entries): Plan => {
    const asBuilt = !forced?.lost && ledger.notes.every(({ anchor }) => !anchor) &&
      textOf(ledger.head) === wanted.text && sameJson(ledger.head.toolsAdded, head.toolsAdded);
    return { ...entries, ledger, messages: asBuilt ? undefined : buildRequest(ledger, messages, anchors) };
  };
  const extend = (ledger: Ledger, broken: boolean, entries: Entries = {}): Plan | HeadReason => {
    const decision = decide(ledger, { wanted, messages, anchors, takesTools: abilities.tools, broken });
    if (typeof decision === "string") return decision;
    if (!decision) return finish(ledger, entries);
    const note = seal(decision);
    return finish(withNotes(ledger, [...ledger.notes, note]), { ...entries, note });
  };
  const restart = (reason: HeadReason): Plan => {
    const ledger = startLedger(request, head, reason);
    return finish(ledger, { head: ledger.entry });
  };

  if (reading.ended) return restart(reading.ended);
  const standing = withNotes(reading.ledger, listStanding(reading.ledger.notes, anchors));
  let outcome = extend(standing, standing.notes.length < reading.ledger.notes.length);
  if (outcome === "new-tool") {
    // Dropped tools stay declared, so that a mode that swaps tools back and forth breaks the head only once.
    const toolsAdded = mergeTools(standing.told.declared, wanted.tools);
    if (toolsAdded.length > wanted.tools.length) {
      const ledger = startLedger(request, { ...head, toolsAdded }, outcome);
      outcome = extend(ledger, true, { head: ledger.entry });
    }
  }
  return typeof outcome === "string" ? restart(outcome) : outcome;
}

function toHead(message: SystemMessage | undefined): Head {
  return { content: message?.content ?? "", sections: message?.sections, toolsAdded: message?.toolsAdded };
}

/** Whether the request has one system message where the session has several. */
function isFolded({ branch, messages }: Request): boolean {
  if (messages.filter(isSystem).length > 1) return false;
  const compaction = branch.findLastIndex((entry) => entry.type === "compaction");
  return listPatches(branch.slice(compaction + 1)).length > (compaction < 0 ? 1 : 0);
}

function startLedger(request: Request, head: Head, reason: HeadReason): Ledger {
  const { model, forced, ownPrompt = null, hiddenTools = [], branch } = request;
  const entry = seal({ model, reason, forced: !!forced, ownPrompt, hiddenTools, head: storeHead(head, branch) });
  // A copy, because the ledger outlives the request and later handlers may edit that in place.
  return openLedger(entry, structuredClone(head));
}
