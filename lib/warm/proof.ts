// No other extension sees a side request. So warm sends only messages that it can show to have gone out before, exactly
// as it would send them itself.

import { crc32 } from "node:zlib";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ProjectedSessionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isEntry, type Sealed, SENT_ENTRY, type SentData, unseal } from "../session/entries.ts";
import { isReply, isSystem, type Message } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { takeSnapshot } from "../wire/read.ts";

/** Covers the server's address and all that reaches the prompt. Undefined on an API without an adapter. */
export function digestPayload(model: Model<Api>, payload: unknown): number | undefined {
  const wire = wireOf(model.api);
  if (!wire) return undefined;
  const { tools, text, items, settings } = takeSnapshot(wire, payload);
  // A fork has another cache key, and the same prompt.
  return crc32(JSON.stringify([model.baseUrl, tools, text, items, { ...settings, cacheKey: undefined }]));
}

/** The record of the session's last request. Undefined if there has been a reply since. */
export function findLastSent(entries: readonly SessionEntry[]): Sealed<SentData> | undefined {
  const last = entries.findLast((entry) => isReply(entry) || isEntry(entry, SENT_ENTRY));
  return last && unseal(last, SENT_ENTRY);
}

/** The start of the `next` request that holds only summaries and what the `proven` one, or its reply, held. */
export function listProvenMessages(
  next: readonly ProjectedSessionEntry[],
  proven: readonly ProjectedSessionEntry[],
): Message[] {
  const provenIds = new Set(proven.map(({ sourceEntry }) => sourceEntry.id));
  const isSummary = ({ type }: SessionEntry): boolean => type === "compaction" || type === "branch_summary";
  const visible = next.filter(({ messages }) => messages.length > 0);
  const end = visible.findIndex(({ sourceEntry }) => !provenIds.has(sourceEntry.id) && !isSummary(sourceEntry));
  const messages = visible.slice(0, end < 0 ? undefined : end).flatMap(({ messages }) => messages);
  // A move in the tree can leave a patch behind whose prompt is gone. The next prompt will bring its change.
  const lastTurn = messages.findLastIndex(({ role }) => role === "assistant" || role === "compactionSummary");
  return messages.filter((message, index) => !isSystem(message) || index <= Math.max(lastTurn, 0));
}
