// This answers questions as an Ollama with room for one model does. tests/servers/claims_test.ts checks that.

import { MINUTE_MS } from "./cache.ts";
import type { Program, Question } from "./questions.ts";
import { truncating } from "./quirks.ts";
import type { ModelServer, Quirks } from "./server.ts";

export interface OllamaSettings {
  /** It stands for OLLAMA_CONTEXT_LENGTH. */
  window: number;
  /** It stands for OLLAMA_KEEP_ALIVE. */
  keepAliveMinutes: number;
}

/** This is the `server` option for Ollama, which truncates silently and reports no cached tokens. */
export function ollama({ window = 1_000_000, keepAliveMinutes = 5 }: Partial<OllamaSettings> = {}): Quirks {
  return { ...truncating(window), silent: true, ollama: { window, keepAliveMinutes } };
}

export class ScriptedOllama implements Program {
  #loaded?: { name: string; expiresAt: number };

  constructor(private readonly server: ModelServer) {}

  answer({ path, body }: Question): Response | undefined {
    if (path === "/api/ps") return Response.json({ models: this.#listLoaded() });
    if (path === "/api/generate" && body) return Response.json(this.#load(JSON.parse(body).model));
  }

  begin(model: string): void {
    const name = model.includes(":") ? model : `${model}:latest`;
    if (this.#listLoaded()[0]?.name !== name) this.server.cache.clear();
    this.#loaded = { name, expiresAt: this.server.now + this.#settings.keepAliveMinutes * MINUTE_MS };
  }

  sleep(): void {
    this.#loaded = undefined;
  }

  restart(): void {
    this.sleep();
  }

  get #settings(): OllamaSettings {
    return this.server.quirks.ollama!;
  }

  #load(model: string): object {
    this.begin(model);
    return { model, response: "", done: true, done_reason: "load" };
  }

  #listLoaded(): { name: string; model: string; expires_at: string; context_length: number }[] {
    if (!this.#loaded || this.#loaded.expiresAt <= this.server.now) return [];
    const { name, expiresAt } = this.#loaded;
    const expiry = new Date(expiresAt).toISOString();
    return [{ name, model: name, expires_at: expiry, context_length: this.#settings.window }];
  }
}
