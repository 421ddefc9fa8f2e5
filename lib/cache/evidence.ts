// What a session's entries show of one model's cache.

import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isEntry, parseEntry } from "../session/entries.ts";
import { countPromptTokens, hasFigures, isRenewal, modelOf, usesCache } from "../session/messages.ts";
import { findLifetime, type Holder, LLAMA_CPP, readBilledRetention } from "./lifetime.ts";
import { COSTLY_TOKENS, isMiss } from "./miss.ts";
import { measureLifetime, type Pause } from "./pauses.ts";
import type { Evidence } from "./state.ts";

/** A request, or a renewal by pi's timer. */
interface Use {
  at: number;
  usage: Usage;
  renews: boolean;
  /** Whether something before it is known to have changed the request, or to have cleared the cache. */
  followsChange: boolean;
}

/** `entries` are those of all branches, since a request on any of them uses the cache. */
export function gatherEvidence(entries: readonly SessionEntry[], holder: Holder): Evidence {
  const uses = listUses(entries, holder.model);
  const billed = uses.map(({ usage }) => readBilledRetention(usage)).findLast(Boolean);
  const lifetime = findLifetime({ ...holder, retention: billed ?? holder.retention });
  const isUnreported = !uses.some(({ usage }) => usesCache(usage));
  const pauses = uses.map((use, index) => isUnreported ? undefined : measurePause(use, uses[index - 1]));
  const lastExplained = pauses.findLastIndex((pause) => !pause?.wasMissed || pause.ms > lifetime.ms);
  const lastHit = uses.findLastIndex((use) => !use.renews && !isMostlyUncached(use));
  const last = uses.at(-1);
  const lastReply = entries.findLast(hasFigures)?.message;
  // llama.cpp loses a prompt to another client, and never to time.
  const timed = holder.server === LLAMA_CPP ? [] : pauses.filter((pause) => pause !== undefined);
  return {
    lifetime,
    shownMs: measureLifetime(timed, lifetime.ms),
    last: last && { at: last.at, tokens: countPromptTokens(last.usage) },
    isSwitched: !lastReply || modelOf(lastReply) !== holder.model,
    isUnreported,
    isFirst: uses.length === 1,
    misses: uses.length - 1 - lastExplained,
    hasMissedRenewal: uses.slice(lastHit + 1).some((use) => use.renews && isMostlyUncached(use)),
  };
}

/** Whether the entry explains a miss of the request after it. */
export function isChange(entry: SessionEntry): boolean {
  if (entry.type === "message") return entry.message.role === "system";
  if (["compaction", "branch_summary", "context_edit", "thinking_level_change"].includes(entry.type)) return true;
  const isNewHead = parseEntry(entry, "system-pin.layout")?.reason !== undefined;
  const isExplained = parseEntry(entry, "system-pin.watch")?.serverSaid !== undefined;
  return isNewHead || isExplained || isEntry(entry, "system-pin.break");
}

function listUses(entries: readonly SessionEntry[], model: string): Use[] {
  const uses: Use[] = [];
  let lastModel = "";
  let followsChange = false;
  for (const entry of entries) {
    if (hasFigures(entry)) {
      const { usage, timestamp: at } = entry.message;
      followsChange ||= lastModel !== modelOf(entry.message);
      lastModel = modelOf(entry.message);
      if (lastModel === model) uses.push({ at, usage, renews: false, followsChange });
      followsChange = false;
    } else if (isRenewal(entry) && lastModel === model) {
      uses.push({ at: Date.parse(entry.timestamp), usage: entry.usage, renews: true, followsChange: false });
    } else {
      followsChange ||= isChange(entry);
    }
  }
  return uses;
}

function isMostlyUncached({ usage }: Use): boolean {
  return isMiss(countPromptTokens(usage), usage.cacheRead);
}

/** It returns undefined for a use that shows nothing of the cache, since it has changed or is too short. */
function measurePause(use: Use, before: Use | undefined): Pause | undefined {
  if (!before || use.followsChange) return undefined;
  const shared = Math.min(countPromptTokens(before.usage), countPromptTokens(use.usage));
  if (shared < COSTLY_TOKENS && !use.renews) return undefined;
  return { ms: use.at - before.at, wasMissed: isMiss(shared, use.usage.cacheRead) };
}
