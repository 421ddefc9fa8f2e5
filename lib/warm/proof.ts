// No other extension sees the content of a side request. So warm sends only messages that it can show to have gone out
// before, exactly as it would send them itself.

import { getCurrentSystemPrompt, getCurrentTools } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ProjectedSessionEntry, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { chainItems, fingerprintHead, thinChain } from "../analysis/fingerprint.ts";
import { sameJson } from "../json.ts";
import { findHead } from "../requests/comparer.ts";
import { listData, type SentData } from "../session/entries.ts";
import { isSystem, listSince, type Message, messageKey } from "../session/messages.ts";
import type { Snapshot } from "../wire/read.ts";

/** Tells whether a rebuilt request is the one that the last handler left. */
export function isAsRecorded(rebuilt: Snapshot, sent: SentData, sentBranch: readonly SessionEntry[]): boolean {
  const ours = toComparable(fingerprintHead(rebuilt, ""));
  const theirs = toComparable(sent.head ?? findHead(sentBranch));
  return sameJson(ours, theirs) && sameJson(thinChain(chainItems(rebuilt.items)), sent.sums);
}

/** A rebuilt request has not been through keep, and a fork has another cache key for the same prompt. */
function toComparable(head: SentData["head"]): SentData["head"] {
  return head && { ...head, sent: 0, settings: { ...head.settings, cacheKey: 0 } };
}

export function withoutOmitted(messages: readonly Message[], { omitted }: SentData): Message[] {
  const keys = new Set(omitted);
  return messages.filter((message) => !keys.has(messageKey(message)));
}

/**
 * Returns the longest start of the next request on `branch` that holds only messages which went out on the `sent`
 * branch, and summaries that the model wrote.
 */
export function listAlreadySent(branch: SessionEntry[], sent: SessionEntry[]): Message[] {
  const before = buildSessionProjection(sent);
  const alreadySent = new Map(before.entries.map(({ sourceEntry, messages }) => [sourceEntry.id, messages]));
  const wasSent = ({ sourceEntry, messages }: ProjectedSessionEntry): boolean =>
    sameJson(messages, alreadySent.get(sourceEntry.id)) || isModelsSummary(sourceEntry, branch);
  const visible = buildSessionProjection(branch).entries.filter(({ messages }) => messages.length > 0);
  const end = visible.findIndex((entry) => !wasSent(entry));
  const start = visible.slice(0, end < 0 ? undefined : end).flatMap(({ messages }) => messages);

  // A move in the tree can leave a patch behind whose prompt is gone, or go back to a head that has changed since.
  const lastTurn = start.findLastIndex(({ role }) => role === "assistant" || role === "compactionSummary");
  const messages = start.filter((message, index) => !isSystem(message) || index <= Math.max(lastTurn, 0));
  const hasPrompt = getCurrentSystemPrompt(messages) === getCurrentSystemPrompt(before.messages);
  const hasTools = sameJson(getCurrentTools(messages), getCurrentTools(before.messages));
  return hasPrompt && hasTools ? messages : [];
}

/** The server has seen a summary that it wrote itself. One of another extension's may come from anywhere. */
function isModelsSummary(entry: SessionEntry, branch: readonly SessionEntry[]): boolean {
  if (entry.type !== "compaction" && entry.type !== "branch_summary") return false;
  const [record] = listData(listSince(branch, ({ id }) => id === entry.id), "system-pin.summary");
  return !entry.fromHook || record !== undefined && !record.aside;
}
