// This file gathers what is known of each request: its model, its server, its miss, and where the cache ended.

import { hasPrices } from "../cache/cost.ts";
import { findLifetime, type Lifetime, LLAMA_CPP, readBilledRetention } from "../cache/lifetime.ts";
import { type Cache, judgeCache } from "../cache/state.ts";
import { countPromptTokens, isBilled, modelOf, usesCache } from "../session/messages.ts";
import type { Abilities } from "../wire/adapter.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { countMissedTokens, reportsCache } from "./misses.ts";
import { findShapes } from "./shapes.ts";
import type { Step, Timeline } from "./timeline.ts";
import type { AnalysisOptions, KnownModel, Shape } from "./types.ts";

/** Fewer requests than this may all have been too early, or too short, for a cache. */
const MIN_REQUESTS_WITHOUT_CACHE = 3;

const OWN_SERVER_NAME = /llama|lm.?studio|vllm|sglang|mlx/i;
const OLLAMA_PORT = /:11434\b/;

export interface Evidence {
  step: Step;
  model?: KnownModel;
  abilities: Abilities;
  lifetime: Lifetime;
  server?: string;
  ownServer: boolean;
  isPriced: boolean;
  /** The provider's figures show that it read this many tokens again. */
  missed: number;
  /** The provider gave no such figures. */
  estimated: boolean;
  /** The shape is missing unless the figures show a miss. */
  shape?: Shape;
  /** The model has reported a cached token in this session. */
  reportsCache: boolean;
  /** The model has had enough requests for a cache, and has not reported a cached token in any. */
  neverCached: boolean;
}

export function gatherEvidence({ steps, servers }: Timeline, options: AnalysisOptions): Map<Step, Evidence> {
  const byModel = Map.groupBy(steps, ({ reply }) => modelOf(reply));
  const all = [...byModel].flatMap(([key, own]) => gatherForModel(key, own, servers.get(key), options));
  return new Map(all.map((evidence) => [evidence.step, evidence]));
}

/** `key` is the model as `provider/id`, and `header` is the `Server` header of its replies. */
function gatherForModel(
  key: string,
  steps: readonly Step[],
  header: string | undefined,
  options: AnalysisOptions,
): Evidence[] {
  const model = options.findModel?.(steps[0].reply.provider, steps[0].reply.model);
  const counted = steps.filter(({ reply }) => countPromptTokens(reply.usage) > 0);
  const reports = counted.some(({ reply }) => usesCache(reply.usage));
  const identified = steps.findLast(({ watched }) => watched)?.watched?.server;
  // A session from before the install has only the provider's name to go by.
  const server = /^llama\W?cpp/i.test(key) ? LLAMA_CPP : identified ?? header;
  const ofModel = {
    model,
    server,
    ownServer: isOwnServer(key, server, model?.baseUrl),
    isPriced: counted.some(({ reply }) => isBilled(reply.usage)) || model !== undefined && hasPrices(model),
    reportsCache: reports,
    neverCached: !reports && counted.length >= MIN_REQUESTS_WITHOUT_CACHE,
  };
  const shapes = findShapes(counted);

  const evidence: Evidence[] = [];
  let retention = options.retention ?? "short";
  for (const step of steps) {
    const { reply: { api, usage }, baseline } = step;
    const lifetime = findLifetime({ model: key, promptCache: model?.promptCache, server, retention });
    retention = readBilledRetention(usage) ?? retention;
    // pi counts a miss once any model has reported a cached token, even on a model that never reports one.
    const estimated = !reports || !reportsCache(baseline, usage);
    const missed = estimated ? 0 : countMissedTokens(baseline, usage);
    const shape = missed > 0 ? shapes.get(step) : undefined;
    const abilities = abilitiesOf({ api, compat: model?.compat });
    evidence.push({ ...ofModel, step, lifetime, abilities, missed, estimated, shape });
  }
  return evidence;
}

/** A price of zero or a loopback address proves nothing, because subscriptions and their proxies have both. */
function isOwnServer(model: string, serverHeader = "", baseUrl = ""): boolean {
  const [provider] = model.split("/");
  const isKnown = OWN_SERVER_NAME.test(`${provider} ${serverHeader}`) || OLLAMA_PORT.test(baseUrl);
  return isKnown && !model.includes("cloud");
}

/** Returns the state of the cache at `now`, which by default is when the request was sent. */
export function judgeAt(
  { step, lifetime }: Evidence,
  usedAt = step.baseline?.timestamp,
  now = step.reply.timestamp,
): Cache {
  return judgeCache({ lifetime, last: { at: usedAt ?? now, tokens: 0 } }, now);
}

export function wasCompared({ recorded, watched }: Step): boolean {
  return recorded?.inferred === false || watched?.compared === true;
}

/** Returns the tokens that the request would have in common with the one before, if it extended that. */
export function countSharedTokens({ previous, reply }: Step): number {
  return previous ? Math.min(countPromptTokens(previous.reply.usage), countPromptTokens(reply.usage)) : 0;
}
