import type { Api, Model } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Cause } from "../session/cause.ts";
import { countPromptTokens } from "../session/messages.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { explainMiss, inferMove, inferPatch } from "./infer.ts";
import { countMissedTokens, extraCostPerToken, reportsCache } from "./misses.ts";
import { listSteps, type Step } from "./timeline.ts";

/** @internal Tells `deno doc --lint` that this type is pi's to export, not ours. */
type PiSessionEntry = SessionEntry;
/** @internal As above. */
type PiModel = Pick<Model<Api>, "cost" | "compat">;

/** A number of re-reads, and their size. */
export interface Total {
  /** How many requests. */
  count: number;
  /** Prompt tokens. */
  tokens: number;
  /** In dollars, over what the same tokens cost from the cache. Zero for a model without prices. */
  cost: number;
}

/** A request that did not extend the one before, or that missed the cache all the same. */
export interface Finding {
  /** The request's position in {@linkcode Analysis.requests}, from 1. */
  request: number;
  /** Why it happened. */
  cause: Cause;
  /** True if the extension compared the two requests, false if the cause is inferred from the transcript. */
  observed: boolean;
  /** True for a model switch, a `/tree` move and `/system-pin refresh`. */
  expected: boolean;
  /** The tokens read again. The provider's figure counts as zero up to 1,024, as it does in pi. */
  tokens: number;
  /** What those tokens cost extra, in dollars. */
  cost: number;
  /** True if the provider reported no cached tokens, so that `tokens` and `cost` are estimates. */
  estimated: boolean;
  /** Why keep started a new head for this request, if it did. */
  newHead?: string;
}

/** How well a session used its provider's prompt cache. */
export interface Analysis {
  /** Each request that the provider read, in order of time, with the id of its reply's entry. */
  requests: { entryId: string; promptTokens: number; cachedTokens: number }[];
  /** The misses that the provider reported. These equal the figures of pi's `/session`. */
  misses: Total;
  /** Every break and miss, in order of time. Compaction and cache warming are neither. */
  findings: Finding[];
  /** The re-reads that keep and pin prevented. Always an estimate. */
  saved: Total;
}

/** Options for {@linkcode analyzeSession}. */
export interface AnalysisOptions {
  /**
   * Looks a model up, as `ctx.modelRegistry.find` does. Without it, every model is taken to fold system messages,
   * and a miss with no cached token at all is priced as if cached tokens were free.
   */
  findModel?: (provider: string, id: string) => PiModel | undefined;
}

/**
 * Finds what broke the prompt cache in a pi session, and what that cost.
 *
 * It reads sessions recorded with or without the extension, skips damaged entries, and changes nothing.
 *
 * @example List the misses in a session file
 * ```ts
 * import assert from "node:assert/strict";
 * import { analyzeSession } from "@scope/system-pin/core";
 *
 * const file = await Deno.readTextFile("tests/fixtures/session_v1.jsonl");
 * const entries = file.trim().split("\n").map((line) => JSON.parse(line));
 * const { findings, misses } = analyzeSession(entries);
 *
 * assert.deepEqual(findings[0].cause, { kind: "tool-added", tool: "grep" });
 * assert.equal(findings[0].tokens, misses.tokens);
 * ```
 *
 * @param entries All entries in the order of the file, not just one branch: `ctx.sessionManager.getEntries()`.
 * @param options What is known about the models.
 * @returns The requests, the findings and their totals, as plain data.
 */
export function analyzeSession(entries: readonly PiSessionEntry[], options: AnalysisOptions = {}): Analysis {
  const zero = (): Total => ({ count: 0, tokens: 0, cost: 0 });
  const analysis: Analysis = { requests: [], misses: zero(), findings: [], saved: zero() };

  for (const step of listSteps(entries)) {
    const { reply: { usage, provider, model: id }, baseline, previous, entryId } = step;
    const model = options.findModel?.(provider, id);
    const price = extraCostPerToken(usage, model?.cost.cacheRead);
    const add = (total: Total, tokens: number): void => {
      total.count++;
      total.tokens += tokens;
      total.cost += tokens * price;
    };
    const request = analysis.requests.push({
      entryId,
      promptTokens: countPromptTokens(usage),
      cachedTokens: usage.cacheRead,
    });
    const missed = countMissedTokens(baseline, usage);
    if (missed) add(analysis.misses, missed);
    if (!missed && (!previous || step.compacted)) continue;

    const abilities = abilitiesOf({ api: step.reply.api, compat: model?.compat });
    const estimated = !reportsCache(baseline, usage);
    const patch = inferPatch(step, abilities);
    // Where the provider's figures show no miss, a patch alone is no evidence of a break.
    const cause = step.recorded?.cause ?? inferMove(step) ?? (missed || estimated ? patch : undefined) ??
      (missed ? explainMiss(step) : undefined);
    if (cause) {
      const tokens = estimated ? estimateLoss(step, cause) : missed;
      const expected = cause.kind === "model-switch" || cause.kind === "tree" || step.newHead === "refresh";
      const { recorded, newHead } = step;
      const observed = recorded?.inferred === false;
      analysis.findings
        .push({ request, cause, observed, expected, tokens, cost: tokens * price, estimated, newHead });
    } else if (!patch && !step.newHead && (step.noted || step.patched && !abilities.patches)) {
      add(analysis.saved, estimated ? sizeOf(previous) : usage.cacheRead);
    }
  }
  return analysis;
}

function sizeOf(step: Step | undefined): number {
  return step ? countPromptTokens(step.reply.usage) || Math.round(step.guessedTokens) : 0;
}

function estimateLoss(step: Step, cause: Cause): number {
  const reusable = Math.min(sizeOf(step.previous), sizeOf(step));
  if (cause.kind === "tree") return Math.max(0, reusable - sizeOf(step.parent));
  return Math.min(reusable, step.recorded?.tokens ?? reusable);
}
