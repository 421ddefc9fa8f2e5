// A scripted server and a real one take the same verbs here, with no pi and no proxy in between.

import { ollama } from "../../support/ollama.ts";
import { ModelServer, type Quirks, type Reading } from "../../support/server.ts";
import { type Chunk, parseChunk, readEvents } from "./chunks.ts";
import { type LlamaOptions, startLlama } from "./llama.ts";
import { startOllama } from "./ollama.ts";
import { ask, send } from "./program.ts";

export const WINDOW = 4_096;

const CHAT_PATH = "/v1/chat/completions";

interface Controls extends AsyncDisposable {
  url: string;
  sleep(): unknown;
  restart(): unknown;
  /** It prepares for a request that is never finished, and returns the fields that it needs. */
  prepareHang?(): object;
  /** Ollama reports no cached tokens, so the counts of its last request come from here. */
  getReading?(): Reading | undefined;
}

export class Subject {
  constructor(private readonly controls: Controls) {}

  send(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
    return send(this.controls.url + path, body, signal);
  }

  ask<Answer>(path: string, body?: object): Promise<Answer> {
    return ask(this.controls.url + path, body);
  }

  async getStatus(path: string, body?: object): Promise<number> {
    const response = await this.send(path, body);
    await response.body?.cancel();
    return response.status;
  }

  /** It streams a short reply to its end. */
  async complete(body: object): Promise<Reading & { chunks: Chunk[]; promptTokens: number }> {
    // Without a grammar, llama-server fails when a toy's random reply ends in the middle of a character.
    const limits = { max_tokens: 2, grammar: "root ::= [a-z]+" };
    const options = { stream: true, stream_options: { include_usage: true }, ...limits };
    const response = await this.send(CHAT_PATH, { ...body, ...options });
    const events = await Array.fromAsync(readEvents(response));
    const chunks = events.flatMap((event) => parseChunk(event) ?? []);
    const usage = chunks.at(-1)!.usage!;
    const cached = this.controls.getReading?.()?.cached ?? usage.prompt_tokens_details!.cached_tokens;
    return { chunks, promptTokens: usage.prompt_tokens, cached, read: usage.prompt_tokens - cached };
  }

  /** It sends a request whose reply has no end, and returns a function that hangs up. */
  hang(body: object): () => Promise<unknown> {
    const controller = new AbortController();
    const endless = { ...body, ...this.controls.prepareHang!(), stream: true };
    const ended = this.send(CHAT_PATH, endless, controller.signal).then((response) => response.text()).catch(() => {});
    return () => {
      controller.abort();
      return ended;
    };
  }

  async sleep(): Promise<void> {
    await this.controls.sleep();
  }

  async restart(): Promise<void> {
    await this.controls.restart();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.controls[Symbol.asyncDispose]();
  }
}

function control(server: ModelServer): Controls {
  return {
    url: server.url,
    sleep: () => server.sleep(),
    restart: () => server.restart(),
    [Symbol.asyncDispose]: () => server.close(),
  };
}

export function startScriptedLlama({ render }: Quirks): Subject {
  const server = new ModelServer("openai-completions", { name: "llama.cpp", window: WINDOW, render });
  const prepareHang = (): object => {
    server.script.push({ hangs: true });
    return {};
  };
  return new Subject({ ...control(server), prepareHang });
}

export function startScriptedOllama(): Subject {
  const server = new ModelServer("openai-completions", ollama({ window: WINDOW }));
  return new Subject({ ...control(server), getReading: () => [...server.readings.values()].at(-1) });
}

export async function startRealLlama(options: LlamaOptions): Promise<Subject> {
  const llama = await startLlama({ ...options, context: WINDOW, flags: ["--parallel", "1", "--cache-ram", "0"] });
  return new Subject({
    url: llama.url,
    sleep: () => llama.fallAsleep(),
    restart: () => llama.start(),
    prepareHang: () => ({ ignore_eos: true }),
    [Symbol.asyncDispose]: () => llama[Symbol.asyncDispose](),
  });
}

export async function startRealOllama(): Promise<Subject> {
  const server = await startOllama({ context: WINDOW });
  return new Subject({
    url: server.url,
    sleep: () => server.unload(),
    restart: () => server.start(),
    getReading: () => server.readings.at(-1),
    [Symbol.asyncDispose]: () => server[Symbol.asyncDispose](),
  });
}
