import { Buffer } from "node:buffer";
import { setTimeout } from "node:timers/promises";
import { zstdDecompressSync } from "node:zlib";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ApiName } from "./apis.ts";
import { type Arrival, CHARACTERS_PER_TOKEN, type PromptCache, type Reading } from "./cache.ts";
import { ClaudeCache } from "./claude.ts";
import { Listener } from "./listener.ts";
import { ScriptedLlama } from "./llama.ts";
import { type OllamaSettings, ScriptedOllama } from "./ollama.ts";
import { PrefixCache, type PrefixQuirks } from "./prefix_cache.ts";
import { isQuestion, type Program, type Question, readQuestion } from "./questions.ts";
import { findRefusal, type Refusal } from "./refusals.ts";
import { asksForSummary, Request } from "./request.ts";
import { answerWithError, streamAnswer } from "./streams.ts";

export type { Reading };

/** A reply says what the scripted model does with one request. By default it says "ok". */
export interface Reply {
  thinking?: string;
  text?: string;
  calls?: { id?: string; name: string; args: object }[];
  cutOff?: boolean;
  /** Its last event never comes, which on Chat Completions is the one with the usage. */
  unfinished?: boolean;
  /** It answers as another model. */
  model?: string;
  /** It fails with this HTTP status, and this text. */
  status?: number;
  error?: string;
  /** It reports that nothing was cached. */
  evicted?: boolean;
  /** It never answers. */
  hangs?: boolean;
  /** It reports this many output tokens, which is how a test brings pi to its compaction threshold. */
  outputTokens?: number;
}

export type Step = Reply | ((request: Request) => Reply | void | Promise<Reply | void>);

/** Quirks say how a server differs from a plain one-slot prefix cache. */
export interface Quirks extends PrefixQuirks {
  /** It makes the cache of a hosted model, which takes the place of the prefix cache. */
  cache?(): PromptCache;
  /** A `pi-messages` gateway needs prices, since it works out the cost itself. */
  prices?: Model<Api>["cost"];
  /** It never reports a cached token. */
  silent?: boolean;
  /** As Anthropic, it bills the uncached tokens of a request with a cache breakpoint as written to the cache. */
  billsWrites?: boolean;
  /** Its `cache` is that of a Claude before 5.1. */
  marked?: boolean;
  /** It bills five minutes, whatever is asked for. */
  grantsShort?: boolean;
  /** This is its `Server` header. With "llama.cpp" it also answers the questions that llama-server does. */
  name?: string;
  /** It answers as Ollama. `ollama` in ollama.ts sets this, and the quirks that go with it. */
  ollama?: OllamaSettings;
  /** It takes its figures from elsewhere, such as a real server. */
  measure?(request: Request): Promise<Reading>;
  /** It refuses these as well as what every server of its API does. */
  refuses?: Refusal[];
  /** Its `/props` always says that it sleeps. For one sleep, which also loses the cache, there is `sleep`. */
  asleep?: boolean;
  /** While this holds, `/slots` shows another client at work. */
  isBusy?(): boolean;
  /** It never answers a question with this path. */
  stalls?: string;
  /** Its `/props` gives this window. */
  window?: number;
  /** A reading takes this long by its own reports of progress. */
  claimedMs?: number;
  /** It answers in place of the script, if it returns a reply. */
  intercept?(request: Request): Reply | void | Promise<Reply | void>;
}

export const call = (name: string, args: object = {}): Reply => ({ calls: [{ name, args }] });

/** It has two of pi's headings, and so counts as a summary. */
export const SUMMARY = "## Goal\nFrom the cache.\n## Progress";

/** This model on loopback follows a script, records requests, and reports usage as its prompt cache would. */
export class ModelServer {
  /** pi's own requests for a summary are kept apart, since they are no part of the conversation. */
  readonly requests: Request[] = [];
  readonly summaries: Request[] = [];
  readonly script: Step[] = [];
  readonly readings = new Map<Request, Reading>();
  readonly cache: PromptCache;
  /** A test sets its clock forward with this. */
  skippedMs = 0;
  /** These are its reasons for refusing what a real provider would refuse. */
  readonly refusals: string[] = [];
  /** A question about the server itself does not count as a request. */
  readonly questions: Question[] = [];
  /** It has the method and URL of every request and question. */
  readonly log: string[] = [];
  /** It is still working on these. */
  readonly open = new Set<Request>();
  readonly #arrivals = new WeakMap<Request, Arrival>();
  readonly #llama = new ScriptedLlama(this);
  readonly #ollama = new ScriptedOllama(this);
  readonly #listener: Listener;
  readonly #closing = Promise.withResolvers<void>();

  constructor(readonly api: ApiName, readonly quirks: Quirks = {}) {
    this.cache = quirks.cache?.() ?? (quirks.marked ? new ClaudeCache() : new PrefixCache(quirks));
    this.#listener = new Listener(async (http) => {
      const { pathname, search } = new URL(http.url);
      this.log.push(`${http.method} ${pathname}${search}`);
      const response = isQuestion(http) ? await this.#answerQuestion(http) : await this.#receive(http);
      response.headers.set("date", new Date(this.now).toUTCString());
      if (quirks.name) response.headers.set("server", quirks.name);
      return response;
    });
  }

  get url(): string {
    return this.#listener.url;
  }

  close(): Promise<void> {
    this.#closing.resolve();
    return this.#listener.close();
  }

  get now(): number {
    return performance.timeOrigin + performance.now() + this.skippedMs;
  }

  /** llama.cpp or Ollama unloads its model, and so loses the cache. */
  sleep(): void {
    this.#program!.sleep();
  }

  /** llama.cpp or Ollama starts again, at the same address. */
  restart(): void {
    this.#program!.restart();
  }

  /** Another client's request to llama.cpp comes and goes, and takes the conversation's place in the cache. */
  serveOtherClient(): void {
    this.#llama.begin();
    this.cache.clear();
  }

  get #program(): Program | undefined {
    if (this.quirks.ollama) return this.#ollama;
    return this.quirks.name === "llama.cpp" ? this.#llama : undefined;
  }

  async #answerQuestion(http: globalThis.Request): Promise<Response> {
    const question = await readQuestion(http);
    this.questions.push(question);
    if (question.path === this.quirks.stalls) await this.#closing.promise;
    return this.#program?.answer(question) ?? new Response(null, { status: 404 });
  }

  async #receive(http: globalThis.Request): Promise<Response> {
    const headers = new Headers(http.headers);
    const bytes = Buffer.from(await http.arrayBuffer());
    const body = headers.get("content-encoding") === "zstd" ? zstdDecompressSync(bytes) : bytes;
    const request = new Request(body.toString(), headers);
    // Bedrock and Google name the model in the path.
    const model = request.body.model ?? new URL(http.url).pathname;
    this.#arrivals.set(request, { model, now: performance.now() + this.skippedMs });
    this.#program?.begin(model);
    if (!http.signal.aborted) this.open.add(request);
    http.signal.onabort = () => this.open.delete(request);
    return await this.#answer(request);
  }

  async #answer(request: Request): Promise<Response> {
    const id = `call_${this.requests.length}`;
    const isSummary = request.system.includes("summarization assistant");
    (isSummary ? this.summaries : this.requests).push(request);
    const refusal = findRefusal(this.api, request, this.quirks.refuses) ?? this.cache.findRefusal?.(request);
    if (refusal) this.refusals.push(refusal);
    const reply: Reply = refusal ? { status: 400, error: refusal } : await this.quirks.intercept?.(request) ||
      (isSummary ? { text: "A summary." } : await this.#follow(request));
    if (reply.hangs) await this.#closing.promise;
    if (reply.status) return answerWithError(this.api, reply.status, reply.error ?? "scripted failure");

    if (reply.evicted) this.cache.clear();
    const { name, measure } = this.quirks;
    if (name === "llama.cpp" && request.body.return_progress && !measure) {
      return this.#reportProgress(request, reply, id);
    }
    return this.#stream(request, reply, id);
  }

  /** Like llama.cpp, it says what it has cached, then reads in batches, and stops if the client has hung up. */
  #reportProgress(request: Request, reply: Reply, id: string): Response {
    const { read, cached } = (this.cache as PrefixCache).peek(request, this.#arrivals.get(request)!);
    const readMs = asksForSummary(request) && read > 2_000 ? 200 : 0;
    const { claimedMs = readMs } = this.quirks;
    const batches = 4;
    const chunks = async function* (server: ModelServer) {
      for (let batch = 0; batch <= batches; batch++) {
        const processed = cached + Math.floor(read * batch / batches);
        const prompt_progress = {
          total: cached + read,
          cache: cached,
          processed,
          time_ms: claimedMs * batch / batches,
        };
        const choices = [{ index: 0, delta: { role: "assistant", content: null }, finish_reason: null }];
        yield Buffer.from(`data: ${JSON.stringify({ id, model: request.body.model, choices, prompt_progress })}\n\n`);
        if (batch < batches && readMs > 0) await setTimeout(readMs / batches);
        if (!server.open.has(request)) return;
      }
      yield await (await server.#stream(request, reply, id)).bytes();
    };
    return new Response(ReadableStream.from(chunks(this)), { headers: { "content-type": "text/event-stream" } });
  }

  async #stream(request: Request, reply: Reply, id: string): Promise<Response> {
    const reading = await this.quirks.measure?.(request) ?? this.cache.read(request, this.#arrivals.get(request)!);
    this.readings.set(request, reading);
    const calls = (reply.calls ?? []).map((one, index) => ({ id: index ? `${id}_${index}` : id, ...one }));
    const text = reply.text ?? (calls.length > 0 ? "" : "ok");
    const output = [reply.thinking, text, ...calls.map(({ args }) => JSON.stringify(args))].join("");
    return streamAnswer(this.api, {
      ...reply,
      id,
      model: reply.model ?? request.body.model,
      fingerprint: this.quirks.ollama && "fp_ollama",
      text,
      calls,
      signature: reply.thinking && this.cache.sign?.(request),
      dropped: reading.dropped,
      prices: this.quirks.prices,
      ...billWrites(request, reading, this.quirks),
      promptTokens: reading.read + reading.cached,
      cachedTokens: this.quirks.silent ? 0 : reading.cached,
      outputTokens: reply.outputTokens ?? Math.ceil(output.length / CHARACTERS_PER_TOKEN),
    });
  }

  async #follow(request: Request): Promise<Reply> {
    const step = this.script.shift();
    return (typeof step === "function" ? await Promise.race([step(request), this.#closing.promise]) : step) ||
      (asksForSummary(request) ? { text: SUMMARY } : {});
  }
}

/** A prefix cache knows of no writes, so with `billsWrites` all that it has read counts as one. */
function billWrites({ raw }: Request, reading: Reading, { billsWrites, grantsShort }: Quirks) {
  const billsAll = billsWrites && raw.includes('"cache_control"');
  const written = reading.written ?? (billsAll ? reading.read : 0);
  const writtenLong = reading.writtenLong ?? (raw.includes('"ttl":"1h"') ? written : 0);
  return { writtenTokens: written, writtenLongTokens: grantsShort ? 0 : writtenLong };
}
