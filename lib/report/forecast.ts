// What the next prompt will find in the cache, and what it will cost.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hasPrices, measureSpeed, priceRead } from "../cache/cost.ts";
import { type Cache, type Evidence, judgeCache } from "../cache/state.ts";
import type { Change } from "../requests/cache_forecast.ts";
import { hasFigures, isCompaction, listSince, modelKey } from "../session/messages.ts";
import { formatDuration, formatPrice, formatTokens } from "../text.ts";
import { priceCompactingFirst } from "./compaction.ts";

const COUNTDOWN_MS = 60_000;
/** A compaction loses detail, so it is named only where it costs at most this share. */
const CLEARLY_LOWER = 2 / 3;

export interface Forecast {
  model: Model<Api>;
  evidence: Evidence;
}

/** "changed" is a miss of which the provider may still have the start. */
export type Prospect = { kind: "fine" | "unknown" | "expiring" | "lost" | "changed"; text: string };

export const UNKNOWN: Prospect = { kind: "unknown", text: "nothing known to be cached" };

const DOUBTS: Record<NonNullable<Cache["reason"]>, Prospect> = {
  "restart": { kind: "lost", text: "server restarted" },
  "sleep": { kind: "lost", text: "server went to sleep" },
  "unload": { kind: "lost", text: "model unloaded" },
  "unused": { kind: "changed", text: "model switched" },
  "switched": { kind: "changed", text: "model switched" },
  "expired": { kind: "lost", text: "cache probably expired" },
  "short-lived": { kind: "lost", text: "cache ends sooner than stated" },
  "missing": { kind: "lost", text: "cache has stopped hitting" },
  "unreported": UNKNOWN,
};

/** Undefined where the next prompt is no re-read of a known request: at the start, and after a compaction or fork. */
export function foresee(ctx: ExtensionContext, readEvidence: (model: Model<Api>) => Evidence): Forecast | undefined {
  const { model, sessionManager } = ctx;
  const last = listSince(sessionManager.getBranch(), isCompaction).findLast(hasFigures);
  if (!model || model.api === "pi-virtual" || !last) return undefined;
  const evidence = readEvidence(model);
  // A new fork lacks the later requests of the session that it came from.
  const header = sessionManager.getHeader();
  const isNewFork = header?.parentSession &&
    Date.parse(header.timestamp) > (evidence.last?.at ?? last.message.timestamp);
  return isNewFork ? undefined : { model, evidence };
}

/** The size of the next prompt, without what the user is going to type. pi builds the whole context to tell it. */
export function measurePrompt(ctx: ExtensionContext): number {
  return ctx.getContextUsage()?.tokens ?? 0;
}

export function judgeProspect({ evidence }: Forecast, change: Change | undefined, now: number): Prospect {
  const { state, reason, expiresAt } = judgeCache(evidence, now);
  // No server has anything cached for a first request, so that one says nothing against a price.
  if (evidence.last && evidence.isUnreported && !(change && evidence.isFirst)) return UNKNOWN;
  if (state === "gone" && reason === "expired") return { kind: "lost", text: "cache expired" };
  if (change && !evidence.isSwitched) return { kind: "changed", text: change };
  if (reason) return DOUBTS[reason];
  const { source } = evidence.lifetime;
  if (source === "stated" && expiresAt - now <= COUNTDOWN_MS) {
    return { kind: "expiring", text: `cache expires within ${Math.ceil((expiresAt - now) / 10_000) * 10} s` };
  }
  const rest = source === "unknown" ? "" : ` for another ${formatDuration(expiresAt - now)}`;
  return { kind: "fine", text: `cached${rest}` };
}

/** The prospect, and what a miss costs. */
export function describeProspect(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { model, evidence: { lifetime } }: Forecast,
  { kind, text }: Prospect,
  tokens: number,
): string {
  if (kind === "unknown" || tokens === 0) return UNKNOWN.text;
  if (kind === "fine") return `~${formatTokens(tokens)} tokens ${text}`;
  const lead = `${text} · next prompt ${{ expiring: "then ", lost: "", changed: "up to " }[kind]}`;
  if (!hasPrices(model)) {
    const ms = 1000 * tokens * (measureSpeed(ctx.sessionManager.getEntries(), modelKey(model)) ?? 0);
    return `${lead}~${formatTokens(tokens)} uncached tokens${ms >= 1000 ? ` (~${formatDuration(ms)})` : ""}`;
  }
  const price = priceRead(model, lifetime, { uncached: tokens });
  const line = `${lead}${formatPrice(price)}${ctx.modelRegistry.isUsingOAuth(model) ? " at list price" : ""}`;
  const compacted = kind === "lost" ? priceCompactingFirst(pi, ctx, model, lifetime, tokens) : Infinity;
  return compacted <= price * CLEARLY_LOWER ? `${line} · /compact first ${formatPrice(compacted)}` : line;
}
