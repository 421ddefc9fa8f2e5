// These hosted models are as pi's catalogue has them. Each is on a scripted server that caches as its provider does.

import type { Api, Model } from "@earendil-works/pi-ai";
import { getBuiltinModel } from "@earendil-works/pi-ai/providers/all";
import type { ApiName } from "./apis.ts";
import { ClaudeCache } from "./claude.ts";
import { GptCache } from "./gpt.ts";
import type { Options } from "./options.ts";
import { GPT_BREAKPOINT, type Refusal } from "./refusals.ts";
import type { Quirks } from "./server.ts";

export interface Hosted extends Options {
  api: ApiName;
  model: Partial<Model<Api>>;
  server: Quirks;
}

/** The model keeps its name, and has the sandbox's ids "one" and "two". */
function fromCatalogue(provider: string, id: string, server: Quirks): Hosted {
  const found: Model<Api> | undefined = getBuiltinModel(provider as never, id as never);
  if (!found) throw new Error(`pi's catalogue has no ${provider}/${id}`);
  const { api, name, reasoning, thinkingLevelMap, input, cost, compat, promptCache } = found;
  const model = { name, reasoning, thinkingLevelMap, input, cost, compat, promptCache };
  return { api: api as ApiName, model, server: { ...server, prices: cost } };
}

const CLAUDE_5_CACHE = { cache: () => new ClaudeCache({ minTokens: 512, bindsThinking: true }) };
const GPT_CACHE = { cache: () => new GptCache() };

/** Claude Opus 5.5 binds its thinking, and takes system messages and a thinking level in mid-conversation. */
export const CLAUDE = fromCatalogue("anthropic", "claude-opus-5-5", CLAUDE_5_CACHE);

/** Claude Opus 4.8 takes system messages in mid-conversation, and does not bind its thinking. */
export const CLAUDE_4_8 = fromCatalogue("anthropic", "claude-opus-4-8", { cache: () => new ClaudeCache() });

export const CLAUDE_ON_BEDROCK = fromCatalogue("amazon-bedrock", "anthropic.claude-opus-5-5", CLAUDE_5_CACHE);

/** Of OpenRouter's Claude models, the catalogue has only those for batches on Chat Completions. */
export const CLAUDE_ON_CHAT = fromCatalogue("openrouter", "anthropic/claude-opus-5.5:batch", CLAUDE_5_CACHE);

export const CLAUDE_ON_PI_MESSAGES = fromCatalogue("radius", "claude-opus-5-5", CLAUDE_5_CACHE);

export const GPT = fromCatalogue("openai", "gpt-5.6-sol", GPT_CACHE);

/** The catalogue does not say of this one that it takes a breakpoint. */
export const GPT_ON_CHAT = fromCatalogue("openrouter", "openai/gpt-5.6-sol", GPT_CACHE);

/** A ChatGPT subscription takes no breakpoint. */
export const GPT_ON_CODEX = refusing(fromCatalogue("openai-codex", "gpt-5.6-sol", GPT_CACHE), GPT_BREAKPOINT);

/** Its `cacheWrite` is a fee for storage, far below the price of input. */
export const GEMINI_ON_OPENROUTER = fromCatalogue("openrouter", "google/gemini-3.5-flash", { lifetimeMinutes: 5 });

/** Returns the same model behind a gateway that refuses more. */
export function refusing(hosted: Hosted, ...refuses: Refusal[]): Hosted {
  return { ...hosted, server: { ...hosted.server, refuses } };
}

/** Returns the model as one of the twin test's servers. */
export function toTwinServer({ api, model, server }: Hosted) {
  return { ...server, api, model };
}
