// These types are what the analysis gives its callers. Later releases may add fields and kinds.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { Cause } from "../session/cause.ts";

/** @internal Tells `deno doc --lint` that this type is pi's to export, not ours. */
export type KnownModel = Pick<Model<Api>, "cost" | "compat" | "promptCache"> & { baseUrl?: string };

/** A number of re-reads, and their size. */
export interface Total {
  /** How many requests. */
  count: number;
  /** Prompt tokens. */
  tokens: number;
  /** In dollars, over what the same tokens cost from the cache. Zero for a model without prices. */
  cost: number;
}

/** Tokens that a provider read although it had read them before. */
export interface Reread {
  /** The tokens read again. The provider's figure counts as zero up to 1,024, as it does in pi. */
  tokens: number;
  /** What those tokens cost extra, in dollars. */
  cost: number;
  /** How long they took to read, where that was measured. */
  seconds?: number;
  /** True if the provider gave no figure, so that `tokens` and `cost` are estimates. */
  estimated: boolean;
  /** The model, as `provider/id`. */
  model: string;
  /** When it happened, in milliseconds since 1970. */
  timestamp: number;
  /** The start of the latest prompt. */
  prompt: string;
  /** The part of this package that was not at work then, and would have prevented it. */
  preventedBy?: "keep" | "summary";
  /** What preventing it would have cost, in dollars: a summary from the cache, or pi's cache warming during a pause. */
  preventionCost?: number;
}

/**
 * Where the cache ended in a request that missed it.
 *
 * - `nothing`: no token was cached.
 * - `head`: only the tools and the system prompt were.
 * - `last-run`: the cache ended where the answers to the previous prompt begin.
 * - `same-place`: it ended at the same token as in the request before or after.
 * - `earlier-request`: it ended where a request before the previous one did.
 * - `whole-block`: it ended at the last whole block of a server that caches in blocks, which is healthy.
 * - `partway`: it ended anywhere else.
 */
export type Shape = "nothing" | "head" | "last-run" | "same-place" | "earlier-request" | "whole-block" | "partway";

/**
 * What may have caused a miss that nothing explains.
 *
 * - `change`: the request changed, and was not compared with the one before.
 * - `subagent`, `other-client`: a tool's own model call, or anybody else's, pushed the conversation out of the cache.
 * - `restart`: the server restarted or slept.
 * - `routing`, `other-slot`: the request went to another replica, or to another slot of llama.cpp.
 * - `eviction`: the server dropped the cache early, or some of it.
 * - `template`: the chat template rewrote the last run.
 * - `no-rewind`: the template did so, and the model could not rewind that far.
 * - `cache-limit`: the cache holds no more of one conversation.
 */
export type Suspect =
  | "change"
  | "subagent"
  | "other-client"
  | "restart"
  | "routing"
  | "other-slot"
  | "eviction"
  | "template"
  | "no-rewind"
  | "cache-limit";

/** A request that did not extend the one before, or that missed the cache all the same. */
export interface Finding extends Reread {
  /** The request's position in {@linkcode Analysis.requests}, from 1. */
  request: number;
  /** Why it happened. */
  cause: Cause;
  /** True if the extension compared the two requests, false if the cause is inferred from the transcript. */
  observed: boolean;
  /** True for a model switch, a `/tree` move, `/system-pin refresh`, and the tokens after the last whole block. */
  expected: boolean;
  /** How many tokens were cached. */
  cachedTokens: number;
  /** Where the cache ended. It is missing if the provider's figures show no miss. */
  shape?: Shape;
  /** For a cause of the kind `unknown`: what fits the shape and is not ruled out, the likeliest first. */
  suspects?: Suspect[];
  /** True if the request was the first after a prompt. */
  atPrompt: boolean;
  /** If it was not, the slowest of the tools whose results it brought. */
  afterTool?: string;
  /** Why keep started a new head for this request, if it did. */
  newHead?: string;
  /** False if the request had no cache breakpoint, where that was seen. */
  marked?: boolean;
  /** The model's API, by pi's name for it. */
  api: string;
  /** True if the model's server is known to be the user's own. */
  ownServer: boolean;
  /** How long the provider keeps a prompt, where it states that. */
  lifetimeMs?: number;
  /** True if the system prompt or the tools had changed in the request as sent, and not in the one that pi built. */
  inTransit: boolean;
}

/** A re-read that pi does not count as a miss. */
export interface Overhead extends Reread {
  /**
   * - `summary`, `branch-summary`: the request for one.
   * - `kept`: the messages that a compaction kept, in the request after it.
   * - `read-ahead`: a prefill, which had the server read the start of the next request in a pause.
   * - `summary-attempt`: a request for a summary that was not used, or that was written in a pause.
   * - `cache-warming`: a renewal by pi's timer. Its `cost` is the whole bill for it.
   * - `aborted`: a request that was cancelled before the provider gave its figures.
   */
  kind: "summary" | "kept" | "branch-summary" | "read-ahead" | "summary-attempt" | "cache-warming" | "aborted";
  /** What had broken an aborted request. */
  breakCause?: Cause;
  /**
   * For a summary: true if it was ours, or else why it fell back to pi. It is missing if the part was off.
   * For an attempt: true if it was written in a pause, or else what became of it.
   */
  fromCache?: true | string;
}

/** All findings or overheads of one kind. */
export interface AccountLine extends Total {
  /** The `kind` of the cause or of the overhead, or `not-compared` for an unknown cause that was not looked for. */
  kind: string;
  /** That kind in words. */
  label: string;
  /** The waiting that was measured. */
  seconds: number;
  /** True if any of the tokens are estimates. */
  estimated: boolean;
  /** The tokens that this package would have prevented. Always an estimate. */
  preventable: number;
}

/** How well a session used its provider's prompt cache. */
export interface Analysis {
  /** Each request that the provider read, in order of time, with its reply's entry and its prompt's price. */
  requests: { entryId: string; promptTokens: number; cachedTokens: number; cost: number }[];
  /** The misses that the provider reported. These equal the figures of pi's `/session`. */
  misses: Total;
  /** Every break and miss, in order of time. Compaction and cache warming are neither. */
  findings: Finding[];
  /** Summaries, kept messages, side requests and aborted requests, in order of time. */
  overheads: Overhead[];
  /** The findings and overheads by kind, the largest first. */
  account: AccountLine[];
  /** The re-reads that keep and pin prevented, where the provider's figures show a hit. Always an estimate. */
  saved: Total;
  /** What summaries from the cache saved against pi's own, less every attempt. An estimate, which may be negative. */
  savedBySummary: Total;
  /** The expiries that pi's cache warming prevented, before its cost, which is among the overheads. An estimate. */
  savedByWarming: Total;
  /** Tokens sent again, without a finding, to a model that never reported its cache. They may have been cached. */
  unreported: Total;
  /** What an uncached token took in the latest large read that was timed. */
  secondsPerToken?: number;
}

/** Options for {@linkcode analyzeSession}. */
export interface AnalysisOptions {
  /**
   * Looks a model up, as `ctx.modelRegistry.find` does. Without it, every model is taken to fold system messages and to
   * state no cache lifetime, and a miss with no cached token at all is priced as if cached tokens were free.
   */
  findModel?: (provider: string, id: string) => KnownModel | undefined;
  /** Which of a model's cache lifetimes was asked for, `short` by default. What the provider has billed counts more. */
  retention?: "short" | "long";
  /** Leaves out what happened before this time, such as the part of a fork that its parent has too. */
  since?: number;
  /** Called for each entry that is skipped because it is damaged. */
  onDamaged?: (entry: unknown) => void;
}
