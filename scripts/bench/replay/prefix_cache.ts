// What a server with one slot reads of each request, in tokens of the cl100k vocabulary.

import { Tiktoken } from "js-tiktoken/lite";
import cl100k from "js-tiktoken/ranks/cl100k_base";
import type { Request } from "../../../tests/support/request.ts";
import type { Reading } from "../../../tests/support/server.ts";

type Item = Request["items"][number];

export class PrefixCache {
  readonly #encoder = new Tiktoken(cl100k);
  /** Each request repeats most of the last, so a message is encoded only once. */
  readonly #encoded = new Map<string, number[]>();
  #held: number[] = [];

  read(request: Request): Reading {
    const tokens = render(request).flatMap((text) => this.#encode(text));
    let cached = 0;
    while (cached < tokens.length && tokens[cached] === this.#held[cached]) cached++;
    this.#held = tokens;
    return { read: tokens.length - cached, cached };
  }

  count(text: string): number {
    return this.#encode(text).length;
  }

  /** The tokens of the last reply and of all that follows it. */
  countLastTurn(request: Request): number {
    const lastReply = request.items.findLastIndex(({ role }) => role === "assistant");
    const texts = render(request).slice(lastReply - request.items.length);
    return texts.flatMap((text) => this.#encode(text)).length;
  }

  #encode(text: string): number[] {
    if (!this.#encoded.has(text)) this.#encoded.set(text, this.#encoder.encode(text, [], []));
    return this.#encoded.get(text)!;
  }
}

/** Like the toy model's template: tools first, and only the reasoning since the last prompt. `#` is a control token. */
function render({ declarations, system, items }: Request): string[] {
  const lastPrompt = items.findLastIndex(({ role }) => role === "user");
  const conversation = items.map((item, index) => renderItem(item, index > lastPrompt));
  return [JSON.stringify(declarations), system, ...conversation];
}

function renderItem(item: Item, showsReasoning: boolean): string {
  const { role, content, reasoning_content: reasoning, tool_calls: calls } = item;
  const thought = showsReasoning && reasoning ? `<think>${reasoning}</think>` : "";
  const text = Array.isArray(content) ? content.map((block) => block.text).join("\n") : content ?? "";
  const called = Array.isArray(calls) ? calls.map((call) => renderCall(call.function)) : [];
  return `#${role}\n${thought}${text}${called.join("")}#`;
}

function renderCall(call: { name: string; arguments: string }): string {
  return `<call>{"name": "${call.name}", "arguments": ${call.arguments}}</call>`;
}
