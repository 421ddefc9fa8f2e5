import { Buffer } from "node:buffer";
import { zstdDecompressSync } from "node:zlib";
import type { ApiName } from "./apis.ts";
import { Request } from "./request.ts";
import { streamAnswer } from "./streams.ts";

/** What the scripted model does with one request. By default it says "ok". */
export interface Reply {
  thinking?: string;
  text?: string;
  calls?: { id?: string; name: string; args: object }[];
  cutOff?: boolean;
  /** Answers as another model. */
  model?: string;
  /** Fails with this HTTP status, and this text. */
  status?: number;
  error?: string;
  /** Reports that nothing was cached. */
  evicted?: boolean;
}

export type Step = Reply | ((request: Request) => Reply | void | Promise<Reply | void>);

export interface Reading {
  /** The tokens that the server had to process. */
  read: number;
  /** The tokens that it took from its cache. */
  cached: number;
}

/** How a server differs from a plain one-slot prefix cache. */
export interface Quirks {
  /** It never reports a cached token. */
  silent?: boolean;
  /** Its `Server` header. */
  name?: string;
  /** The prompt as its chat template renders it, which is what it counts and caches. */
  render?(request: Request): string;
  /** Takes its figures from elsewhere, such as a real server. */
  measure?(request: Request): Promise<Reading>;
  /** Answers in place of the script, if it returns a reply. */
  intercept?(request: Request): Reply | void | Promise<Reply | void>;
}

export const call = (name: string, args: object = {}): Reply => ({ calls: [{ name, args }] });

/** Calls a tool as a model should: through `call_tool` if a note has said so, and otherwise by its name. */
export function use(name: string, args: object = {}): Step {
  return ({ text }) =>
    text.includes(`call_tool with {"name": "${name}"`)
      ? call("call_tool", { name, arguments: args })
      : call(name, args);
}

const CHARACTERS_PER_TOKEN = 4;

/** A model on loopback that follows a script, records requests, and reports usage as a one-slot prefix cache would. */
export class ModelServer {
  /** All but pi's own requests for a summary, which are no part of the conversation. */
  readonly requests: Request[] = [];
  readonly summaries: Request[] = [];
  readonly script: Step[] = [];
  readonly readings = new Map<Request, Reading>();
  /** For each model, the prompt in its cache. */
  readonly cache = new Map<string, string>();
  readonly #server: Deno.HttpServer<Deno.NetAddr>;

  constructor(readonly api: ApiName, readonly quirks: Quirks = {}) {
    this.#server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (http) => {
      const bytes = Buffer.from(await http.arrayBuffer());
      const body = http.headers.get("content-encoding") === "zstd" ? zstdDecompressSync(bytes) : bytes;
      const response = await this.#answer(new Request(body.toString(), new Headers(http.headers)));
      if (quirks.name) response.headers.set("server", quirks.name);
      return response;
    });
  }

  get url(): string {
    return `http://127.0.0.1:${this.#server.addr.port}`;
  }

  close(): Promise<void> {
    return this.#server.shutdown();
  }

  async #answer(request: Request): Promise<Response> {
    const id = `call_${this.requests.length}`;
    const isSummary = request.system.includes("summarization assistant");
    (isSummary ? this.summaries : this.requests).push(request);
    const reply = await this.quirks.intercept?.(request) ||
      (isSummary ? { text: "A summary." } : await this.#follow(request));
    if (reply.status) {
      const error = { type: "invalid_request_error", message: reply.error ?? "scripted failure" };
      return Response.json({ type: "error", error }, { status: reply.status });
    }

    if (reply.evicted) this.cache.clear();
    const reading = await this.quirks.measure?.(request) ?? this.#read(request);
    this.readings.set(request, reading);
    const calls = (reply.calls ?? []).map((one, index) => ({ id: index ? `${id}_${index}` : id, ...one }));
    const text = reply.text ?? (calls.length > 0 ? "" : "ok");
    const output = [reply.thinking, text, ...calls.map(({ args }) => JSON.stringify(args))].join("");
    return streamAnswer(this.api, {
      ...reply,
      id,
      model: reply.model ?? request.body.model,
      text,
      calls,
      promptTokens: reading.read + reading.cached,
      cachedTokens: this.quirks.silent ? 0 : reading.cached,
      outputTokens: Math.ceil(output.length / CHARACTERS_PER_TOKEN),
    });
  }

  async #follow(request: Request): Promise<Reply> {
    const step = this.script.shift();
    return (typeof step === "function" ? await step(request) : step) || {};
  }

  #read(request: Request): Reading {
    const prompt = this.quirks.render?.(request) ?? request.bytes;
    const previous = this.cache.get(request.body.model) ?? "";
    this.cache.set(request.body.model, prompt);
    let shared = 0;
    while (shared < previous.length && prompt[shared] === previous[shared]) shared++;
    const cached = Math.floor(shared / CHARACTERS_PER_TOKEN);
    return { read: Math.ceil(prompt.length / CHARACTERS_PER_TOKEN) - cached, cached };
  }
}
