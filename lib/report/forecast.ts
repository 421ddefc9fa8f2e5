// What the next request will find in the cache. The status line and `/system-pin` both ask this.

import type { Api, Model } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionContext,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import type { Lifetime } from "../cache/lifetime.ts";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import { type Cache, type Evidence, hasKnownEnd, judgeCache } from "../cache/state.ts";
import { countConversationTokens, countTokens } from "../pi/tokens.ts";
import type { CacheForecast, Change } from "../requests/cache_forecast.ts";
import type { Comparison } from "../requests/comparer.ts";
import { findLastSent } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import { wasPrefilled } from "../session/entries.ts";
import { hasFigures, isCompaction, isReply, listSince, type Message, modelKey } from "../session/messages.ts";
import { OVERHEADS } from "./text/kinds.ts";
import { describeCause } from "./text/wording.ts";

const COUNTDOWN_MS = 60_000;
const NEW_HEADS: readonly string[] = ["refresh pending", "system prompt changed"] satisfies Change[];

/** The cache is there, and `endsInMs` is set if its end is stated or documented. */
interface Hit {
  kind: "cached" | "expiring";
  endsInMs?: number;
  isUnloading: boolean;
}

/** After "lost" and "compacted" the size is known. After "changed", the provider may still have an earlier request. */
interface Miss {
  kind: "lost" | "changed" | "compacted";
  why: string;
  /** Whether the `tokens` are only an upper bound. */
  isBound: boolean;
  /** What the request will find in the cache all the same. */
  cachedTokens?: number;
}

type Prospect = Hit | Miss;

/** `tokens` are those that a miss reads. */
export type Forecast = Prospect & { model: Model<Api>; lifetime: Lifetime; tokens: number };

const lost = (why: string): Miss => ({ kind: "lost", why, isBound: false });
const changed = (why: string): Miss => ({ kind: "changed", why, isBound: true });

const DOUBTS: Record<NonNullable<Cache["reason"]>, Miss | undefined> = {
  "restart": lost("server restarted"),
  "sleep": lost("server went to sleep"),
  "unload": lost("model unloaded"),
  "unused": changed("model switched"),
  "switched": changed("model switched"),
  "expired": lost("cache probably expired"),
  "short-lived": lost("cache ends sooner than stated"),
  "missing": lost("cache has stopped hitting"),
  "unreported": undefined,
};

interface Needs {
  requests: Requests;
  cacheForecast: CacheForecast;
  /** The tokens at the start of a new head that the provider will still find in its cache. */
  countSharedHead(ctx: ExtensionContext): number;
}

export class Forecaster {
  /** The status line asks every second, and pi builds the whole context to count it. */
  #known?: { key: string; evidence: Evidence; tokens?: number; messages?: Message[] };

  constructor(private readonly needs: Needs) {}

  /**
   * It returns undefined where nothing is known to be cached, as at the start. Once the request has been built, its
   * `comparison` with the last one takes the place of what the user is known to have changed.
   */
  foresee(ctx: ExtensionContext, comparison?: Comparison): Forecast | undefined {
    const { requests, cacheForecast } = this.needs;
    const { model } = ctx;
    const branch = requests.readBranch(ctx);
    if (!model || model.api === "pi-virtual" || !branch.some(hasFigures)) return undefined;
    const key = `${ctx.sessionManager.getLeafId()} ${modelKey(model)} ${ctx.isIdle()}`;
    if (this.#known?.key !== key) this.#known = { key, evidence: cacheForecast.readEvidence(model, ctx) };
    const known = this.#known;
    const common = { model, lifetime: known.evidence.lifetime };

    if (listSince(branch, hasFigures).some(isCompaction)) {
      if (wasPrefilled(branch)) return undefined;
      const miss = judgeProspect(known.evidence, undefined, Date.now());
      const isLost = miss !== undefined && "why" in miss;
      known.messages ??= buildSessionProjection([...branch]).messages;
      if (isLost) return { ...common, ...miss, tokens: countTokens(known.messages) };
      // The provider still has the head.
      const tokens = countConversationTokens(known.messages);
      return { ...common, kind: "compacted", why: OVERHEADS.kept.label, isBound: false, tokens };
    }
    const change = comparison ? undefined : cacheForecast.findChange(ctx);
    const prospect = isNewFork(known.evidence, ctx) ? undefined : judgeProspect(known.evidence, change, Date.now());
    if (prospect?.kind !== "lost" && comparison?.kind === "break" && comparison.tokens >= COSTLY_TOKENS) {
      const { cause } = comparison;
      const unsent = listSince(branch, isReply).flatMap(sessionEntryToContextMessages);
      const tokens = comparison.tokens + countConversationTokens(unsent);
      // A head that has changed may be an earlier one, which the provider still has.
      const isBound = cause.position === undefined && cause.kind !== "note-ended";
      return { ...common, kind: "changed", why: describeCause(cause), isBound, tokens };
    }
    // A prefill has given a server that cannot be asked the conversation again.
    if (!prospect || prospect.kind === "lost" && wasPrefilled(branch) && !known.evidence.said?.loss) return undefined;

    known.tokens ??= ctx.getContextUsage()?.tokens ?? 0;
    const isNewHead = "why" in prospect && NEW_HEADS.includes(prospect.why);
    if (!isNewHead) return { ...common, ...prospect, tokens: known.tokens };
    // A new head ends the notes, and with them the text that they repeat.
    const total = known.tokens - (findLastSent(ctx.sessionManager.getEntries())?.repeatedTokens ?? 0);
    const cachedTokens = Math.min(this.needs.countSharedHead(ctx), total);
    return { ...common, ...prospect, isBound: cachedTokens === 0, cachedTokens, tokens: total - cachedTokens };
  }
}

/** A new fork lacks the later requests of the session that it came from. */
function isNewFork({ last }: Evidence, { sessionManager }: ExtensionContext): boolean {
  const header = sessionManager.getHeader();
  return header?.parentSession !== undefined && Date.parse(header.timestamp) > (last?.at ?? Infinity);
}

function judgeProspect(evidence: Evidence, change: Change | undefined, now: number): Prospect | undefined {
  const { state, reason, expiresAt } = judgeCache(evidence, now);
  if (state === "gone" && reason !== "expired" && reason !== "unused") return DOUBTS[reason!];
  const isUnloading = evidence.said?.expiresAt !== undefined;
  // No server has anything cached for a first request, so that one says nothing against a price.
  const isUnknown = evidence.last && evidence.isUnreported && !isUnloading && !(change && evidence.isFirst);
  if (isUnknown) return undefined;
  if (state === "gone" && reason === "expired") return lost("cache expired");
  if (change && !evidence.isSwitched) return changed(change);
  if (reason && reason !== "unreported") return DOUBTS[reason];

  const endsInMs = expiresAt - now;
  if (hasKnownEnd(evidence) && endsInMs <= COUNTDOWN_MS) return { kind: "expiring", endsInMs, isUnloading };
  const isEndTold = isUnloading || evidence.lifetime.source !== "unknown";
  return { kind: "cached", endsInMs: isEndTold ? endsInMs : undefined, isUnloading };
}
