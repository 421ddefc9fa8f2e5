// When a tool that the head lacks is relayed through `call_tool`, and when a new head is better.

import type { Tool } from "@earendil-works/pi-ai";
import { countConversationTokens, countTokens } from "../../host/tokens.ts";
import { HEAD_ENTRY, type HeadReason, listSealed, RELAY_ENTRY } from "../../session/entries.ts";
import { isReply, modelOf } from "../../session/messages.ts";
import { areNotesUnsafe, hasHazard, isBeingCut, listSinceHead, listSinceRefresh } from "../ledger/history.ts";
import type { Told } from "../ledger/ledger.ts";
import type { Turn } from "../turn.ts";
import { writesCallAsText } from "./calls.ts";

/** Reading less than this again costs less than the risk that the model fumbles a relayed call. */
const MIN_TOKENS_TO_RELAY = 4_000;

/** After these, `call_tool` is suspect, or the provider has cached pi's own head. */
const WITHOUT_RELAY: HeadReason[] = ["rejected", "relay-failed", "unbuilt", "patched"];

/** Whether the model's last two relayed calls were both wrong, or its last reply has one written as text. */
export function failsAtRelaying({ branch, model }: Turn, late: readonly Tool[]): boolean {
  if (late.length === 0) return false;
  const recent = listSinceHead(branch, model);
  const relays = listSealed(recent, RELAY_ENTRY).filter((relay) => relay.model === model);
  const lastTwo = relays.flatMap(({ calls }) => calls).slice(-2);
  if (lastTwo.length === 2 && lastTwo.every(({ wrong }) => wrong)) return true;
  // In a model that has just got one right, such text is more likely code that uses the same name.
  if (lastTwo.at(-1)?.wrong === false) return false;
  const last = recent.filter(isReply).findLast(({ message }) => modelOf(message) === model);
  return last !== undefined && writesCallAsText(last.message, late);
}

export function putsRelayInHead(reason: HeadReason, turn: Turn): boolean {
  // A model that takes tools in place gets `call_tool` there too, when it needs it.
  const takesInPlace = turn.abilities.tools !== "none" && !turn.forced;
  if (takesInPlace || turn.wanted.tools.length === 0 || WITHOUT_RELAY.includes(reason)) return false;
  // It stays where notes have become unsafe: to take it out would cost a re-read that pi alone does not pay.
  return turn.lateTools === true && !hasFailedBefore(turn);
}

/** Whether these late tools go in a note. Unless the setting is false, a head that has `call_tool` goes on using it. */
export function shouldRelay(late: readonly Tool[], told: Told, turn: Turn): boolean {
  const isOn = turn.lateTools ?? told.relays;
  if (!isOn || !isRelaySafe(turn) || late.some(needsConstraint)) return false;
  const headTokens = countTokens([{ role: "system", ...turn.wanted.head, timestamp: 0 }]);
  return headTokens + countConversationTokens(turn.messages) >= MIN_TOKENS_TO_RELAY;
}

function hasFailedBefore({ branch, model }: Turn): boolean {
  const heads = listSealed(listSinceRefresh(branch), HEAD_ENTRY);
  return heads.some((head) => head.model === model && head.reason === "relay-failed");
}

/** A definition in a note would get past an extension that edits or hides the head's tools. */
function isRelaySafe(turn: Turn): boolean {
  const { branch, model } = turn;
  if (hasFailedBefore(turn) || isBeingCut(branch, model)) return false;
  return !hasHazard(branch, "tools-edited") && !areNotesUnsafe(branch);
}

/** Whether the tool relies on the provider to enforce its input, which it cannot do through a relay. */
function needsConstraint({ constrainedSampling: sampling }: Tool): boolean {
  return !!sampling && (sampling.type === "grammar" || sampling.strict === "require");
}
