// A model that takes system messages mid-conversation gets pi's patches, so its first one goes on holding deleted text.

import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import { buildSessionProjection, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { isEntry } from "../session/entries.ts";
import { isReply, isSystem, type Message } from "../session/messages.ts";

/** Folds into the head the patches up to the first request after the latest refresh. */
export function foldRefreshed(messages: Message[], branch: readonly SessionEntry[]): Message[] {
  const refreshAt = branch.findLastIndex((entry) => isEntry(entry, "system-pin.reset"));
  if (refreshAt < 0) return messages;
  const until = branch.slice(refreshAt).find(isReply)?.message.timestamp ?? Infinity;
  const folded = new Set(messages.filter((message) => isSystem(message) && message.timestamp <= until));
  if (folded.size < 2) return messages;
  return [getCurrentSystemMessage([...folded])!, ...messages.filter((message) => !folded.has(message))];
}

/** Whether the last request had patches after its head. A refresh since that request has folded nothing yet. */
export function hasUnfoldedPatches(branch: readonly SessionEntry[]): boolean {
  const answered = branch.slice(0, branch.findLastIndex(isReply) + 1);
  const { messages } = buildSessionProjection([...branch]);
  return foldRefreshed(messages, answered).filter(isSystem).length > 1;
}
