// How long a server keeps a prompt.

import type { Api, Model, Usage } from "@earendil-works/pi-ai";

/** Its `Server` header. It keeps a prompt until it needs the room, and refuses one that does not fit. */
export const LLAMA_CPP = "llama.cpp";

const MINUTE_MS = 60_000;
/** In public sessions, providers that state no lifetime still had the cache after 18 of 21 pauses of 5 to 10 minutes. */
const UNKNOWN_MS = 10 * MINUTE_MS;

export type Retention = "short" | "long";

const CLAUDE = /claude|sonnet|opus|haiku/i;

/** In minutes, by `provider/id`. docs/report.md has the sources. */
const DOCUMENTED: [RegExp, { short: number; long?: number }][] = [
  [CLAUDE, { short: 5, long: 60 }],
  [/gpt-(5\.([6-9]|\d\d)|[6-9])/, { short: 30 }],
  [/^deepseek\//, { short: 120 }],
];

export interface Lifetime {
  ms: number;
  /** Only a lifetime that the model states is known to end then. */
  source: "stated" | "documented" | "unknown";
  /** Whether writes are billed at the price for an hour. */
  isLong: boolean;
}

export interface Holder {
  /** As `provider/id`. */
  model: string;
  promptCache?: Model<Api>["promptCache"];
  server?: string;
  retention: Retention;
}

export function findLifetime({ model, promptCache, server, retention }: Holder): Lifetime {
  const documented = server === LLAMA_CPP ? undefined : DOCUMENTED.find(([pattern]) => pattern.test(model))?.[1];
  const isLong = retention === "long" && (promptCache?.long ?? documented?.long) !== undefined;
  const tier = isLong ? "long" : "short";
  const seconds = promptCache?.[tier];
  if (seconds !== undefined) return { ms: seconds * 1000, source: "stated", isLong };
  if (documented) return { ms: documented[tier]! * MINUTE_MS, source: "documented", isLong };
  return { ms: server === LLAMA_CPP ? Infinity : UNKNOWN_MS, source: "unknown", isLong };
}

/** What a bill with writes says was granted, which beats what was asked for. Only some APIs say. */
export function readBilledRetention({ cacheWrite, cacheWrite1h }: Usage): Retention | undefined {
  if (cacheWrite > 0 && cacheWrite1h !== undefined) return cacheWrite1h > 0 ? "long" : "short";
}

export function isClaude(model: string): boolean {
  return CLAUDE.test(model);
}
