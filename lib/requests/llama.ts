// What work in the background needs of a llama.cpp server, beyond the request itself.

import { setTimeout as sleep } from "node:timers/promises";
import type { Api, Model } from "@earendil-works/pi-ai";
import { asRecord, listRecords } from "../json.ts";

/** Its `Server` header. */
export const LLAMA_CPP = "llama.cpp";

const SLOT_POLL_MS = 20;
/** An aborted slot is free in about 200 ms. One that stays busy for longer is probably another client's. */
const MAX_SLOT_WAIT_MS = 800;

/** One request to the server. Its questions go to the same address, with the same credentials. */
export class LlamaVisit {
  #headers?: HeadersInit;

  constructor(private readonly model: Model<Api>) {}

  /** A router would load the model and might unload another client's, and a sleeping server would load it again. */
  readonly fetch: typeof fetch = async (address, init) => {
    this.#headers = init?.headers;
    const props = await this.#ask("props", init?.signal);
    if (asRecord(props).is_sleeping) throw new Error("The server has unloaded the model.");
    const url = new URL(String(address));
    url.searchParams.set("autoload", "false");
    return fetch(url, init);
  };

  /** A request that followed an abort at once would land in another slot, and be read in full. */
  async waitForSlot(): Promise<void> {
    const signal = AbortSignal.timeout(MAX_SLOT_WAIT_MS);
    while (this.#headers && !signal.aborted) {
      const slots = await this.#ask("slots", signal);
      // With `--no-slots` the server does not say, so the whole time is waited.
      if (slots && !listRecords(slots).some((slot) => slot.is_processing)) return;
      await sleep(SLOT_POLL_MS);
    }
  }

  /** Undefined if the server, or a proxy before it, gives no answer. */
  async #ask(endpoint: string, signal?: AbortSignal | null): Promise<unknown> {
    const root = this.model.baseUrl.replace(/(\/v1)?\/*$/, "");
    const query = new URLSearchParams({ model: this.model.id, autoload: "false" });
    try {
      const response = await fetch(`${root}/${endpoint}?${query}`, { headers: this.#headers, signal });
      const answer = await response.json();
      return response.ok ? answer : undefined;
    } catch {
      return undefined;
    }
  }
}
