// Servers that behave as some real ones do.

import { CHARACTERS_PER_TOKEN } from "./cache.ts";
import type { Request } from "./request.ts";
import type { Quirks } from "./server.ts";

const serialize = (items: unknown[]): string => items.map((item) => JSON.stringify(item) + "\n").join("");

/** Like Ollama: it keeps the head, and drops the oldest messages until the prompt fits. */
export function truncating(tokens: number): Quirks {
  return {
    render({ head, items }: Request): string {
      let first = 0;
      while (first < items.length - 1 && (head + serialize(items.slice(first))).length > 4 * tokens) first++;
      return head + serialize(items.slice(first));
    },
  };
}

/** Like Qwen3's chat template: only the reasoning since the last user message is rendered. */
export function dropsReasoning({ head, bytes }: Request): string {
  const items = bytes.slice(head.length).split("\n").filter(Boolean).map((line) => JSON.parse(line));
  const lastUser = items.findLastIndex(({ role }) => role === "user");
  return head + serialize(items.map(({ reasoning_content, ...item }, index) => {
    return index > lastUser ? { reasoning_content, ...item } : item;
  }));
}

/** It keeps nothing from one request to the next. */
export const CACHELESS: Quirks = {
  measure: ({ bytes }) => Promise.resolve({ read: Math.ceil(bytes.length / 4), cached: 0 }),
};

/** Like a hybrid or sliding-window model: it can take back only the last few tokens, or else starts from nothing. */
export function rewindsLittle(shared: number, held: number): number {
  return held - shared <= 400 ? shared : 0;
}

/** Its cache ends after a pause of this length, which `skip` in hosted.ts makes. */
export function forgetsAfter(minutes: number): Quirks {
  return { lifetimeMinutes: minutes };
}

/** Like MLX with a hybrid model: it resumes only from the very end of the last request. */
export const RESUMES_FROM_END: Quirks = { reuse: (shared, held) => shared === held ? held : 0 };

/** Like vLLM with a hybrid model: it caches only whole blocks. */
export function cachesBlocks(tokens = 2_048): Quirks {
  const size = tokens * CHARACTERS_PER_TOKEN;
  return { reuse: (shared) => shared - shared % size };
}

/** Its cache stops growing at this size. */
export function cachesAtMost(tokens = 24_576): Quirks {
  return { reuse: (shared) => Math.min(shared, tokens * CHARACTERS_PER_TOKEN) };
}

/** Like vLLM behind a balancer that takes its replicas in turn. */
export const FOUR_REPLICAS: Quirks = { replicas: 4 };
