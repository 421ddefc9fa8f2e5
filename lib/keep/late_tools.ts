// When a tool that the head lacks is relayed through `call_tool`, and when a new head is better.

import type { Tool } from "@earendil-works/pi-ai";
import { countConversationTokens, countTokens } from "../host/tokens.ts";
import { type HeadReason, listSealed, RELAY_ENTRY } from "../session/entries.ts";
import { hasHazard, isBeingCut, listSinceRefresh } from "./history.ts";
import type { Turn, Wanted } from "./turn.ts";

/** Reading less than this again costs less than the risk that the model fumbles a relayed call. */
const MIN_TOKENS_TO_RELAY = 4_000;

/** Heads that must be pi's own to the byte: the provider may have refused `call_tool`, or has pi's head cached. */
const WITHOUT_RELAY: HeadReason[] = ["rejected", "unbuilt", "patched"];

/** Whether the model's last two relayed calls were both wrong. Nothing is relayed after that, so it stays true. */
export function failsAtRelaying({ branch, model }: Turn): boolean {
  const relays = listSealed(listSinceRefresh(branch), RELAY_ENTRY).filter((relay) => relay.model === model);
  const lastTwo = relays.flatMap(({ calls }) => calls).slice(-2);
  return lastTwo.length === 2 && lastTwo.every(({ wrong }) => wrong);
}

/** A definition in a note would get past an extension that edits or hides the head's tools. */
export function mayRelay(turn: Turn): boolean {
  const { branch, model } = turn;
  if (!turn.relaying().allowed || failsAtRelaying(turn) || isBeingCut(branch, model)) return false;
  return !hasHazard(branch, "tools-edited") && !hasHazard(branch, "prompt-edited");
}

export function putsRelayInHead(reason: HeadReason, turn: Turn, wanted: Wanted): boolean {
  // A model that takes tools in place gets `call_tool` there too, when it needs it.
  const takesInPlace = turn.abilities.tools !== "none" && !turn.forced;
  if (takesInPlace || wanted.tools.length === 0 || WITHOUT_RELAY.includes(reason)) return false;
  return (reason === "new-tool" || turn.relaying().expected) && mayRelay(turn);
}

export function isWorthRelaying(late: readonly Tool[], turn: Turn, wanted: Wanted): boolean {
  if (!turn.relaying().insisted && late.some(needsConstraint)) return false;
  const headTokens = countTokens([{ role: "system", ...wanted.head, timestamp: 0 }]);
  return headTokens + countConversationTokens(turn.messages) >= MIN_TOKENS_TO_RELAY;
}

/** Whether the tool relies on the provider to enforce its input, which it cannot do through a relay. */
function needsConstraint({ constrainedSampling: sampling }: Tool): boolean {
  return !!sampling && (sampling.type === "grammar" || sampling.strict === "require");
}
