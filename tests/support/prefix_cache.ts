// A cache with one slot for each model, which holds the last prompt and resumes wherever the next one departs from it.

import { type Arrival, CHARACTERS_PER_TOKEN, MINUTE_MS, type PromptCache, type Reading } from "./cache.ts";
import { countShared, type Request } from "./request.ts";

export interface PrefixQuirks {
  /** The prompt as the server's chat template renders it, which is what it counts and caches. */
  render?(request: Request): string;
  /** How many of the characters that it `held` it can use, of those that the request `shared`. */
  reuse?(shared: number, held: number): number;
  /** It forgets a prompt this long after reading it. */
  lifetimeMinutes?: number;
  /** Requests go to this many servers in turn, and each has its own cache. */
  replicas?: number;
}

export class PrefixCache implements PromptCache {
  readonly #slots = new Map<string, { prompt: string; readAt: number }>();
  #replica = 0;

  constructor(readonly quirks: PrefixQuirks) {}

  /** What reading the request would come to. The cache stays as it is. */
  peek(request: Request, arrival: Arrival): Reading {
    const prompt = this.#render(request);
    const held = this.#recall(arrival);
    const shared = countShared(held, prompt);
    const reused = this.quirks.reuse?.(shared, held.length) ?? shared;
    const cached = Math.floor(reused / CHARACTERS_PER_TOKEN);
    return { read: Math.ceil(prompt.length / CHARACTERS_PER_TOKEN) - cached, cached };
  }

  read(request: Request, arrival: Arrival): Reading {
    const reading = this.peek(request, arrival);
    this.#slots.set(this.#nameSlot(arrival), { prompt: this.#render(request), readAt: arrival.now });
    this.#replica = (this.#replica + 1) % (this.quirks.replicas ?? 1);
    return reading;
  }

  clear(): void {
    this.#slots.clear();
  }

  #render(request: Request): string {
    return this.quirks.render?.(request) ?? request.bytes;
  }

  #recall(arrival: Arrival): string {
    const { lifetimeMinutes = Infinity } = this.quirks;
    const slot = this.#slots.get(this.#nameSlot(arrival));
    return slot && arrival.now - slot.readAt < lifetimeMinutes * MINUTE_MS ? slot.prompt : "";
  }

  #nameSlot({ model }: Arrival): string {
    return `${this.#replica} ${model}`;
  }
}
