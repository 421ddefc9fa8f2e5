// A real Ollama has the dense toy model under the names "one" and "two". It takes no grammar of token ids, so it
// writes one token in place of a scripted reply, and reads that reply with the next request.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { writeToyModel } from "../../../scripts/bench/gguf.ts";
import type { Body } from "../../support/request.ts";
import type { Reading } from "../../support/server.ts";
import { ServerProgram, waitFor } from "./program.ts";
import type { Exchange, Output, RealServer } from "./real_server.ts";

const MODELS = ["one", "two"];
const CAPS = { unscripted: {}, endless: { max_tokens: undefined }, scripted: { max_tokens: 1 } };
const CACHE_LINE = /msg="loading cache slot".* used=(\d+) remaining=(\d+)/g;

/** This is ChatML with tools first, in Go's template language. */
const TEMPLATE = [
  "{{ if .Tools }}<|im_start|>tools\n{{ range .Tools }}{{ .Function }}\n{{ end }}<|im_end|>{{ end }}",
  "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}",
  '{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</tool_call>',
  "{{ end }}<|im_end|>{{ end }}",
  "<|im_start|>assistant\n",
].join("");

export interface OllamaOptions {
  /** It sets OLLAMA_CONTEXT_LENGTH. */
  context?: number;
  /** It sets OLLAMA_KEEP_ALIVE, for example to "10m". */
  keepAlive?: string;
}

export interface LoadedModel {
  name: string;
  context_length: number;
  expires_at: string;
}

export async function startOllama(options: OllamaOptions = {}): Promise<ToyOllama> {
  const ollama = await new ToyOllama(options).start();
  await ollama.createModels();
  return ollama;
}

export class ToyOllama extends ServerProgram implements RealServer {
  /** This is all that pi's manual has a user write for a model on Ollama, and pi's default window. */
  readonly model: object = { contextWindow: 128_000 };
  /** This many of the log's readings belong to requests that have been measured. */
  #measured = 0;

  /** A change to `options` counts from the next start. */
  constructor(readonly options: OllamaOptions) {
    super();
  }

  async start(): Promise<this> {
    const { context = 32_768, keepAlive } = this.options;
    await this.launch(["ollama", "serve"], {
      OLLAMA_HOST: `127.0.0.1:${this.port}`,
      OLLAMA_NO_CLOUD: "1",
      OLLAMA_DEBUG: "1",
      // A second model then takes the place of the first, as a real one does on most machines.
      OLLAMA_MAX_LOADED_MODELS: "1",
      OLLAMA_CONTEXT_LENGTH: String(context),
      ...keepAlive && { OLLAMA_KEEP_ALIVE: keepAlive },
    }, "/api/version");
    this.#measured = 0;
    return this;
  }

  async createModels(): Promise<void> {
    const bytes = new Uint8Array(readFileSync(writeToyModel(this.box.dir, "dense")));
    for (const model of MODELS) {
      await this.#createModel(model, bytes);
      // Two names for the same file would share one loaded model, so the next has another last weight.
      bytes[bytes.length - Float32Array.BYTES_PER_ELEMENT] ^= 1;
    }
  }

  async #createModel(model: string, bytes: Uint8Array<ArrayBuffer>): Promise<void> {
    const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    const upload = await fetch(`${this.url}/api/blobs/${digest}`, { method: "POST", body: bytes });
    await upload.body?.cancel();
    const recipe = { files: { "toy.gguf": digest }, template: TEMPLATE, parameters: { num_thread: 1 }, stream: false };
    await this.ask("/api/create", { model, ...recipe });
  }

  async listLoaded(): Promise<LoadedModel[]> {
    const { models } = await this.ask<{ models: LoadedModel[] }>("/api/ps");
    return models;
  }

  /** It unloads the model and its cache, as the end of its keep-alive does. */
  async unload(): Promise<void> {
    for (const { name } of await this.listLoaded()) await this.ask("/api/generate", { model: name, keep_alive: 0 });
    await waitFor("it unloaded the model", async () => (await this.listLoaded()).length === 0);
  }

  /** The log has the counts of every request since the start. An aborted one has read less than it says. */
  get readings(): Reading[] {
    return [...this.log.matchAll(CACHE_LINE)].map(([, used, remaining]) => ({ read: +remaining, cached: +used }));
  }

  async prepare(body: Body, output: Output): Promise<Exchange> {
    const prompt = await this.render(body);
    const earlier = this.readings.length;
    const measure = async (_progress: unknown, hasOutput: boolean): Promise<Reading | undefined> => {
      const index = Math.max(earlier, this.#measured);
      if (hasOutput) await waitFor("it logged a reading", () => this.readings[index]);
      const reading = this.readings.at(index);
      if (reading) this.#measured = index + 1;
      return reading;
    };
    return { body: { ...body, ...CAPS[output.kind] }, prompt, obeysCap: false, measure };
  }

  /** The prompt lacks the messages that do not fit. This loads the model, as the request itself would. */
  async render(body: object): Promise<string> {
    const question = { ...body, stream: false, stream_options: undefined, _debug_render_only: true };
    const answer = await this.ask<{ _debug_info: { rendered_template: string } }>("/v1/chat/completions", question);
    return answer._debug_info.rendered_template;
  }
}
