// Which head and notes a request has: those in the model's ledger if that can go on, and otherwise a new head.

import type { Tool } from "@earendil-works/pi-ai";
import { type HeadData, type HeadReason, type NoteData, seal, type Sealed } from "../session/entries.ts";
import { listPatches } from "../session/messages.ts";
import { decide } from "./decide.ts";
import { isRefreshed } from "./ledger/history.ts";
import { type Ledger, listKnownTools, mergeTools, openLedger } from "./ledger/ledger.ts";
import { findGap } from "./ledger/marks.ts";
import { readLedger } from "./ledger/reader.ts";
import { storeHead } from "./ledger/stored_head.ts";
import { deliversPatches, findLeadingHead } from "./patches.ts";
import { RELAY_TOOL } from "./relay/envelope.ts";
import { putsRelayInHead } from "./relay/policy.ts";
import type { Turn } from "./turn.ts";

/** The reasons that say only that the prompt or the tools are not those of the old head. */
const CHANGES: HeadReason[] = ["new-tool", "lost-lines", "own-prompt", "rewritten", "moved"];

/** A ledger as it is to be sent, and its entries that are not saved yet. */
export interface Plan {
  ledger: Ledger;
  head?: Sealed<HeadData>;
  note?: Sealed<NoteData>;
}

/** `cached` is the ledger of an earlier plan, which saves reading it again. */
export function planRequest(turn: Turn, cached?: Ledger): Plan {
  const reading = readLedger(turn.branch, turn.model, cached);
  if (reading.kind === "ended") return startHead(reading.reason, reading.ledger, turn);
  const gap = findGap(reading.ledger, turn);
  if (gap) return startHead(gap, reading.ledger, turn);
  const decision = decide(reading.ledger, turn, "alive");
  return decision.kind === "new-head" ? startHead(decision.reason, reading.ledger, turn) : decision;
}

function startHead(reason: HeadReason, old: Ledger | undefined, turn: Turn): Plan {
  const allTools = mergeTools(listToolsToHold(reason, old, turn), turn.wanted.tools);
  if (allTools.length > turn.wanted.tools.length) {
    const withDropped = startLedger(reason, old, turn, allTools);
    const decision = decide(withDropped, { ...turn, leftBranch: undefined }, "lost");
    if (decision.kind === "go-on") return { ...decision, head: withDropped.entry };
  }
  const ledger = startLedger(reason, old, turn);
  return { ledger, head: ledger.entry };
}

/** With a new tool, dropped ones stay declared, so that a mode that swaps tools back and forth breaks the head once. */
function listToolsToHold(reason: HeadReason, old: Ledger | undefined, { leftBranch, model }: Turn): Tool[] {
  if (!leftBranch) return old && reason === "new-tool" ? listKnownTools(old.told) : [];
  // The provider has cached the head of the branch that was left, so its tools must not change.
  const left = readLedger(leftBranch, model).ledger;
  return left?.entry.reason === "new-tool" && CHANGES.includes(reason) ? listKnownTools(left.told) : [];
}

/** `tools` are declared in place of pi's. */
function startLedger(reason: HeadReason, old: Ledger | undefined, turn: Turn, tools?: Tool[]): Ledger {
  // These two must also end the superseded text in pi's own leading message.
  const folded = !deliversPatches(turn) || isRefreshed(turn.branch) || reason === "lost-lines";
  const own = folded ? turn.wanted.head : findLeadingHead(turn);
  const declared = tools ?? own.toolsAdded;
  const relays = putsRelayInHead(reason, turn);
  const head = { ...own, toolsAdded: relays ? [...declared ?? [], RELAY_TOOL] : declared };
  const entry = seal<HeadData>({
    model: turn.model,
    reason,
    folded,
    relays,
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
