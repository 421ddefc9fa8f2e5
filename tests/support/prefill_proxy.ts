// A proxy before the scripted server, for the tests that must choose when each chunk of a prefill's reply comes.

import { Buffer } from "node:buffer";
import { once } from "node:events";
import { Listener } from "./listener.ts";

const PREFILL_CAP = /"max_(completion_)?tokens":[12]\b/;

export class PrefillProxy {
  /** All that is no prefill goes on to the server at this address. */
  target = "";
  readonly prefills: Request[] = [];
  readonly #listener = new Listener((request) => this.#answer(request));

  /** A prefill gets the chunks of `reply`, and then stays open until the client hangs up. */
  constructor(private readonly reply: () => Iterable<object> | AsyncIterable<object>) {}

  get url(): string {
    return this.#listener.url;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#listener.close();
  }

  async #answer(request: Request): Promise<Response> {
    const { method, url, signal } = request;
    const body = method === "POST" ? await request.text() : undefined;
    const isPrefill = url.includes("/chat/completions") && PREFILL_CAP.test(body ?? "");
    if (!isPrefill) return fetch(url.replace(this.url, this.target), { method, body });
    this.prefills.push(request);
    return new Response(ReadableStream.from(this.#stream(signal)), {
      headers: { "content-type": "text/event-stream" },
    });
  }

  async *#stream(signal: AbortSignal): AsyncIterable<Buffer> {
    for await (const chunk of this.reply()) yield Buffer.from(`data: ${JSON.stringify(chunk)}\n\n`);
    if (!signal.aborted) await once(signal, "abort");
  }
}
