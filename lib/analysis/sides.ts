// The size and price of each request beside the conversation.

import { type Read, toRead } from "../session/entries.ts";
import { countPromptTokens } from "../session/messages.ts";
import type { Evidence } from "./infer.ts";
import { guessLifetimeMs } from "./lifetime.ts";
import type { Side } from "./timeline.ts";
import type { Overhead, Total } from "./types.ts";

type Summary = Extract<Side, { kind: "summary" }>;
type Size = Omit<Overhead, "timestamp" | "prompt" | "model">;

/** `last` is the request before it, whose model and prices it has. */
export function sizeSide(side: Side, last: Evidence | undefined): Size {
  if (side.kind === "summary") return sizeSummary(side, last);
  if (side.kind === "cache-warming") {
    const { tokens, cost } = toRead(side.usage);
    return { kind: side.kind, tokens, cost: side.usage.cost.total ?? cost, estimated: false };
  }
  const { read, ms } = side.data;
  return { kind: side.kind, tokens: read.tokens, cost: read.cost, seconds: ms / 1000, estimated: false };
}

function sizeSummary({ entry, ours, guessedTokens, timestamp }: Summary, last: Evidence | undefined): Size {
  const isPis = !entry.fromHook;
  // Old versions of pi did not record a summary's usage.
  const guess = isPis ? Math.max(0, Math.round(guessedTokens)) : 0;
  const written = entry.usage ? toRead(entry.usage) : { tokens: guess, cost: guess * priceToken(last, "input") };
  // Format 2 has no entry for an attempt.
  const wasted: Partial<Read> = ours?.aside && ours.read || {};
  const size: Size = {
    kind: entry.type === "compaction" ? "summary" : "branch-summary",
    tokens: written.tokens + (wasted.tokens ?? 0),
    cost: written.cost + (wasted.cost ?? 0),
    estimated: !entry.usage,
    fromCache: ours && (ours.aside ?? true),
  };
  if (ours || !isPis || !last || !hasCacheAt(timestamp, last)) return size;
  const preventionCost = countPromptTokens(last.step.reply.usage) * priceToken(last, "cacheRead");
  return preventionCost > size.cost ? size : { ...size, preventedBy: "summary", preventionCost };
}

function hasCacheAt(timestamp: number, { step: { reply }, reportsCache, ownServer, lifetimeMs }: Evidence): boolean {
  return reportsCache && (ownServer || timestamp - reply.timestamp <= (lifetimeMs ?? guessLifetimeMs(reply.model)));
}

/** What one of our side requests saved against pi's own summary. Undefined if it has no bearing on that. */
export function weighSummary(side: Side, size: Size, last: Evidence | undefined): Omit<Total, "count"> | undefined {
  if (side.kind !== "summary" || !side.ours?.read) return undefined;
  const { aside, read, aloneTokens } = side.ours;
  if (aside) return { tokens: -read.tokens, cost: -read.cost };
  return { tokens: aloneTokens - size.tokens, cost: aloneTokens * priceToken(last, "input") - size.cost };
}

/** As the request was billed, since pi's catalogue may have dropped the model or changed its prices since. */
function priceToken(last: Evidence | undefined, bucket: "input" | "cacheRead"): number {
  const usage = last?.step.reply.usage;
  return usage?.[bucket] ? usage.cost[bucket] / usage[bucket] : (last?.model?.cost[bucket] ?? 0) / 1_000_000;
}
