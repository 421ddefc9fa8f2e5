import type { FileEntry } from "@earendil-works/pi-coding-agent";
import { measureSpeed } from "../cache/cost.ts";
import { findLifetime, LLAMA_CPP, readBilledRetention } from "../cache/lifetime.ts";
import { sum } from "../numbers.ts";
import { toRead } from "../session/entries.ts";
import { countPromptTokens, modelOf, usesCache } from "../session/messages.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { countSharedTokens, type Evidence, findCause, inferPatch } from "./infer.ts";
import { countMissedTokens, NOISE_FLOOR_TOKENS, reportsCache } from "./misses.ts";
import { countSaved, countSavedByWarming, priceOf, toAborted, toFinding, toKept } from "./rereads.ts";
import { sizeSide, weighSummary } from "./sides.ts";
import { type Step, Timeline } from "./timeline.ts";
import type { Analysis, AnalysisOptions, Total } from "./types.ts";

/** An analysis without its account, whose lines have words in them. */
type Figures = Omit<Analysis, "account">;

/** Fewer requests than this may all have been too early, or too short, for a cache. */
const MIN_REQUESTS_WITHOUT_CACHE = 3;

export function findRereads(entries: readonly FileEntry[], options: AnalysisOptions): Figures {
  const timeline = walk(entries, options);
  const evidence = gatherEvidence(timeline, options);
  const { since = -Infinity } = options;
  const zero = (): Total => ({ count: 0, tokens: 0, cost: 0 });
  const totals = { misses: zero(), saved: zero(), savedBySummary: zero(), savedByWarming: zero(), unreported: zero() };
  const figures: Figures = { requests: [], findings: [], overheads: [], ...totals };
  const changedSections = new Set<string>();
  for (const step of timeline.steps) {
    if (!(step.reply.timestamp < since)) addStep(figures, evidence.get(step)!, changedSections);
  }
  for (const side of timeline.sides) {
    const [timestamp, last] = [Date.parse(side.entry.timestamp), side.previous && evidence.get(side.previous)];
    if (timestamp < since) continue;
    const size = sizeSide(side, last);
    figures.overheads.push({ ...size, timestamp, prompt: side.prompt, model: last ? modelOf(last.step.reply) : "" });
    figures.savedBySummary = sumTotals([figures.savedBySummary, weighSummary(side, size, last)]);
  }
  figures.overheads.sort((a, b) => a.timestamp - b.timestamp);
  return { ...figures, secondsPerToken: measureSpeed(timeline.entries) };
}

export function sumTotals(totals: readonly Total[]): Total {
  const add = (field: keyof Total): number => sum(totals, (total) => total[field]);
  return { count: add("count"), tokens: add("tokens"), cost: add("cost") };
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

function gatherEvidence({ steps, servers }: Timeline, options: AnalysisOptions): Map<Step, Evidence> {
  const evidence = new Map<Step, Evidence>();
  for (const [key, own] of Map.groupBy(steps, ({ reply }) => modelOf(reply))) {
    const model = options.findModel?.(own[0].reply.provider, own[0].reply.model);
    const counted = own.filter(({ reply }) => countPromptTokens(reply.usage) > 0);
    const reports = counted.some(({ reply }) => usesCache(reply.usage));
    // A session from before the install has only the provider's name to go by.
    const server = /^llama\W?cpp/i.test(key) ? LLAMA_CPP : servers.get(key);
    const ofModel = {
      model,
      server,
      ownServer: isOwnServer(key, server, model?.baseUrl),
      reportsCache: reports,
      neverCached: !reports && counted.length >= MIN_REQUESTS_WITHOUT_CACHE,
    };
    let retention = options.retention ?? "short";
    for (const step of own) {
      const { reply: { api, usage }, baseline } = step;
      const lifetime = findLifetime({ model: key, promptCache: model?.promptCache, server, retention });
      retention = readBilledRetention(usage) ?? retention;
      // pi takes no cached token for a miss once any model has reported one.
      const estimated = !reports || !reportsCache(baseline, usage);
      const missed = estimated ? 0 : countMissedTokens(baseline, usage);
      const abilities = abilitiesOf({ api, compat: model?.compat });
      evidence.set(step, { ...ofModel, step, lifetime, abilities, missed, estimated });
    }
  }
  return evidence;
}

/** A price of zero or a loopback address proves nothing: subscriptions and their proxies have both. 11434 is Ollama's. */
function isOwnServer(model: string, serverHeader = "", baseUrl = ""): boolean {
  const isNamed = /llama|lm.?studio|vllm|sglang|mlx/i.test(`${model.split("/")[0]} ${serverHeader}`);
  return (isNamed || /:11434\b/.test(baseUrl)) && !model.includes("cloud");
}

function add(total: Total, tokens: number, price: number): void {
  if (tokens === 0) return;
  total.count++;
  total.tokens += tokens;
  total.cost += tokens * price;
}

function addStep(figures: Figures, evidence: Evidence, changedSections: Set<string>): void {
  const { step, missed } = evidence;
  const { entryId, baseline, reply: { usage } } = step;
  const followsRequest = missed > 0 || step.previous !== undefined && !step.compacted;
  const cause = followsRequest ? findCause(evidence) : undefined;
  if (step.aborted) {
    const aborted = toAborted(evidence, cause);
    if (aborted) figures.overheads.push(aborted);
    return;
  }

  const price = priceOf(evidence);
  const { cachedTokens, cost } = toRead(usage);
  figures.requests.push({ entryId, promptTokens: countPromptTokens(usage), cachedTokens, cost });
  add(figures.misses, countMissedTokens(baseline, usage), price);
  const kept = step.compacted && !missed ? toKept(evidence) : undefined;
  if (kept) figures.overheads.push(kept);
  if (cause) figures.findings.push(toFinding(evidence, cause, changedSections, figures.requests.length));
  if (cause?.kind === "note-ended") add(figures.saved, countSaved(evidence), price);
  if (cause || !followsRequest) return;

  const bridged = countSavedByWarming(evidence);
  add(figures.savedByWarming, bridged, price);
  if (!bridged && !inferPatch(step, evidence.abilities)) add(figures.saved, countSaved(evidence), price);
  const shared = countSharedTokens(step);
  if (!evidence.reportsCache && shared > NOISE_FLOOR_TOKENS) add(figures.unreported, shared, price);
}
