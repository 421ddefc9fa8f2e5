// What a server has of the conversation. The status line, the report, summary and warm all ask `judgeCache`.

import type { ServerWord } from "../session/entries.ts";
import type { Lifetime } from "./lifetime.ts";

/** One miss may be chance. */
const MAX_MISSES = 1;

/** How a server has lost its cache, by its own word. */
export type Loss = Exclude<ServerWord, "rewrite">;

/** What is known of one model's cache. */
export interface Evidence {
  /** What the server has said since the last request. */
  said?: { loss?: Loss; expiresAt?: number };
  /** The lifetime that the session's pauses have shown. */
  shownMs?: number;
  lifetime: Lifetime;
  /** When it was last used, and for how many tokens. It is missing if it never was. */
  last?: { at: number; tokens: number };
  /** Whether another model has had a request since. */
  isSwitched?: boolean;
  /** Whether the server has never reported a cached token. */
  isUnreported?: boolean;
  /** Whether it has had only one request. */
  isFirst?: boolean;
  /** How many of the latest requests have missed it for no known reason. */
  misses?: number;
  /** Whether pi's timer has missed it, and no turn has hit it since. */
  hasMissedRenewal?: boolean;
}

export interface Cache {
  state: "cached" | "doubtful" | "gone";
  reason?: Loss | "unused" | "expired" | "switched" | "unreported" | "missing" | "short-lived";
  tokens: number;
  expiresAt: number;
}

/** The server's word counts first, then what the cache has done, and then its lifetime. */
export function judgeCache(evidence: Evidence, now: number): Cache {
  const { said = {}, lifetime, last, misses = 0 } = evidence;
  if (!last) return { state: "gone", reason: "unused", tokens: 0, expiresAt: now };
  const known = { tokens: last.tokens, expiresAt: said.expiresAt ?? last.at + findTrustedMs(evidence) };
  if (said.loss) return { state: "gone", reason: said.loss, ...known };
  if (now > (said.expiresAt ?? Infinity)) return { state: "gone", reason: "unload", ...known };
  if (lifetime.source === "stated" && now > last.at + lifetime.ms) {
    return { state: "gone", reason: "expired", ...known };
  }

  const doubts: [Cache["reason"], boolean | undefined][] = [
    ["switched", evidence.isSwitched],
    ["expired", now > known.expiresAt],
    ["missing", misses > MAX_MISSES],
    ["short-lived", evidence.hasMissedRenewal && misses > 0],
    ["unreported", evidence.isUnreported],
  ];
  const reason = doubts.find(([, holds]) => holds)?.[0];
  return { state: reason ? "doubtful" : "cached", reason, ...known };
}

/** Whether the cache is known to end at `expiresAt`, and not only doubted from then on. */
export function hasKnownEnd(evidence: Evidence): boolean {
  const { said, lifetime } = evidence;
  return said?.expiresAt !== undefined || lifetime.source === "stated" && findTrustedMs(evidence) === lifetime.ms;
}

function findTrustedMs({ lifetime, shownMs = lifetime.ms }: Evidence): number {
  return lifetime.source === "stated" ? Math.min(shownMs, lifetime.ms) : shownMs;
}
