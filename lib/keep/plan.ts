// One request, from pi's messages to the entries to record and the messages to send.

import { type Head, type HeadData, type HeadReason, type NoteData, seal, type Sealed } from "../session/entries.ts";
import { listPatches, type Message } from "../session/messages.ts";
import { Anchors } from "./anchors.ts";
import { composeRequest } from "./compose.ts";
import { decide, type Decision, isAsBuilt } from "./decide.ts";
import { storeHead } from "./heads.ts";
import { isRefreshed } from "./history.ts";
import { type Ledger, mergeTools, openLedger, readLedger, withNotes } from "./ledger.ts";
import { deliversPatches, findLeadingHead, keepPatches } from "./patches.ts";
import { findWanted, type Turn, type Wanted } from "./turn.ts";

/** A ledger as it is to be sent, and its entries that are not saved yet. */
interface Outcome {
  ledger: Ledger;
  head?: Sealed<HeadData>;
  note?: Sealed<NoteData>;
}

export interface Plan extends Outcome {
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
  return { ...outcome, messages: toMessages(outcome.ledger, turn, wanted, anchors) };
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
  const start = (head: Head): Ledger => startLedger({ reason, folded, head }, old, turn);

  const declared = mergeTools(old?.told.declared ?? [], wanted.tools);
  if (reason === "new-tool" && declared.length > wanted.tools.length) {
    // Dropped tools stay declared, so that a mode that swaps tools back and forth breaks the head only once.
    const roomy = start({ ...head, toolsAdded: declared });
    const decision = decide(roomy, turn, wanted, anchors, "lost");
    if (decision.kind !== "new-head") return { ...goOn(decision), head: roomy.entry };
  }
  const ledger = start(head);
  return { ledger, head: ledger.entry };
}

function startLedger(
  { reason, folded, head }: { reason: HeadReason; folded: boolean; head: Head },
  old: Ledger | undefined,
  turn: Turn,
): Ledger {
  const entry = seal<HeadData>({
    model: turn.model,
    reason,
    forced: turn.forced !== undefined,
    // Until a run shows its options, the prompt is still the one that the old head had.
    ownPrompt: turn.ownPrompt ?? old?.entry.ownPrompt ?? null,
    hiddenTools: turn.hiddenTools ?? old?.entry.hiddenTools ?? [],
    lastPatch: listPatches(turn.branch).at(-1)?.timestamp ?? 0,
    folded,
    seenBy: turn.earlierEditors,
    head: storeHead(head, turn.branch),
  });
  // A copy, because the ledger outlives the request and later handlers may edit that in place.
  return openLedger(entry, structuredClone(head));
}

function toMessages(ledger: Ledger, turn: Turn, wanted: Wanted, anchors: Anchors): Message[] | undefined {
  const patches = keepPatches(ledger, turn);
  const forcedIsLost = turn.forced?.applied === false;
  if (!forcedIsLost && isAsBuilt(ledger, wanted, patches)) return undefined;
  return composeRequest(ledger, turn.messages, anchors, patches);
}
