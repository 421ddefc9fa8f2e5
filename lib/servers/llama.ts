// A client for llama-server. Each question returns undefined if the server, or a proxy before it, does not say.

import { LLAMA_CPP } from "../cache/lifetime.ts";
import { asRecord, getAt, listRecords } from "../json.ts";
import type { Ask } from "./http.ts";

export interface Props {
  isAsleep: boolean;
  window?: number;
  /** The server makes this up at each start, and keeps it while it sleeps. */
  processId?: unknown;
}

export interface Slots {
  busyCount: number;
  /** The latest task that any slot has had. It is missing if none has had one since the model was loaded. */
  lastTask?: number;
}

export class LlamaClient {
  readonly #query: URLSearchParams;

  constructor(private readonly ask: Ask, model: string) {
    // A router needs the model's name, and would load it without `autoload`.
    this.#query = new URLSearchParams({ model, autoload: "false" });
  }

  /** This is the one question that does not wake the server. llama.cpp names itself in every answer, errors too. */
  async readProps(signal: AbortSignal): Promise<{ isLlama: boolean; props?: Props } | undefined> {
    const answer = await this.ask(`props?${this.#query}`, signal);
    if (!answer) return undefined;
    const isLlama = answer.headers.get("server") === LLAMA_CPP;
    if (!isLlama || !answer.isOk || !answer.body) return { isLlama };
    const { is_sleeping, media_marker } = asRecord(answer.body);
    const tokens = getAt(answer.body, "default_generation_settings.n_ctx");
    const window = typeof tokens === "number" && tokens > 0 ? tokens : undefined;
    return { isLlama, props: { isAsleep: is_sleeping === true, window, processId: media_marker } };
  }

  /** The server answers only between two batches, so one that is reading a prompt may not answer in time. */
  async readSlots(signal: AbortSignal): Promise<Slots | undefined> {
    const answer = await this.ask(`slots?${this.#query}`, signal);
    const slots = listRecords(answer?.body);
    if (slots.length === 0) return undefined;
    const tasks = slots.map(({ id_task }) => Number(id_task)).filter((task) => task >= 0);
    return {
      busyCount: slots.filter((slot) => slot.is_processing).length,
      lastTask: tasks.length > 0 ? Math.max(...tasks) : undefined,
    };
  }

  /** The prompt that the chat template makes of a request. The server does not read it. */
  async render(payload: unknown, signal: AbortSignal): Promise<string | undefined> {
    const answer = await this.ask(`apply-template?${this.#query}`, signal, payload);
    const { prompt } = asRecord(answer?.body);
    return typeof prompt === "string" ? prompt : undefined;
  }
}
