// One request, from pi's messages to the entries to record and the messages to send.

import type { Tool } from "@earendil-works/pi-ai";
import { type Head, type HeadData, type HeadReason, type NoteData, seal, type Sealed } from "../session/entries.ts";
import { listPatches, type Message } from "../session/messages.ts";
import { composeRequest } from "./compose.ts";
import { decide, type Decision, isAsBuilt } from "./decide.ts";
import { isRefreshed, listSinceHead } from "./ledger/history.ts";
import { type Ledger, listKnownTools, mergeTools, openLedger, readLedger, withNotes } from "./ledger/ledger.ts";
import { storeHead } from "./ledger/stored_head.ts";
import { Anchors } from "./note/anchors.ts";
import { deliversPatches, findLeadingHead, keepPatches } from "./patches.ts";
import { RELAY_TOOL, restoreRelayedCalls } from "./relay/envelope.ts";
import { putsRelayInHead } from "./relay/policy.ts";
import { findWanted, type Turn, type Wanted } from "./turn.ts";

/** A ledger as it is to be sent, and its entries that are not saved yet. */
interface Outcome {
  ledger: Ledger;
  head?: Sealed<HeadData>;
  note?: Sealed<NoteData>;
}

export interface Plan extends Outcome {
  /** The tools that the model may call. */
  tools: Tool[];
  /** Missing where pi's own messages are right as they are. */
  messages?: Message[];
}

/** `known` is the ledger of an earlier plan, which saves reading it again. */
export function planRequest(turn: Turn, known?: Ledger): Plan {
  const wanted = findWanted(turn);
  const anchors = new Anchors(turn);
  const reading = readLedger(turn.branch, turn.model, known);
  const decision: Decision = reading.kind === "open"
    ? decide(reading.ledger, turn, wanted, anchors, "cached")
    : { kind: "new-head", reason: reading.reason };
  const outcome = decision.kind === "new-head"
    ? startHead(decision.reason, reading.ledger, turn, wanted, anchors)
    : goOn(decision);
  return { ...outcome, tools: wanted.tools, messages: toMessages(outcome, turn, wanted, anchors) };
}

function goOn(decision: Exclude<Decision, { kind: "new-head" }>): Outcome {
  const { ledger } = decision;
  if (decision.kind === "hold") return { ledger };
  const note = seal(decision.note);
  return { ledger: withNotes(ledger, [...ledger.notes, note]), note };
}

function startHead(reason: HeadReason, old: Ledger | undefined, turn: Turn, wanted: Wanted, anchors: Anchors): Outcome {
  // A refresh must also end the superseded text in pi's own leading message.
  const folded = !deliversPatches(turn) || isRefreshed(turn.branch);
  const head = folded ? wanted.head : findLeadingHead(turn);
  const relays = putsRelayInHead(reason, turn, wanted);
  const start = (tools: Tool[] | undefined): Ledger => {
    const toolsAdded = relays ? [...tools ?? [], RELAY_TOOL] : tools;
    return startLedger({ reason, folded, relays, head: { ...head, toolsAdded } }, old, turn);
  };

  const known = mergeTools(old ? listKnownTools(old.told) : [], wanted.tools);
  if (reason === "new-tool" && known.length > wanted.tools.length) {
    // Dropped tools stay declared, so that a mode that swaps tools back and forth breaks the head only once.
    const roomy = start(known);
    const decision = decide(roomy, turn, wanted, anchors, "lost");
    if (decision.kind !== "new-head") return { ...goOn(decision), head: roomy.entry };
  }
  const ledger = start(head.toolsAdded);
  return { ledger, head: ledger.entry };
}

function startLedger(
  { head, ...facts }: Pick<HeadData, "reason" | "folded" | "relays"> & { head: Head },
  old: Ledger | undefined,
  turn: Turn,
): Ledger {
  const entry = seal<HeadData>({
    model: turn.model,
    ...facts,
    forced: turn.forced !== undefined,
    // Until a run shows its options, the prompt is still the one that the old head had.
    ownPrompt: turn.ownPrompt ?? old?.entry.ownPrompt ?? null,
    hiddenTools: turn.hiddenTools ?? old?.entry.hiddenTools ?? [],
    lastPatch: listPatches(turn.branch).at(-1)?.timestamp ?? 0,
    head: storeHead(head, turn.branch),
  });
  // A copy, because the ledger outlives the request and later handlers may edit that in place.
  return openLedger(entry, structuredClone(head));
}

function toMessages({ ledger, head }: Outcome, turn: Turn, wanted: Wanted, anchors: Anchors): Message[] | undefined {
  const { relays } = ledger.told;
  const patches = keepPatches(ledger, turn);
  const forcedIsLost = turn.forced?.applied === false;
  if (!relays && !forcedIsLost && isAsBuilt(ledger, wanted, patches)) return undefined;
  const messages = composeRequest(ledger, turn.messages, anchors, patches);
  // A new head declares every tool, so under it earlier calls go by their real names.
  return relays && !head ? restoreRelayedCalls(messages, listSinceHead(turn.branch, turn.model), turn.model) : messages;
}
