// Servers that behave as some real ones do.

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
export function windsBackLittle(shared: number, held: number): number {
  return held - shared <= 400 ? shared : 0;
}
