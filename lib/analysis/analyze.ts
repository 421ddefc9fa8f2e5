import type { FileEntry } from "@earendil-works/pi-coding-agent";
import { countPromptTokens, modelOf } from "../session/messages.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { type Evidence, findCause, inferPatch } from "./infer.ts";
import { DEFAULT_LIFETIME_MS, findLifetimeMs } from "./lifetime.ts";
import { countMissedTokens, reportsCache } from "./misses.ts";
import { countSaved, priceOf, toAborted, toFinding, toKept, toSideOverhead } from "./rereads.ts";
import { type Step, Timeline } from "./timeline.ts";
import type { Analysis, AnalysisOptions, Total } from "./types.ts";

/** An analysis without its account, whose lines have words in them. */
type Figures = Omit<Analysis, "account">;

/** Fewer requests than this may all have been too early, or too short, for a cache. */
const MIN_REQUESTS_WITHOUT_CACHE = 3;

export function findRereads(entries: readonly FileEntry[], options: AnalysisOptions): Figures {
  const { steps, sides } = walk(entries, options);
  const { since = -Infinity } = options;
  const zero = (): Total => ({ count: 0, tokens: 0, cost: 0 });
  const analysis: Figures = { requests: [], misses: zero(), findings: [], overheads: [], saved: zero() };
  const uncached = listUncachedModels(steps);
  const billsLong = steps.some(({ reply }) => reply.usage.cacheWrite1h);
  const retention = options.retention ?? (billsLong ? "long" : "short");

  for (const step of steps) {
    const { reply, baseline } = step;
    if (reply.timestamp < since) continue;
    const model = options.findModel?.(reply.provider, reply.model);
    const evidence: Evidence = {
      step,
      abilities: abilitiesOf({ api: reply.api, compat: model?.compat }),
      lifetimeMs: findLifetimeMs(model, retention) ?? DEFAULT_LIFETIME_MS,
      missed: countMissedTokens(baseline, reply.usage),
      estimated: !reportsCache(baseline, reply.usage),
      neverCached: uncached.has(modelOf(reply)),
    };
    addStep(analysis, evidence, priceOf(step, model));
  }
  analysis.overheads.push(...sides.filter(({ timestamp }) => !(timestamp < since)).map(toSideOverhead));
  analysis.overheads.sort((a, b) => a.timestamp - b.timestamp);
  return analysis;
}

function walk(entries: readonly FileEntry[], { onDamaged }: AnalysisOptions): Timeline {
  const timeline = new Timeline();
  for (const entry of entries) {
    try {
      timeline.visit(entry);
    } catch {
      onDamaged?.(entry);
    }
  }
  return timeline;
}

function listUncachedModels(steps: readonly Step[]): Set<string> {
  const counted = steps.map(({ reply }) => reply).filter(({ usage }) => countPromptTokens(usage) > 0);
  const uncached = [...Map.groupBy(counted, modelOf)].filter(([, replies]) => {
    return replies.length >= MIN_REQUESTS_WITHOUT_CACHE &&
      replies.every(({ usage }) => usage.cacheRead + usage.cacheWrite === 0);
  });
  return new Set(uncached.map(([model]) => model));
}

function addStep(analysis: Figures, evidence: Evidence, price: number): void {
  const { step, missed } = evidence;
  const { entryId, reply: { usage } } = step;
  const add = (total: Total, tokens: number): void => {
    if (tokens === 0) return;
    total.count++;
    total.tokens += tokens;
    total.cost += tokens * price;
  };
  const followsRequest = missed > 0 || step.previous !== undefined && !step.compacted;
  const cause = followsRequest ? findCause(evidence) : undefined;
  if (step.aborted) {
    const aborted = toAborted(step, cause, price);
    if (aborted) analysis.overheads.push(aborted);
    return;
  }

  analysis.requests.push({ entryId, promptTokens: countPromptTokens(usage), cachedTokens: usage.cacheRead });
  add(analysis.misses, missed);
  const kept = step.compacted && !missed ? toKept(step, price) : undefined;
  if (kept) analysis.overheads.push(kept);
  if (cause) analysis.findings.push(toFinding(evidence, cause, analysis.requests.length, price));
  else if (followsRequest && !inferPatch(step, evidence.abilities)) add(analysis.saved, countSaved(evidence));
}
