import { estimateTokens } from "@earendil-works/pi-coding-agent";
import { sum } from "../numbers.ts";
import { isSystem, type Message } from "../session/messages.ts";

/** pi's own estimate. */
export function countTokens(messages: readonly Message[]): number {
  return sum(messages, estimateTokens);
}

/** The same, without the head and its patches. */
export function countConversationTokens(messages: readonly Message[]): number {
  return countTokens(messages.filter((message) => !isSystem(message)));
}
