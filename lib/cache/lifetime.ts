// How long a server keeps a prompt.

import type { Api, Model, Usage } from "@earendil-works/pi-ai";
import { splitModelKey } from "../session/messages.ts";

/** This is the `Server` header of llama.cpp, which keeps a prompt until it needs the room, and refuses one that does not fit. */
export const LLAMA_CPP = "llama.cpp";

const MINUTE_MS = 60_000;
/** Five minutes is the shortest lifetime that is common among providers. */
const UNKNOWN_MS = 5 * MINUTE_MS;

export type Retention = "short" | "long";

const CLAUDE = /claude|sonnet|opus|haiku/i;

interface Documented {
  providers: RegExp;
  /** Which of their models it holds for. */
  models: RegExp;
  minutes: { short: number; long?: number };
}

/** A lifetime belongs to a provider, since anyone may serve a model under any name. docs/hosted.md has the sources. */
const DOCUMENTED: Documented[] = [
  { providers: /^(anthropic|amazon-bedrock|openrouter)$/, models: CLAUDE, minutes: { short: 5, long: 60 } },
  { providers: /^(openai$|azure)/, models: /^gpt-(5\.([6-9]|\d\d)|[6-9])/, minutes: { short: 30 } },
  { providers: /^deepseek$/, models: /./, minutes: { short: 120 } },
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
  /** A provider's documentation is for its API, and not for a subscription. */
  isSubscription?: boolean;
}

export function findLifetime(holder: Holder): Lifetime {
  const { promptCache, server, retention } = holder;
  const documented = findDocumented(holder)?.minutes;
  const isLong = retention === "long" && (promptCache?.long ?? documented?.long) !== undefined;
  const tier = isLong ? "long" : "short";
  const seconds = promptCache?.[tier];
  if (seconds !== undefined) return { ms: seconds * 1000, source: "stated", isLong };
  if (documented) return { ms: documented[tier]! * MINUTE_MS, source: "documented", isLong };
  return { ms: server === LLAMA_CPP ? Infinity : UNKNOWN_MS, source: "unknown", isLong };
}

function findDocumented({ model, server, isSubscription }: Holder): Documented | undefined {
  if (server === LLAMA_CPP || isSubscription) return undefined;
  const [provider, id] = splitModelKey(model);
  return DOCUMENTED.find(({ providers, models }) => providers.test(provider) && models.test(id));
}

/** Some APIs bill writes by the lifetime that was granted, which beats what was asked for. */
export function readBilledRetention({ cacheWrite, cacheWrite1h }: Usage): Retention | undefined {
  if (cacheWrite > 0 && cacheWrite1h !== undefined) return cacheWrite1h > 0 ? "long" : "short";
}

export function isClaude(model: string): boolean {
  return CLAUDE.test(model);
}
