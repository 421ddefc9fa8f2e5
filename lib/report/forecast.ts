// What the next prompt will find in the cache, and what it will cost.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { DEFAULT_LIFETIME_MS, findLifetimeMs, isClaude } from "../analysis/lifetime.ts";
import { COSTLY_TOKENS } from "../analysis/misses.ts";
import { findPendingChange } from "../analysis/pending.ts";
import { LLAMA_CPP } from "../requests/llama.ts";
import { formatPrice, pricePrompt } from "../requests/price.ts";
import { readRetention } from "../pi/settings.ts";
import { listSealed, SENT_ENTRY } from "../session/entries.ts";
import {
  hasFigures,
  isCacheRefresh,
  isCompaction,
  listAnswers,
  listSince,
  modelKey,
  modelOf,
  usesCache,
} from "../session/messages.ts";
import { formatDuration, formatTokens } from "../text.ts";
import { priceCompactingFirst } from "./compaction.ts";
import { analyzeLive } from "./live.ts";

/** In public sessions, providers that state no lifetime still had the cache after 2 of 18 longer pauses. */
const LIKELY_EXPIRY_MS = 30 * 60_000;
const COUNTDOWN_MS = 60_000;
/** A compaction loses detail, so it is named only where it costs at most this share. */
const CLEARLY_LOWER = 2 / 3;

export interface Forecast {
  model: Model<Api>;
  /** The size of the next prompt, without what the user is going to type. */
  tokens: number;
  /** Why the next prompt will miss, however soon it is sent. */
  change?: string;
  /** Whether the model states its cache's lifetime. */
  stated: boolean;
  expiresAt: number;
}

export type CacheState = { kind: "fine" | "expiring" | "expired" | "changed"; text: string };

/** Undefined where no cache is known: before the first request, after a compaction or fork, or if none was ever reported. */
export function foresee(ctx: ExtensionContext): Forecast | undefined {
  const { model, sessionManager } = ctx;
  const tokens = ctx.getContextUsage()?.tokens;
  const branch = sessionManager.getBranch();
  const last = listSince(branch, isCompaction).findLast(hasFigures)?.message;
  if (!model || model.api === "pi-virtual" || !tokens || !last) return undefined;
  const lifetimeMs = findLifetimeMs(model, readRetention(ctx));
  // The model before a switch has shown that there was a cache to lose.
  if (!listAnswers(branch, modelOf(last)).some(({ usage }) => usesCache(usage))) return undefined;

  // A request on another branch has used the cache too.
  const use = sessionManager.getEntries().findLast((entry) => hasFigures(entry) || isCacheRefresh(entry))!;
  const usedAt = hasFigures(use) ? use.message.timestamp : Date.parse(use.timestamp);
  // A new fork lacks the later requests of the session that it came from.
  const header = sessionManager.getHeader();
  if (header?.parentSession && Date.parse(header.timestamp) > usedAt) return undefined;
  // llama.cpp keeps a prompt until it needs the room, however long the pause.
  const isLlama = listSealed(branch, SENT_ENTRY).at(-1)?.server === LLAMA_CPP;
  const likelyMs = isLlama ? Infinity : isClaude(model.id) ? DEFAULT_LIFETIME_MS : LIKELY_EXPIRY_MS;
  const change = modelOf(last) === modelKey(model) ? findPendingChange(branch) : "model switched";
  return { model, tokens, change, stated: lifetimeMs !== undefined, expiresAt: usedAt + (lifetimeMs ?? likelyMs) };
}

export function judgeCache({ tokens, change, stated, expiresAt }: Forecast, now: number): CacheState {
  const leftMs = expiresAt - now;
  if (change && (leftMs > 0 || !stated)) return { kind: "changed", text: change };
  if (leftMs <= 0) return { kind: "expired", text: stated ? "cache expired" : "cache probably expired" };
  if (stated && leftMs <= COUNTDOWN_MS) {
    return { kind: "expiring", text: `cache expires within ${Math.ceil(leftMs / 10_000) * 10} s` };
  }
  const rest = stated ? ` for another ${formatDuration(leftMs)}` : "";
  return { kind: "fine", text: `~${formatTokens(tokens)} tokens cached${rest}` };
}

/** The state, and what a miss costs. After a change the provider may still have the start, so that is a bound. */
export function describeCache(pi: ExtensionAPI, ctx: ExtensionContext, forecast: Forecast, state: CacheState): string {
  if (state.kind === "fine") return state.text;
  const price = pricePrompt(ctx, forecast.model, forecast.tokens);
  const lead = { expiring: "next prompt then", expired: "next prompt", changed: "next prompt up to" }[state.kind];
  const text = `${state.text} · ${lead} ${price > 0 ? formatPrice(price) : describeWait(ctx, forecast)}`;
  if (state.kind !== "expired" || price === 0) return text;
  const compacted = priceCompactingFirst(pi, ctx, forecast.model, forecast.tokens);
  return compacted <= price * CLEARLY_LOWER ? `${text} · /compact first ${formatPrice(compacted)}` : text;
}

/** In seconds too, at the speed of the model's latest large miss. */
function describeWait(ctx: ExtensionContext, { model, tokens }: Forecast): string {
  const { findings, overheads } = analyzeLive(ctx);
  const reads = [...overheads.filter(({ kind }) => kind === "kept" || kind === "read-ahead"), ...findings];
  const timed = reads.findLast((read) =>
    read.model === modelKey(model) && read.seconds && read.tokens >= COSTLY_TOKENS
  );
  const ms = timed ? 1000 * timed.seconds! * tokens / timed.tokens : 0;
  return `~${formatTokens(tokens)} uncached tokens${ms >= 1000 ? ` (~${formatDuration(ms)})` : ""}`;
}
