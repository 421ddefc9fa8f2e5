// The pi and the server that a recording is played on.

import { LocalPi } from "../../../tests/servers/support/pi.ts";
import { startLlama, type ToyLlama } from "../../../tests/servers/support/llama.ts";
import { waitFor } from "../../../tests/servers/support/program.ts";
import { ServerProxy } from "../../../tests/servers/support/proxy.ts";
import { CHARACTERS_PER_TOKEN } from "../../../tests/support/cache.ts";
import { type Options, Pi, UNPRICED } from "../../../tests/support/pi.ts";
import { PrefixCache } from "../../../tests/support/prefix_cache.ts";
import type { Request } from "../../../tests/support/request.ts";
import type { Reading, Reply } from "../../../tests/support/server.ts";
import type { Toy } from "../gguf.ts";
import type { Addition } from "./recording.ts";
import type { Setup } from "./setup.ts";

export interface Hooks {
  /** Returns what the model is to write. */
  intercept(request: Request): Promise<Reply>;
  /** Is given the server's counts. pi gets none of the reply before this has returned. */
  onReading(request: Request, reading: Reading): Promise<void>;
}

export interface Stage extends AsyncDisposable {
  /** It has not been started yet. */
  readonly pi: Pi | LocalPi;
  /** The server's build. */
  readonly build: string;
  countTokens(text: string): Promise<number>;
  /** The tokens that even a perfect cache would have to read. */
  countNewTokens(addition: Addition): Promise<number>;
  /** Returns once the server is at work on nothing. */
  waitForSlots(): Promise<void>;
  /** The records of a long session's requests would add up to a gigabyte. */
  forgetRequests(): void;
}

export async function buildStage(setup: Setup, options: Options, hooks: Hooks): Promise<Stage> {
  if (setup.server === "simulated") return simulate(setup, options, hooks);
  return await startReal(setup.server, setup, options, hooks);
}

/** It has one slot, resumes anywhere, has no template, and counts four characters as a token. */
function simulate({ window }: Setup, options: Options, { intercept, onReading }: Hooks): Stage {
  const cache = new PrefixCache({});
  const measure = async (request: Request): Promise<Reading> => {
    const reading = cache.read(request, { model: request.body.model, now: 0 });
    await onReading(request, reading);
    return reading;
  };
  const model = { ...UNPRICED, contextWindow: window };
  const pi = new Pi({ ...options, model, server: { name: "llama.cpp", window, intercept, measure } });
  const countTokens = (text: string) => Promise.resolve(Math.ceil(text.length / CHARACTERS_PER_TOKEN));
  return {
    pi,
    build: "scripted",
    countTokens,
    // This cache holds no reply before a request has brought it.
    countNewTokens: ({ reply, added }) => countTokens(JSON.stringify([reply, ...added])),
    waitForSlots: () => Promise.resolve(),
    forgetRequests() {
      pi.requests.length = 0;
      pi.server.readings.clear();
    },
    [Symbol.asyncDispose]: () => pi[Symbol.asyncDispose](),
  };
}

async function startReal(toy: Toy, { window, thinking }: Setup, options: Options, hooks: Hooks): Promise<Stage> {
  const llama = await startLlama({ toy, template: toy === "window" ? "gemma" : "qwen", context: window });
  const pi = new LocalPi(new ServerProxy(llama), { ...options, thinking, server: hooks });
  const { build_info: build } = await llama.ask<{ build_info: string }>("/props");
  const countTokens = async (text: string) => (await llama.tokenize(text)).length;
  return {
    pi,
    build,
    countTokens,
    async countNewTokens({ reply, added }) {
      const chat_template_kwargs = { enable_thinking: thinking };
      const messages = [{ role: "user", content: "." }, reply];
      const before = await llama.render({ chat_template_kwargs, messages, add_generation_prompt: false });
      const after = await llama.render({ chat_template_kwargs, messages: [...messages, ...added] });
      return await countTokens(after) - await countTokens(before);
    },
    waitForSlots: async () => void await waitFor("its slots were free", () => isFree(llama)),
    forgetRequests() {
      const { requests, readings, prompts, begun, aborted } = pi.server;
      requests.length = 0;
      for (const record of [readings, prompts, begun, aborted]) record.clear();
    },
    async [Symbol.asyncDispose]() {
      await using _llama = llama;
      await pi[Symbol.asyncDispose]();
    },
  };
}

async function isFree(llama: ToyLlama): Promise<boolean> {
  const slots = await llama.ask<{ is_processing: boolean }[]>("/slots");
  return slots.every((slot) => !slot.is_processing);
}
