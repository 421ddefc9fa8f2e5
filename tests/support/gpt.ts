// This file scripts the prompt cache of GPT-5.6 and later, on Responses and Chat Completions.
// See https://developers.openai.com/api/docs/guides/prompt-caching. pi never asks for its lifetime of 12 hours.

import { type Block, listBlocks } from "./blocks.ts";
import { type Arrival, MINUTE_MS, type PromptCache, type Reading } from "./cache.ts";
import { type Fields, fields, list, type Request } from "./request.ts";
import { listPrefixes, SavedPrefixes } from "./saved_prefixes.ts";

const MIN_TOKENS = 1_024;
const MAX_WRITES = 4;
const LOOK_BACK_ENDINGS = 20;
/** Of the explicit breakpoints, the provider looks up this many from the start, and this many from the end. */
const EXPLICIT_LOOKUPS = { first: 2, latest: 50 };
/** OpenAI promises no more, though it may keep a prefix longer. */
const LIFETIME_MS = 30 * MINUTE_MS;

/** These blocks of Responses and of Chat Completions have the field. A reply's `output_text` has not. */
const TAKERS = {
  input: ["input_text", "input_image", "input_file"],
  messages: ["text", "image_url", "input_audio", "file"],
};

const SETTINGS = ["reasoning", "reasoning_effort", "text", "parallel_tool_calls", "prompt_cache_key"];

const INSTRUCTION_ROLES = ["tools", "system", "developer"];

/** Returns the indexes of the blocks that end a user message, or a group of tool results. */
function listEndings(blocks: Block[]): number[] {
  return [...blocks.keys()].filter((index) => {
    const { role, message } = blocks[index];
    const next = blocks[index + 1];
    if (role === "tool") return next?.role !== "tool";
    return role === "user" && next?.message !== message;
  });
}

/** Returns the index of the block that ends the developer messages at the start, if the request has any. */
function listHeadEnd(blocks: Block[]): number[] {
  const firstOther = blocks.findIndex(({ role }) => !INSTRUCTION_ROLES.includes(role));
  const end = (firstOther < 0 ? blocks.length : firstOther) - 1;
  return blocks[end]?.message === undefined ? [] : [end];
}

/** Returns the indexes of the blocks at which the provider looks for a prefix, and of those at which it saves one. */
function findBoundaries(body: Fields, blocks: Block[]): { lookups: number[]; writes: number[] } {
  const explicit = [...blocks.keys()].filter((index) => blocks[index].sent.prompt_cache_breakpoint);
  const lookups = [...explicit.slice(0, EXPLICIT_LOOKUPS.first), ...explicit.slice(-EXPLICIT_LOOKUPS.latest)];
  if (fields(body.prompt_cache_options).mode === "explicit") return { lookups, writes: explicit.slice(-MAX_WRITES) };

  const headEnd = listHeadEnd(blocks);
  const eligible = [...headEnd, ...listEndings(blocks)];
  const implicit = eligible.slice(-1);
  const earlier = eligible.slice(0, -1).slice(-LOOK_BACK_ENDINGS);
  return {
    lookups: [...lookups, ...implicit, ...earlier, ...headEnd],
    writes: [...explicit.slice(1 - MAX_WRITES), ...implicit],
  };
}

/** Tools that an item declares in place are part of the prompt, like any text. */
function spellOutTools(body: Fields): Fields {
  if (!body.input) return body;
  const spellOut = ({ tools, ...item }: Fields): Fields => tools ? { ...item, content: JSON.stringify(tools) } : item;
  return { ...body, input: list(body.input).map(spellOut) };
}

function checkItem(item: Fields, path: string, takers: string[]): string | undefined {
  if (item.prompt_cache_breakpoint) return `Unknown parameter: '${path}.prompt_cache_breakpoint'.`;
  const key = item.output ? "output" : "content";
  for (const [index, { type, prompt_cache_breakpoint: breakpoint }] of list(item[key]).entries()) {
    if (!breakpoint) continue;
    const field = `${path}.${key}[${index}].prompt_cache_breakpoint`;
    if (!takers.includes(String(type))) return `Unknown parameter: '${field}'.`;
    if (fields(breakpoint).mode !== "explicit") return `Invalid value for '${field}.mode'.`;
  }
}

export class GptCache implements PromptCache {
  readonly #saved = new SavedPrefixes();

  read({ body }: Request, { model, now }: Arrival): Reading {
    const blocks = listBlocks(spellOutTools(body));
    const settings = JSON.stringify([model, ...SETTINGS.map((name) => body[name])]);
    const prefixes = listPrefixes(blocks.map(({ text }) => ({ text, settings })));
    const { lookups, writes } = findBoundaries(body, blocks);

    const cached = this.#saved.find(lookups.map((index) => prefixes[index]), now);
    const toSave = writes.map((index) => prefixes[index]).filter(({ tokens }) => tokens >= MIN_TOKENS);
    for (const prefix of toSave) this.#saved.save(prefix, now, LIFETIME_MS);
    const written = Math.max(cached, ...toSave.map(({ tokens }) => tokens)) - cached;
    return { read: prefixes.at(-1)!.tokens - cached, cached, written };
  }

  clear(): void {
    this.#saved.clear();
  }

  findRefusal({ body }: Request): string | undefined {
    const key = body.input ? "input" : "messages";
    return list(body[key]).map((item, index) => checkItem(item, `${key}[${index}]`, TAKERS[key])).find(Boolean);
  }
}
