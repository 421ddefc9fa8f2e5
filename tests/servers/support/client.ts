// One pi's side of the proxy: its script, and the record of its requests, under the names that `ModelServer` has.

import { asksForSummary, onlyReads, type Request } from "../../support/request.ts";
import { type Reading, type Reply, type Step, SUMMARY } from "../../support/server.ts";

export interface ClientHooks {
  /** Answers in place of the script, if it returns a reply. */
  intercept?(request: Request): Reply | void | Promise<Reply | void>;
  /** Is given the counts of each request. pi gets none of the reply before this has returned. */
  onReading?(request: Request, reading: Reading): unknown;
}

export class Client {
  readonly api = "openai-completions";
  readonly id: string = crypto.randomUUID();
  /** All but pi's own requests for a summary, which are no part of the conversation. */
  readonly requests: Request[] = [];
  readonly summaries: Request[] = [];
  readonly script: Step[] = [];
  /** The server's own counts. */
  readonly readings: Map<Request, Reading> = new Map();
  /** The text that the model was given, after the template and any truncation. */
  readonly prompts: Map<Request, string> = new Map();
  /** The errors that the server has answered with. */
  readonly refusals: string[] = [];
  /** The requests that are under way. */
  readonly open: Set<Request> = new Set();
  /** The requests that the server has begun to write a reply to. */
  readonly begun: Set<Request> = new Set();
  /** How many chunks of output the server has sent for each request. A chunk is about one token. */
  readonly outputChunks: WeakMap<Request, number> = new WeakMap();
  /** The requests whose reply pi did not wait for to its end. */
  readonly aborted: Set<Request> = new Set();

  /** `log` has the method and path of everything that any client has asked. */
  constructor(
    readonly url: string,
    readonly log: string[],
    readonly hooks: ClientHooks,
    readonly close: () => Promise<void>,
  ) {}

  /** Records a request, and returns its reply. A prefill has none, and takes no step of the script. */
  async receive(request: Request): Promise<Reply | undefined> {
    const isSummary = request.system.includes("summarization assistant");
    (isSummary ? this.summaries : this.requests).push(request);
    if (onlyReads(request)) return undefined;
    const intercepted = await this.hooks.intercept?.(request);
    if (intercepted) return intercepted;
    return isSummary ? { text: "A summary." } : await this.#follow(request);
  }

  async #follow(request: Request): Promise<Reply> {
    const step = this.script.shift();
    const reply = typeof step === "function" ? await step(request) : step;
    return reply || (asksForSummary(request) ? { text: SUMMARY } : {});
  }
}
