import type { AssistantMessage, SystemMessage } from "@earendil-works/pi-ai";
import type { ContextEvent, SessionEntry, SessionMessageEntry } from "@earendil-works/pi-coding-agent";

/** Any message of a request, as pi hands it to extensions. */
export type Message = ContextEvent["messages"][number];

export function isSystem(message: Message): message is SystemMessage {
  return message.role === "system";
}

export function isReply(entry: SessionEntry): entry is SessionMessageEntry & { message: AssistantMessage } {
  return entry.type === "message" && entry.message.role === "assistant";
}

/** The patches among `entries`, including those that a compaction has folded since. */
export function listPatches(entries: readonly SessionEntry[]): SystemMessage[] {
  const patches: SystemMessage[] = [];
  for (const entry of entries) {
    if (entry.type === "message" && isSystem(entry.message)) patches.push(entry.message);
  }
  return patches;
}

/** Equality as a provider would see it: the order of keys counts. */
export function sameJson(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
