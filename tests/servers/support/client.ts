// Each pi at the proxy has its own script and record of requests, under the names that `ModelServer` has.

import { asksForSummary, onlyReads, type Request } from "../../support/request.ts";
import { type Reading, type Reply, type Step, SUMMARY } from "../../support/server.ts";

export interface ClientHooks {
  /** It answers in place of the script, if it returns a reply. */
  intercept?(request: Request): Reply | void | Promise<Reply | void>;
  /** It is given the counts of each request. pi gets none of the reply before this has returned. */
  onReading?(request: Request, reading: Reading): unknown;
}

export class Client {
  readonly api = "openai-completions";
  readonly id: string = crypto.randomUUID();
  /** pi's own requests for a summary are kept apart, since they are no part of the conversation. */
  readonly requests: Request[] = [];
  readonly summaries: Request[] = [];
  readonly script: Step[] = [];
  /** These are the server's own counts. */
  readonly readings: Map<Request, Reading> = new Map();
  /** The model was given this text, after the template and any truncation. */
  readonly prompts: Map<Request, string> = new Map();
  /** The server has answered with these errors. */
  readonly refusals: string[] = [];
  /** These requests are under way. */
  readonly open: Set<Request> = new Set();
  /** The server has begun to write a reply to these. */
  readonly begun: Set<Request> = new Set();
  /** A chunk of output is about one token. */
  readonly outputChunks: WeakMap<Request, number> = new WeakMap();
  /** pi hung up before the reply to these had ended. */
  readonly aborted: Set<Request> = new Set();

  /** `log` has the method and path of everything that any client has asked. */
  constructor(
    readonly url: string,
    readonly log: string[],
    readonly hooks: ClientHooks,
    readonly close: () => Promise<void>,
  ) {}

  /** A prefill has no scripted reply, and takes no step of the script. */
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
