// The shortest event stream that each API accepts as a reply.

import { Buffer } from "node:buffer";
import { crc32 } from "node:zlib";
import type { ApiName } from "./apis.ts";

export interface Call {
  id: string;
  name: string;
  args: object;
}

export interface Answer {
  id: string;
  model: string;
  /** Only Chat Completions and Anthropic stream it. */
  thinking?: string;
  text: string;
  calls: Call[];
  /** The reply hit its output limit. */
  cutOff?: boolean;
  /** For how long the uncached tokens are billed as written to the cache. Only Anthropic reports it. */
  writes?: "short" | "long";
  promptTokens: number;
  cachedTokens: number;
  outputTokens: number;
}

type Event = { type?: string } & Record<string, unknown>;

/** Picks an API's word for why the reply ended. */
function stopOf({ calls, cutOff }: Answer, done: string, toolUse: string, length: string): string {
  if (cutOff) return length;
  return calls.length > 0 ? toolUse : done;
}

function completions(answer: Answer): Event[] {
  const { id, model, thinking, text, calls } = answer;
  const toolCalls = calls.map(({ id, name, args }, index) => {
    return { index, id, function: { name, arguments: JSON.stringify(args) } };
  });
  const usage = {
    prompt_tokens: answer.promptTokens,
    completion_tokens: answer.outputTokens,
    prompt_tokens_details: { cached_tokens: answer.cachedTokens },
  };
  const deltas = [thinking && { reasoning_content: thinking }, text && { content: text }, { tool_calls: toolCalls }];
  const stop = stopOf(answer, "stop", "tool_calls", "length");
  return [
    ...deltas.filter(Boolean).map((delta) => ({ id, model, choices: [{ index: 0, delta }] })),
    { id, model, choices: [{ index: 0, delta: {}, finish_reason: stop }], usage },
  ];
}

function anthropic(answer: Answer): Event[] {
  const { id, model, thinking, text, calls, promptTokens, cachedTokens } = answer;
  const written = answer.writes ? promptTokens - cachedTokens : 0;
  const usage = {
    input_tokens: promptTokens - cachedTokens - written,
    cache_creation_input_tokens: written,
    cache_creation: { ephemeral_1h_input_tokens: answer.writes === "long" ? written : 0 },
    cache_read_input_tokens: cachedTokens,
    output_tokens: answer.outputTokens,
  };
  const blocks: [start: object, ...deltas: object[]][] = [];
  if (thinking) {
    const signature = { type: "signature_delta", signature: "signed" };
    blocks.push([{ type: "thinking", thinking: "" }, { type: "thinking_delta", thinking }, signature]);
  }
  if (text) blocks.push([{ type: "text", text: "" }, { type: "text_delta", text }]);
  for (const { id, name, args } of calls) {
    const input = { type: "input_json_delta", partial_json: JSON.stringify(args) };
    blocks.push([{ type: "tool_use", id, name, input: {} }, input]);
  }
  return [
    { type: "message_start", message: { id, model, role: "assistant", content: [], usage } },
    ...blocks.flatMap(([start, ...deltas], index) => [
      { type: "content_block_start", index, content_block: start },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason: stopOf(answer, "end_turn", "tool_use", "max_tokens") }, usage },
    { type: "message_stop" },
  ];
}

function responses(answer: Answer): Event[] {
  const { id, model, text, calls } = answer;
  const output: object[] = calls.map(({ id, name, args }) => {
    return { type: "function_call", id: `fc_${id}`, call_id: id, name, arguments: JSON.stringify(args) };
  });
  const content = [{ type: "output_text", text }];
  if (text) output.unshift({ type: "message", id: `msg_${id}`, role: "assistant", content });
  const usage = {
    input_tokens: answer.promptTokens,
    output_tokens: answer.outputTokens,
    input_tokens_details: { cached_tokens: answer.cachedTokens },
  };
  const status = stopOf(answer, "completed", "completed", "incomplete");
  return [
    ...output.flatMap((item, index) => [
      { type: "response.output_item.added", output_index: index, item },
      { type: "response.output_item.done", output_index: index, item },
    ]),
    { type: `response.${status}`, response: { id, model, status, output, usage } },
  ];
}

function generateContent(answer: Answer): Event[] {
  const parts: object[] = answer.calls.map((functionCall) => ({ functionCall }));
  if (answer.text) parts.unshift({ text: answer.text });
  const usageMetadata = {
    promptTokenCount: answer.promptTokens,
    cachedContentTokenCount: answer.cachedTokens,
    candidatesTokenCount: answer.outputTokens,
  };
  const finishReason = stopOf(answer, "STOP", "STOP", "MAX_TOKENS");
  return [{ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata }];
}

function interactions(answer: Answer): Event[] {
  const steps: [step: object, delta: object][] = answer.calls.map(({ id, name, args }) => [
    { type: "function_call", id, name },
    { type: "arguments_delta", arguments: JSON.stringify(args) },
  ]);
  if (answer.text) steps.unshift([{ type: "model_output" }, { type: "text", text: answer.text }]);
  const usage = {
    total_input_tokens: answer.promptTokens,
    total_cached_tokens: answer.cachedTokens,
    total_output_tokens: answer.outputTokens,
  };
  const status = stopOf(answer, "completed", "requires_action", "incomplete");
  return [
    ...steps.flatMap(([step, delta], index) => [
      { event_type: "step.start", index, step },
      { event_type: "step.delta", index, delta },
      { event_type: "step.stop", index },
    ]),
    { event_type: "interaction.completed", interaction: { id: answer.id, status, usage } },
  ];
}

function piMessages(answer: Answer): Event[] {
  const { text, calls, promptTokens, cachedTokens, outputTokens } = answer;
  const blocks: Event[][] = calls.map(({ id, name, args }) => [
    { type: "toolcall_start", id, toolName: name },
    { type: "toolcall_end", toolCall: { type: "toolCall", id, name, arguments: args } },
  ]);
  if (text) blocks.unshift([{ type: "text_start" }, { type: "text_end", content: text }]);
  const usage = {
    input: promptTokens - cachedTokens,
    output: outputTokens,
    cacheRead: cachedTokens,
    cacheWrite: 0,
    totalTokens: promptTokens + outputTokens,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 },
  };
  return [
    { type: "start" },
    ...blocks.flatMap((events, contentIndex) => events.map((event) => ({ ...event, contentIndex }))),
    { type: "done", reason: stopOf(answer, "stop", "toolUse", "length"), usage },
  ];
}

function bedrock(answer: Answer): Event[] {
  const blocks: Event[][] = answer.calls.map(({ id, name, args }) => [
    { type: "contentBlockStart", start: { toolUse: { toolUseId: id, name } } },
    { type: "contentBlockDelta", delta: { toolUse: { input: JSON.stringify(args) } } },
  ]);
  if (answer.text) blocks.unshift([{ type: "contentBlockDelta", delta: { text: answer.text } }]);
  const usage = {
    inputTokens: answer.promptTokens - answer.cachedTokens,
    cacheReadInputTokens: answer.cachedTokens,
    outputTokens: answer.outputTokens,
    totalTokens: answer.promptTokens + answer.outputTokens,
  };
  return [
    { type: "messageStart", role: "assistant" },
    ...blocks.flatMap((events, contentBlockIndex) =>
      [...events, { type: "contentBlockStop" }].map((event) => ({ ...event, contentBlockIndex }))
    ),
    { type: "messageStop", stopReason: stopOf(answer, "end_turn", "tool_use", "max_tokens") },
    { type: "metadata", usage },
  ];
}

/** One message of AWS's binary event stream. */
function frame({ type, ...event }: Event): Buffer {
  const u32 = (value: number): Buffer => Buffer.from(new Uint32Array([value]).buffer).reverse();
  const fields = { ":event-type": type!, ":content-type": "application/json", ":message-type": "event" };
  const headers = Buffer.concat(
    Object.entries(fields).flatMap(([name, value]) => {
      const STRING = 7;
      return [[name.length], name, [STRING, 0, value.length], value].map((part) => Buffer.from(part as string));
    }),
  );
  const body = Buffer.from(JSON.stringify(event));
  const prelude = Buffer.concat([u32(16 + headers.length + body.length), u32(headers.length)]);
  const message = Buffer.concat([prelude, u32(crc32(prelude)), headers, body]);
  return Buffer.concat([message, u32(crc32(message))]);
}

const EVENTS: Record<ApiName, (answer: Answer) => Event[]> = {
  "openai-completions": completions,
  "mistral-conversations": completions,
  "anthropic-messages": anthropic,
  "openai-responses": responses,
  "azure-openai-responses": responses,
  "openai-codex-responses": responses,
  "bedrock-converse-stream": bedrock,
  "google-generative-ai": generateContent,
  "google-vertex": generateContent,
  "google-interactions": interactions,
  "pi-messages": piMessages,
};

export function streamAnswer(api: ApiName, answer: Answer): Response {
  const events = EVENTS[api](answer);
  if (api === "bedrock-converse-stream") {
    const frames = new Uint8Array(Buffer.concat(events.map(frame)));
    return new Response(frames, { headers: { "content-type": "application/vnd.amazon.eventstream" } });
  }
  const body = events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  return new Response(body.join(""), { headers: { "content-type": "text/event-stream" } });
}
