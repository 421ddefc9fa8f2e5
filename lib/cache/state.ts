// What a server has of the conversation. The footer, the account, summary and warm all ask `judgeCache`.

import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isEntry, parseEntry } from "../session/entries.ts";
import { countPromptTokens, hasFigures, isRenewal, modelOf, type ReplyEntry, usesCache } from "../session/messages.ts";
import { COSTLY_TOKENS } from "./miss.ts";
import { findLifetime, type Holder, type Lifetime, readBilledRetention } from "./lifetime.ts";

/** One miss may be chance. */
const MAX_MISSES = 1;
/** Older ones say nothing of the cache as it is now. */
const RECENT_REQUESTS = 16;

/** What a session has shown of one model's cache. */
export interface Evidence {
  lifetime: Lifetime;
  /** When it was last used, and for how many tokens. Missing if it never was. */
  last?: { at: number; tokens: number };
  /** Set if another model has had a request since. */
  isSwitched?: boolean;
  isUnreported?: boolean;
  /** Set if it has had only one request. */
  isFirst?: boolean;
  /** How many of the latest requests have missed it for no known reason. */
  misses?: number;
  /** Set if pi's timer has missed it, and no turn has hit it since. */
  hasMissedRenewal?: boolean;
}

export interface Cache {
  state: "cached" | "doubtful" | "gone";
  reason?: "unused" | "expired" | "switched" | "unreported" | "missing" | "short-lived";
  tokens: number;
  expiresAt: number;
}

export function judgeCache(evidence: Evidence, now: number): Cache {
  const { lifetime, last, misses = 0 } = evidence;
  if (!last) return { state: "gone", reason: "unused", tokens: 0, expiresAt: now };
  const known = { tokens: last.tokens, expiresAt: last.at + lifetime.ms };
  const hasExpired = now > known.expiresAt;
  if (hasExpired && lifetime.source === "stated") return { state: "gone", reason: "expired", ...known };
  const doubts: [Cache["reason"], boolean | undefined][] = [
    ["switched", evidence.isSwitched],
    ["expired", hasExpired],
    ["missing", misses > MAX_MISSES],
    ["short-lived", evidence.hasMissedRenewal && misses > 0],
    ["unreported", evidence.isUnreported],
  ];
  const reason = doubts.find(([, holds]) => holds)?.[0];
  return { state: reason ? "doubtful" : "cached", reason, ...known };
}

interface Use {
  at: number;
  usage: Usage;
  renews: boolean;
  /** Whether something before it is known to have changed the request. */
  followsChange: boolean;
}

/** `entries` are those of all branches, since a request on any of them uses the cache. */
export function gatherEvidence(entries: readonly SessionEntry[], holder: Holder): Evidence {
  const uses: Use[] = [];
  let [model, followsChange] = ["", false];
  const isModels = (entry: SessionEntry): entry is ReplyEntry =>
    hasFigures(entry) && modelOf(entry.message) === holder.model;
  let seen = 0;
  const start = entries.findLastIndex((entry) => isModels(entry) && ++seen === RECENT_REQUESTS);
  for (const entry of entries.slice(Math.max(0, start))) {
    if (hasFigures(entry)) {
      const { usage, timestamp: at } = entry.message;
      followsChange ||= model !== modelOf(entry.message);
      model = modelOf(entry.message);
      if (model === holder.model) uses.push({ at, usage, renews: false, followsChange });
      followsChange = false;
    } else if (isRenewal(entry) && model === holder.model) {
      uses.push({ at: Date.parse(entry.timestamp), usage: entry.usage, renews: true, followsChange: false });
    } else followsChange ||= isChange(entry);
  }

  const billed = uses.findLast(({ usage }) => readBilledRetention(usage));
  const lifetime = findLifetime({
    ...holder,
    retention: billed ? readBilledRetention(billed.usage)! : holder.retention,
  });
  const last = uses.at(-1);
  const isUnreported = !entries.some((entry) => isModels(entry) && usesCache(entry.message.usage));
  const isMiss = (use: Use, index: number): boolean =>
    !isUnreported && isUnexplainedMiss(use, uses[index - 1], lifetime);
  const sinceHit = uses.findLastIndex(({ usage, renews }) => !renews && !isMostlyUncached(usage));
  return {
    lifetime,
    last: last && { at: last.at, tokens: countPromptTokens(last.usage) },
    isSwitched: model !== holder.model,
    isUnreported,
    isFirst: uses.length === 1,
    misses: uses.length - 1 - uses.findLastIndex((use, index) => !isMiss(use, index)),
    hasMissedRenewal: uses.slice(sinceHit + 1).some(({ usage, renews }) => renews && isMostlyUncached(usage)),
  };
}

export function isChange(entry: SessionEntry): boolean {
  if (entry.type === "message") return entry.message.role === "system";
  const types = ["compaction", "branch_summary", "context_edit", "thinking_level_change"];
  const layout = parseEntry(entry, "system-pin.layout");
  return types.includes(entry.type) || isEntry(entry, "system-pin.break") || layout?.reason !== undefined;
}

function isMostlyUncached(usage: Usage): boolean {
  return usage.cacheRead < countPromptTokens(usage) / 2;
}

function isUnexplainedMiss(
  { at, usage, renews, followsChange }: Use,
  before: Use | undefined,
  lifetime: Lifetime,
): boolean {
  if (renews) return isMostlyUncached(usage);
  if (!before || followsChange || at - before.at > lifetime.ms) return false;
  const shared = Math.min(countPromptTokens(before.usage), countPromptTokens(usage));
  return shared >= COSTLY_TOKENS && usage.cacheRead < shared / 4;
}
