// No other extension sees a side request. So warm sends only messages that it can show to have gone out before, exactly
// as it would send them itself.

import { crc32 } from "node:zlib";
import { type Api, getCurrentSystemPrompt, type Model } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionAPI,
  type ExtensionContext,
  type ExtensionRunner,
  type ProjectedSessionEntry,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Answered } from "../requests/requests.ts";
import { openSettings } from "../pi/settings.ts";
import { sameJson } from "../json.ts";
import {
  isEntry,
  listSealed,
  type Sealed,
  SENT_ENTRY,
  type SentData,
  SUMMARY_ENTRY,
  unseal,
} from "../session/entries.ts";
import { isAnswer, isReply, isSystem, listSince, type Message, messageKey, modelKey } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { takeSnapshot } from "../wire/read.ts";

/** An extension that leaves out more than this is pruning, and the next request will start elsewhere. */
const MAX_OMITTED = 200;

/** Covers the server's address and all that reaches the prompt. Undefined on an API without an adapter. */
export function digestPayload(model: Model<Api>, payload: unknown): number | undefined {
  const wire = wireOf(model.api);
  if (!wire) return undefined;
  const { tools, text, items, settings } = takeSnapshot(wire, payload);
  // A fork has another cache key, and the same prompt.
  return crc32(JSON.stringify([model.baseUrl, tools, text, items, { ...settings, cacheKey: undefined }]));
}

/** Covers pi's own prompt, which extensions are loaded, and whether pi takes images out. */
export function digestSetup(pi: ExtensionAPI, ctx: ExtensionContext, runner: ExtensionRunner): number {
  const blocksImages = openSettings(pi, ctx).getBlockImages();
  return crc32(JSON.stringify([ctx.getSystemPrompt(), runner.getExtensionPaths(), blocksImages]));
}

/** Undefined unless the branch ends with the reply as the provider wrote it. A handler may have put secrets back in. */
export function describeSent(last: Answered, branch: readonly SessionEntry[], setup: number): SentData | undefined {
  const { model, wanted, thinking, omitted, response } = last;
  const saved = branch.findLast(isReply);
  if (saved?.message.timestamp !== last.reply.timestamp || omitted.length > MAX_OMITTED) return undefined;
  if (isAnswer(saved.message) && !sameJson(saved.message.content, last.reply.content)) return undefined;
  const digest = digestPayload(model, wanted);
  if (digest === undefined) return undefined;
  return { model: modelKey(model), reply: saved.id, thinking, server: response?.server, digest, setup, omitted };
}

/** The record of the session's last request. Undefined if there has been a reply since. */
export function findLastSent(entries: readonly SessionEntry[]): Sealed<SentData> | undefined {
  const last = entries.findLast((entry) => isReply(entry) || isEntry(entry, SENT_ENTRY));
  return last && unseal(last, SENT_ENTRY);
}

export function withoutOmitted(messages: readonly Message[], { omitted }: SentData): Message[] {
  const keys = new Set(omitted);
  return messages.filter((message) => !keys.has(messageKey(message)));
}

/** The start of the `branch`'s next request that holds only what the `sent` branch did, and the model's summaries. */
export function listProvenMessages(branch: SessionEntry[], sent: SessionEntry[]): Message[] {
  const before = buildSessionProjection(sent);
  const proven = new Map(before.entries.map(({ sourceEntry, messages }) => [sourceEntry.id, messages]));
  const isProven = ({ sourceEntry, messages }: ProjectedSessionEntry): boolean =>
    sameJson(messages, proven.get(sourceEntry.id)) || isModelsSummary(sourceEntry, branch);
  const visible = buildSessionProjection(branch).entries.filter(({ messages }) => messages.length > 0);
  const end = visible.findIndex((entry) => !isProven(entry));
  const start = visible.slice(0, end < 0 ? undefined : end).flatMap(({ messages }) => messages);

  // A move in the tree can leave a patch behind whose prompt is gone, or go back to a prompt that has changed since.
  const lastTurn = start.findLastIndex(({ role }) => role === "assistant" || role === "compactionSummary");
  const messages = start.filter((message, index) => !isSystem(message) || index <= Math.max(lastTurn, 0));
  return getCurrentSystemPrompt(messages) === getCurrentSystemPrompt(before.messages) ? messages : [];
}

/** The server has seen a summary that it wrote itself. One of another extension's may come from anywhere. */
function isModelsSummary(entry: SessionEntry, branch: readonly SessionEntry[]): boolean {
  if (entry.type !== "compaction" && entry.type !== "branch_summary") return false;
  const [record] = listSealed(listSince(branch, ({ id }) => id === entry.id), SUMMARY_ENTRY);
  return !entry.fromHook || record !== undefined && !record.aside;
}
