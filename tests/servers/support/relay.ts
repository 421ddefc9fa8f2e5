// A relay takes one chat request to a real server, and brings the reply back.

import type { Request } from "../../support/request.ts";
import type { Reply } from "../../support/server.ts";
import { type Chunk, parseChunk, readEvents, toEvent } from "./chunks.ts";
import type { Client } from "./client.ts";
import type { AssistantMessage, Exchange, Output, RealServer } from "./real_server.ts";

/** It passes a body on to the address that the client asked for. */
type Forward = (body: object) => Promise<Response>;

export class Relay {
  #reply?: Reply;
  #output: Output = { kind: "unscripted" };
  #exchange?: Exchange;
  #progress: Chunk["prompt_progress"];
  #measured?: Promise<void>;

  constructor(
    private readonly server: RealServer,
    private readonly client: Client,
    private readonly request: Request,
  ) {}

  /** `signal` tells that the client has hung up. */
  async run(forward: Forward, signal: AbortSignal): Promise<Response> {
    const { server, client, request } = this;
    client.open.add(request);
    signal.addEventListener("abort", () => this.#abort());
    this.#reply = await client.receive(request);
    signal.throwIfAborted();
    if (this.#reply?.status) {
      client.open.delete(request);
      const error = { message: this.#reply.error ?? "scripted failure" };
      return Response.json({ error }, { status: this.#reply.status });
    }

    this.#output = toOutput(this.#reply, request, `call_${client.requests.length}`);
    this.#exchange = await server.prepare(request.body, this.#output);
    client.prompts.set(request, this.#exchange.prompt);
    const response = await forward(this.#exchange.body);
    if (!response.ok) {
      client.open.delete(request);
      client.refusals.push(await response.clone().text());
      return response;
    }
    return new Response(ReadableStream.from(this.#stream(response, signal)), response);
  }

  #abort(): void {
    if (!this.client.open.delete(this.request)) return;
    this.client.aborted.add(this.request);
    void this.#measure();
  }

  async *#stream(response: Response, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    try {
      for await (const event of readEvents(response)) {
        for (const passed of await this.#pass(event)) yield new TextEncoder().encode(`${passed}\n\n`);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** It returns the events that the client gets for one of the server's. */
  async #pass(event: string): Promise<string[]> {
    const { client, request } = this;
    const chunk = parseChunk(event);
    if (event === "data: [DONE]" || chunk?.error) client.open.delete(request);
    if (chunk?.error) client.refusals.push(chunk.error.message);
    if (!chunk || chunk.error) return [event];
    if (chunk.prompt_progress) {
      this.#progress = chunk.prompt_progress;
      return request.body.return_progress ? [event] : [];
    }
    client.begun.add(request);
    client.outputChunks.set(request, (client.outputChunks.get(request) ?? 0) + 1);
    await this.#measure();
    return this.#output.kind === "scripted" ? this.#script(chunk, this.#output.message).map(toEvent) : [event];
  }

  /** Under a grammar the server parses no tool calls, so the scripted message takes the place of its deltas. */
  #script(chunk: Chunk, message: AssistantMessage): Chunk[] {
    const { cutOff, outputTokens } = this.#reply!;
    if (chunk.usage && outputTokens) return [{ ...chunk, usage: { ...chunk.usage, completion_tokens: outputTokens } }];
    const [choice] = chunk.choices ?? [];
    if (!choice) return [chunk];
    if (!choice.finish_reason) return [];

    const hitCap = choice.finish_reason === "length" && this.#exchange!.obeysCap;
    const usualReason = message.tool_calls ? "tool_calls" : "stop";
    const { reasoning_content, ...rest } = message;
    const deltas = reasoning_content ? [{ reasoning_content }, rest] : [rest];
    return [
      ...deltas.map((delta) => ({ ...chunk, choices: [{ index: 0, delta, finish_reason: null }] })),
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason: cutOff || hitCap ? "length" : usualReason }] },
    ];
  }

  #measure(): Promise<void> {
    return this.#measured ??= this.#recordReading();
  }

  async #recordReading(): Promise<void> {
    const { client, request } = this;
    const reading = await this.#exchange?.measure(this.#progress, client.begun.has(request));
    if (!reading) return;
    client.readings.set(request, reading);
    await client.hooks.onReading?.(request, reading);
  }
}

/** A model thinks only where the request has switched that on. */
function toOutput(reply: Reply | undefined, { raw }: Request, id: string): Output {
  if (!reply) return { kind: "unscripted" };
  if (reply.hangs) return { kind: "endless" };
  const calls = (reply.calls ?? []).map((call, index) => ({
    index,
    id: call.id ?? `${id}_${index}`,
    type: "function" as const,
    function: { name: call.name, arguments: JSON.stringify(call.args) },
  }));
  const message: AssistantMessage = {
    role: "assistant",
    content: reply.text ?? (calls.length > 0 ? "" : "ok"),
    reasoning_content: raw.includes('"enable_thinking":true') ? reply.thinking : undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  return { kind: "scripted", message };
}
