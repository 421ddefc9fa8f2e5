// A real llama-server's toy model writes scripted replies, which are then in its cache as a real model's are.

import { LlamaServer } from "../../../scripts/bench/llama.ts";
import { type Toy, writeToyModel } from "../../../scripts/bench/gguf.ts";
import { type Body, countShared } from "../../support/request.ts";
import type { Reading } from "../../support/server.ts";
import type { Chunk } from "./chunks.ts";
import { waitFor } from "./program.ts";
import type { AssistantMessage, Exchange, Output, RealServer } from "./real_server.ts";
import { readTemplate, type Template } from "./templates.ts";

/** A model of Qwen3.5's or Gemma 4's template stops writing at one of these. */
const END_OF_REPLY = /<\|im_end\|>|<turn\|>|<\|tool_response>/;
const IDLE_SECONDS = 3;
const NUDGE_MS = 250;

export interface LlamaOptions {
  toy?: Toy;
  template?: Template;
  /** All slots share this many tokens. */
  context?: number;
  /** It lets a test call `fallAsleep`. Until then a client of its own keeps the server awake. */
  sleeps?: boolean;
  flags?: string[];
}

export function startLlama(options: LlamaOptions = {}): Promise<ToyLlama> {
  return new ToyLlama(options).start();
}

export class ToyLlama extends LlamaServer implements RealServer {
  readonly model: object;
  readonly #nudges?: ReturnType<typeof setInterval>;
  #isFallingAsleep = false;

  constructor({ toy = "hybrid", template = "qwen", context = 32_768, sleeps, flags = [] }: LlamaOptions) {
    super();
    this.flags = [
      ...["-m", writeToyModel(this.box.dir, toy), "-c", String(context)],
      ...["--chat-template-file", this.box.write("template.jinja", readTemplate(template))],
      // More threads only wait for each other on so small a model.
      ...["--threads", "1", "--no-prefill-assistant"],
      ...sleeps ? ["--sleep-idle-seconds", String(IDLE_SECONDS)] : [],
      ...flags,
    ];
    // pi's own provider for llama.cpp describes a model with such a template in this way.
    const compat = { supportsStore: false, maxTokensField: "max_tokens", thinkingFormat: "qwen-chat-template" };
    this.model = { contextWindow: context, reasoning: true, compat };
    if (sleeps) this.#nudges = setInterval(() => this.#stayAwake().catch(() => {}), NUDGE_MS);
  }

  /** It returns once the server has unloaded its model for being idle. */
  async fallAsleep(): Promise<void> {
    this.#isFallingAsleep = true;
    await waitFor("it fell asleep", () => this.isAsleep());
    this.#isFallingAsleep = false;
  }

  async isAsleep(): Promise<boolean> {
    const props = await this.ask<{ is_sleeping: boolean }>("/props");
    return props.is_sleeping;
  }

  /** The reports of progress give the counts of an aborted request too, so every request asks for them. */
  async prepare(body: Body, output: Output): Promise<Exchange> {
    const prompt = await this.render(body);
    const constraint = await this.#constrain(body, output);
    const measure = (progress: Chunk["prompt_progress"]): Promise<Reading | undefined> =>
      Promise.resolve(progress && { read: progress.processed - progress.cache, cached: progress.cache });
    return { body: { ...body, ...constraint, return_progress: true }, prompt, obeysCap: true, measure };
  }

  async render(body: object): Promise<string> {
    const { prompt } = await this.ask<{ prompt: string }>("/apply-template", body);
    return prompt;
  }

  async tokenize(content: string): Promise<number[]> {
    const { tokens } = await this.ask<{ tokens: number[] }>("/tokenize", { content, parse_special: true });
    return tokens;
  }

  override [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#nudges);
    return super[Symbol.asyncDispose]();
  }

  /** The server takes a grammar beside tools only with `tool_choice: "none"`, which leaves the prompt as it is. */
  async #constrain(body: Body, output: Output): Promise<object> {
    if (output.kind === "unscripted") return {};
    if (output.kind === "endless") {
      const word = await this.#toGrammar(" more");
      return { tool_choice: "none", grammar: `root ::= ${word} root`, max_tokens: -1, max_completion_tokens: -1 };
    }
    const text = await this.#renderReply(body, output.message);
    return { tool_choice: "none", grammar: `root ::= ${await this.#toGrammar(text)}` };
  }

  async #toGrammar(text: string): Promise<string> {
    const tokens = await this.tokenize(text);
    return tokens.map((token) => `<[${token}]>`).join(" ") || '""';
  }

  /** The text that a real model writes for a reply is what its template adds for that reply. */
  async #renderReply({ chat_template_kwargs }: Body, message: AssistantMessage): Promise<string> {
    const question = { role: "user", content: "." };
    const before = await this.render({ chat_template_kwargs, messages: [question] });
    const after = await this.render({ chat_template_kwargs, messages: [question, message] });
    // With thinking off, Gemma 4's prompt ends in an empty thought, which its replies lack.
    const start = after.startsWith(before)
      ? before.length
      : after.lastIndexOf("\n", countShared(before, after) - 1) + 1;
    const [text] = after.slice(start).split(END_OF_REPLY);
    // Gemma 4 also thinks before a reply without calls, though its template never renders that.
    const thought = message.reasoning_content?.trim() ?? "";
    return text.includes(thought) ? text : `<|channel>thought\n${thought}\n<channel|>${text}`;
  }

  async #stayAwake(): Promise<void> {
    if (!this.#isFallingAsleep && !await this.isAsleep()) await this.ask("/slots");
  }
}
