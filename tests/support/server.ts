import { streamAnswer } from "./streams.ts";
import { type ApiName, Request } from "./wire.ts";

/** What the scripted model does with one request. By default it says "ok". */
export interface Reply {
  text?: string;
  call?: { name: string; args: object };
  /** Fails with this HTTP status. */
  status?: number;
  /** Reports that nothing was cached. */
  evicted?: boolean;
}

export type Step = Reply | ((request: Request) => Reply | void | Promise<Reply | void>);

export const call = (name: string, args: object = {}): Reply => ({ call: { name, args } });

const CHARACTERS_PER_TOKEN = 4;

/** A model on loopback that follows a script, records requests, and reports usage as a one-slot prefix cache would. */
export class ModelServer {
  readonly requests: Request[] = [];
  readonly script: Step[] = [];
  readonly #server: Deno.HttpServer<Deno.NetAddr>;

  constructor(readonly api: ApiName, readonly reportsCache: boolean) {
    this.#server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (http) => {
      return this.#answer(new Request(await http.text()));
    });
  }

  get url(): string {
    return `http://127.0.0.1:${this.#server.addr.port}`;
  }

  close(): Promise<void> {
    return this.#server.shutdown();
  }

  async #answer(request: Request): Promise<Response> {
    const { model } = request.body;
    const base = { id: `call_${this.requests.length}`, model, cachedTokens: 0 };
    const promptTokens = Math.ceil(request.bytes.length / CHARACTERS_PER_TOKEN);
    // pi's request for a summary is no part of the conversation.
    if (request.system.includes("summarization assistant")) {
      return streamAnswer(this.api, { ...base, text: "A summary.", promptTokens });
    }

    const previous = this.requests.findLast((other) => other.body.model === model);
    this.requests.push(request);
    const step = this.script.shift();
    const reply: Reply = (typeof step === "function" ? await step(request) : step) || {};
    if (reply.status) return Response.json({ error: { message: "scripted failure" } }, { status: reply.status });
    if (previous && this.reportsCache && !reply.evicted) {
      base.cachedTokens = Math.floor(request.shared(previous) / CHARACTERS_PER_TOKEN);
    }
    return streamAnswer(this.api, { ...base, text: reply.text ?? "ok", call: reply.call, promptTokens });
  }
}
