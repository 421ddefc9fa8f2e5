// This file works out the size and price of each request beside the conversation.

import type { BranchSummaryEntry, CompactionEntry } from "@earendil-works/pi-coding-agent";
import { parseEntry, type Read, toRead } from "../session/entries.ts";
import { countPromptTokens } from "../session/messages.ts";
import { type Evidence, judgeAt } from "./evidence.ts";
import { priceToken } from "./rereads.ts";
import type { Side } from "./timeline.ts";
import type { Overhead, Total } from "./types.ts";

type Size = Omit<Overhead, "timestamp" | "prompt" | "model">;

const NOTHING = { count: 0, tokens: 0, cost: 0 };

/** `last` is the request before the side request, and gives it its model and prices. */
export function sizeSide(side: Side, last: Evidence | undefined): Size {
  const { entry } = side;
  if (entry.type === "compaction" || entry.type === "branch_summary") return sizeSummary(entry, side, last);
  if (entry.type === "usage") {
    const { tokens, cost } = toRead(entry.usage);
    return { kind: "cache-warming", tokens, cost: entry.usage.cost.total ?? cost, estimated: false };
  }
  const attempt = parseEntry(entry, "system-pin.attempt");
  const { read, ms } = attempt ?? parseEntry(entry, "system-pin.warm")!;
  const size = {
    tokens: read.tokens,
    cost: read.cost,
    seconds: attempt?.ahead ? undefined : ms / 1000,
    estimated: false,
  };
  if (!attempt) return { kind: "read-ahead", ...size };
  return { kind: "summary-attempt", ...size, fromCache: attempt.outcome === "ahead" || attempt.outcome };
}

function sizeSummary(
  entry: CompactionEntry | BranchSummaryEntry,
  { ours, guessedTokens, follows }: Side,
  last: Evidence | undefined,
): Size {
  const isPis = !entry.fromHook;
  // Old versions of pi did not record a summary's usage.
  const guess = isPis ? Math.max(0, Math.round(guessedTokens)) : 0;
  const written = entry.usage ? toRead(entry.usage) : { tokens: guess, cost: guess * priceLike(last, "input") };
  // Format 2 has no entry for an attempt.
  const wasted: Omit<Read, "cachedTokens"> = ours?.aside && ours.read || NOTHING;
  const size: Size = {
    kind: entry.type === "compaction" ? "summary" : "branch-summary",
    tokens: written.tokens + wasted.tokens,
    cost: written.cost + wasted.cost,
    seconds: ours?.ms === undefined ? undefined : ours.ms / 1000,
    // The request for a summary that was written in a pause is booked in its attempt.
    estimated: !entry.usage && !ours?.ahead,
    fromCache: ours && (ours.aside ?? true),
  };
  if (ours || !isPis || !follows || !last || !hasCacheAt(Date.parse(entry.timestamp), last)) return size;
  const preventionCost = countPromptTokens(last.step.reply.usage) * priceLike(last, "cacheRead");
  return preventionCost > size.cost ? size : { ...size, preventedBy: "summary", preventionCost };
}

function hasCacheAt(timestamp: number, last: Evidence): boolean {
  return last.reportsCache && judgeAt(last, last.step.reply.timestamp, timestamp).state === "cached";
}

/** Returns what the request saved against pi's own summary. An attempt is a loss, until a summary makes use of it. */
export function weighSummary({ ours }: Side, size: Size, last: Evidence | undefined): Total {
  if (size.kind === "summary-attempt") return { count: 0, tokens: -size.tokens, cost: -size.cost };
  if (!ours) return NOTHING;
  const { aside: fallbackReason, read = NOTHING, aloneTokens } = ours;
  if (fallbackReason) return { count: 0, tokens: -read.tokens, cost: -read.cost };
  return { count: 1, tokens: aloneTokens - size.tokens, cost: aloneTokens * priceLike(last, "input") - size.cost };
}

function priceLike(last: Evidence | undefined, bucket: "input" | "cacheRead"): number {
  return priceToken(bucket, last?.step.reply.usage, last?.model);
}
