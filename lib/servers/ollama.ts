// A client for Ollama.

import { asRecord, type Fields, listRecords } from "../json.ts";
import type { Ask } from "./http.ts";

/** The `Date` header has whole seconds, so only a larger difference shows that the server's clock is not ours. */
const SAME_CLOCK_MS = 2_000;

export interface Loaded {
  window?: number;
  /** When Ollama will unload the model, by this computer's clock. */
  expiresAt?: number;
}

export interface Listing {
  isOllama: boolean;
  /** It is missing if the model is not loaded. A cloud model never is. */
  loaded?: Loaded;
  hasOtherModels: boolean;
}

export class OllamaClient {
  constructor(private readonly ask: Ask, private readonly model: string) {}

  /** This loads nothing. It returns undefined if there is no answer. */
  async listLoaded(signal: AbortSignal): Promise<Listing | undefined> {
    const answer = await this.ask("api/ps", signal);
    if (!answer) return undefined;
    const { models } = asRecord(answer.body);
    const own = listRecords(models).find(({ name }) => toFullName(String(name)) === toFullName(this.model));
    return {
      isOllama: answer.isOk && Array.isArray(models),
      loaded: own && readLoaded(own, answer.headers),
      hasOtherModels: listRecords(models).some((model) => model !== own),
    };
  }

  /** Puts off the unloading of the model, and keeps its cache. It would load a model that is not loaded. */
  async renew(signal: AbortSignal): Promise<void> {
    await this.ask("api/generate", signal, { model: this.model });
  }
}

/** Whether a chunk of a reply has Ollama's fingerprint. A gateway may pass that on, so it is only a reason to ask. */
export function isOllamaChunk(chunk: unknown): boolean {
  return asRecord(chunk).system_fingerprint === "fp_ollama";
}

function toFullName(name: string): string {
  const hasTag = /:[^/]*$/.test(name);
  return (hasTag ? name : `${name}:latest`).toLowerCase();
}

function readLoaded({ context_length, expires_at }: Fields, headers: Headers): Loaded {
  const lead = Date.parse(headers.get("date") ?? "") - Date.now();
  const expiresAt = Date.parse(String(expires_at)) - (Math.abs(lead) > SAME_CLOCK_MS ? lead : 0);
  return {
    window: typeof context_length === "number" && context_length > 0 ? context_length : undefined,
    expiresAt: Number.isFinite(expiresAt) ? expiresAt : undefined,
  };
}
