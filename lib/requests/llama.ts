// Questions to a llama.cpp server.

import { setTimeout as sleep } from "node:timers/promises";
import type { Api, Model } from "@earendil-works/pi-ai";
import { asRecord, getAt, listRecords } from "../json.ts";

/** An aborted slot is free in about 200 ms. One that stays busy for longer is probably another client's. */
const MAX_WAIT_MS = 800;
const SLOT_POLL_MS = 20;

/** A router would load the model for a request, and might unload another client's. */
export const fetchWithoutLoading: typeof fetch = (address, init) => {
  const url = new URL(String(address));
  url.searchParams.set("autoload", "false");
  return fetch(url, init);
};

export class Llama {
  constructor(private readonly model: Model<Api>, private readonly headers: Record<string, string>) {}

  /** "unknown" if the server, or a proxy before it, does not say. A sleeping server would load its model again. */
  async findState(): Promise<"free" | "busy" | "asleep" | "unknown"> {
    const signal = AbortSignal.timeout(MAX_WAIT_MS);
    const props = await this.#ask("props", signal);
    if (asRecord(props).is_sleeping) return "asleep";
    return props ? this.#readSlots(signal) : "unknown";
  }

  /** The tokens that one conversation may have. */
  async findWindow(): Promise<number | undefined> {
    const window = getAt(
      await this.#ask("props", AbortSignal.timeout(MAX_WAIT_MS)),
      "default_generation_settings.n_ctx",
    );
    return typeof window === "number" && window > 0 ? window : undefined;
  }

  /** A request that followed an abort at once would land in another slot, and be read in full. */
  async waitForSlot(): Promise<void> {
    const signal = AbortSignal.timeout(MAX_WAIT_MS);
    while (!signal.aborted && await this.#readSlots(signal) !== "free") await sleep(SLOT_POLL_MS);
  }

  async #readSlots(signal: AbortSignal): Promise<"free" | "busy" | "unknown"> {
    const slots = listRecords(await this.#ask("slots", signal));
    if (slots.length === 0) return "unknown";
    return slots.some((slot) => slot.is_processing) ? "busy" : "free";
  }

  async #ask(endpoint: string, signal: AbortSignal): Promise<unknown> {
    const root = this.model.baseUrl.replace(/(\/v1)?\/*$/, "");
    const address = `${root}/${endpoint}?${new URLSearchParams({ model: this.model.id })}`;
    try {
      const response = await fetchWithoutLoading(address, { headers: this.headers, signal });
      const answer = await response.json();
      return response.ok ? answer : undefined;
    } catch {
      return undefined;
    }
  }
}
