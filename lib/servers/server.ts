// The server of one model: which program it is, and what it has last said. This is the one owner of both questions.

import { setTimeout as sleep } from "node:timers/promises";
import type { Api, Model } from "@earendil-works/pi-ai";
import { hasPrices } from "../cache/cost.ts";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import type { Loss } from "../cache/state.ts";
import { splitAtLastReply } from "../wire/prefill.ts";
import type { Ask } from "./http.ts";
import { LlamaClient } from "./llama.ts";
import type { ModelMemory, ServerKind, ServerMemory } from "./memory.ts";
import { type Listing, OllamaClient } from "./ollama.ts";

/** No question holds a prompt for longer. */
export const DEADLINE_MS = 900;
const SLOT_POLL_MS = 20;
/** A server that does not answer a probe is probed this often in a session. */
const MAX_PROBES = 3;
/** A model that Ollama keeps for no longer than this loses whatever a prefill has read. */
const AT_ONCE_MS = 1_000;

/** "unloaded" means that a request would wake the server or load the model, and would unload no other. */
export type Availability = "free" | "busy" | "unloaded" | "unknown";

export class Server {
  /** How the server has lost its cache since it last read a request of this session. */
  loss?: Loss;
  /** When Ollama will unload the model. */
  expiresAt?: number;
  /** Whether Ollama will load the model for the next request, perhaps with another window than it last had. */
  isWindowInDoubt = false;
  /** The latest task of any client that llama.cpp has shown. */
  lastTask?: number;

  readonly #llama: LlamaClient;
  readonly #ollama: OllamaClient;
  /** Whether it is worth asking a server that is not known. A hosted provider is not asked. */
  #isSuspected: boolean;
  #probesLeft = MAX_PROBES;
  /** Whether a job has run since the last request, so that it matters who else has used the server. */
  #isAfterJob = false;
  #processId?: unknown;
  #loadedWindow?: number;

  constructor(readonly model: Model<Api>, private readonly memory: ServerMemory, ask: Ask) {
    this.#llama = new LlamaClient(ask, model.id);
    this.#ollama = new OllamaClient(ask, model.id);
    this.#isSuspected = model.provider === LLAMA_CPP || !hasPrices(model) && model.baseUrl.startsWith("http:");
  }

  /** It is undefined for a server that cannot be asked, or is not known yet. */
  get kind(): ServerKind | undefined {
    return this.remembered.kind;
  }

  get remembered(): ModelMemory {
    return this.memory.read(this.model);
  }

  get window(): number | undefined {
    return this.kind && this.remembered.window;
  }

  remember(changes: ModelMemory): void {
    this.memory.update(this.model, changes);
  }

  /** `header` is the `Server` header of a reply. That outranks the answer to a question, which may be routed elsewhere. */
  noteResponse(header: string | undefined): void {
    const isLlama = header === LLAMA_CPP;
    if (isLlama || this.kind === LLAMA_CPP) this.remember({ repliesFromElsewhere: !isLlama });
    this.#correctKind(LLAMA_CPP, isLlama);
  }

  /** A reply has shown that the server may be one that can be asked. */
  suspect(): void {
    this.#isSuspected = true;
  }

  /** The server has read the conversation. */
  noteRead(): void {
    this.loss = undefined;
    this.expiresAt = undefined;
    this.isWindowInDoubt = false;
  }

  /** Asks only what is quick to answer, and what the request depends on. */
  async askBeforeRequest(): Promise<void> {
    const signal = AbortSignal.timeout(DEADLINE_MS);
    const { kind } = this;
    const needsSlots = this.#processId === undefined || this.#isAfterJob;
    this.#isAfterJob = false;
    if (kind === LLAMA_CPP) await this.#askLlama(signal, { needsSlots });
    if (kind === "ollama") await this.#askOllama(signal);
    if (!this.kind) await this.#probe(signal);
  }

  /**
   * Asks whether the server is free. Call it only after a request, since a proxy may load the model for any question.
   */
  async ask(): Promise<Availability> {
    const signal = AbortSignal.timeout(DEADLINE_MS);
    if (!this.kind) await this.#probe(signal);
    if (this.kind === LLAMA_CPP) return this.#askLlama(signal, { needsSlots: true });
    return this.kind === "ollama" ? this.#askOllama(signal) : "unknown";
  }

  /** Asks just after the server has read a request, which shows for how long Ollama keeps the model. */
  async askAfterRequest(): Promise<void> {
    const wasLoaded = this.loss === undefined;
    await this.ask();
    if (this.kind !== "ollama" || !this.window || !wasLoaded) return;
    const keptMs = this.loss ? 0 : (this.expiresAt ?? Infinity) - Date.now();
    this.remember({ unloadsAtOnce: keptMs < AT_ONCE_MS });
  }

  async askAfterJob(): Promise<void> {
    this.#isAfterJob = true;
    if (this.kind) await this.askAfterRequest();
  }

  /** Does the same as `ask`, but only if a question is known not to load the model. So it is safe at any time. */
  async askGently(): Promise<Availability> {
    const isSafe = this.kind === "ollama" || this.kind === LLAMA_CPP && this.remembered.hasSlots;
    return isSafe ? await this.ask() : "unknown";
  }

  /** Whether llama.cpp's template renders the run before the last user message of `payload` otherwise than it was read. */
  async rewritesLastRun(payload: unknown, timeoutMs: number): Promise<boolean> {
    const split = this.kind === LLAMA_CPP ? splitAtLastReply(this.model.api, payload) : undefined;
    if (!split) return false;
    const signal = AbortSignal.timeout(timeoutMs);
    const [before, after] = await Promise.all([split.request, payload].map((one) => this.#llama.render(one, signal)));
    if (before === undefined || after === undefined) return false;
    const rewrites = !after.startsWith(before) || !after.includes(split.reasoning.trim(), before.length);
    this.remember({ rewrites });
    return rewrites;
  }

  /** Tells whether another client is using llama.cpp. Call it while exactly one request of ours is running. */
  async hasOtherClient(): Promise<boolean> {
    if (this.kind !== LLAMA_CPP || !this.remembered.hasSlots) return false;
    const slots = await this.#llama.readSlots(AbortSignal.timeout(DEADLINE_MS));
    return slots !== undefined && slots.busyCount > 1;
  }

  /**
   * Waits until llama.cpp has freed the slot of an aborted request, which takes about 200 ms. A request that came
   * sooner would land in another slot, and be read in full.
   */
  async waitForSlot(): Promise<void> {
    if (this.kind !== LLAMA_CPP) return;
    const signal = AbortSignal.timeout(DEADLINE_MS);
    while (!signal.aborted && (await this.#llama.readSlots(signal))?.busyCount !== 0) await sleep(SLOT_POLL_MS);
  }

  /** Has Ollama keep the model loaded for its usual time from now, if it still has the conversation. */
  async keepLoaded(): Promise<void> {
    if (this.kind !== "ollama" || await this.ask() !== "free" || this.loss) return;
    await this.#ollama.renew(AbortSignal.timeout(DEADLINE_MS));
    await this.ask();
  }

  async #probe(signal: AbortSignal): Promise<void> {
    if (this.#probesLeft === 0 || !this.#isSuspected) return;
    this.#probesLeft--;
    await this.#askLlama(signal, { needsSlots: true });
    if (this.kind) return;
    const listing = await this.#ollama.listLoaded(signal);
    if (listing) this.#probesLeft = 0;
    this.#noteListing(listing);
  }

  async #askLlama(signal: AbortSignal, { needsSlots }: { needsSlots: boolean }): Promise<Availability> {
    const answer = await this.#llama.readProps(signal);
    if (answer) this.#correctKind(LLAMA_CPP, answer.isLlama && !this.remembered.repliesFromElsewhere);
    if (!answer?.props || this.kind !== LLAMA_CPP) return "unknown";
    const { isAsleep, window, processId } = answer.props;
    if (window) this.remember({ window });
    const wasKnown = this.#processId !== undefined;
    if (wasKnown && processId !== this.#processId) this.loss = "restart";
    this.#processId = processId;
    if (isAsleep) {
      this.loss ??= "sleep";
      return "unloaded";
    }

    const slots = needsSlots ? await this.#llama.readSlots(signal) : undefined;
    if (!slots) return "unknown";
    this.remember({ hasSlots: true });
    this.lastTask = slots.lastTask;
    if (slots.lastTask === undefined) this.loss ??= wasKnown ? "sleep" : "restart";
    return slots.busyCount > 0 ? "busy" : "free";
  }

  async #askOllama(signal: AbortSignal): Promise<Availability> {
    return this.#noteListing(await this.#ollama.listLoaded(signal));
  }

  #noteListing(listing: Listing | undefined): Availability {
    if (listing) this.#correctKind("ollama", listing.isOllama);
    if (!listing?.isOllama) return "unknown";
    const { loaded, hasOtherModels } = listing;
    // Ollama loads a model anew for a client that wants another window.
    const wasReloaded = this.#loadedWindow !== undefined && this.#loadedWindow !== loaded?.window;
    this.#loadedWindow = loaded?.window;
    this.expiresAt = loaded?.expiresAt;
    if (loaded?.window) this.remember({ window: loaded.window });
    // Ollama also passes on requests for cloud models, which are billed. Only a model that it has listed runs there.
    if (!this.window) return "unknown";
    this.isWindowInDoubt = !loaded || wasReloaded;
    if (this.isWindowInDoubt) this.loss = "unload";
    if (loaded) return "free";
    return hasOtherModels ? "busy" : "unloaded";
  }

  #correctKind(kind: ServerKind, isThatKind: boolean): void {
    if (isThatKind) return this.remember({ kind });
    if (this.kind !== kind) return;
    this.remember({ kind: undefined });
    this.#probesLeft = MAX_PROBES;
    this.noteRead();
  }
}
