// Each API gets the shortest event stream that it accepts as a reply.

import { Buffer } from "node:buffer";
import { crc32 } from "node:zlib";
import { type Api, calculateCost, type Model } from "@earendil-works/pi-ai";
import type { ApiName } from "./apis.ts";

export interface Call {
  id: string;
  name: string;
  args: object;
}

export interface Answer {
  id: string;
  model: string;
  /** Only Chat Completions has it. */
  fingerprint?: string;
  /** Chat Completions and Anthropic stream it. Bedrock and `pi-messages` do if it has a signature. */
  thinking?: string;
  signature?: string;
  /** Only Anthropic reports the paths of the thinking blocks that it has left out of the prompt. */
  dropped?: string[];
  prices?: Model<Api>["cost"];
  text: string;
  calls: Call[];
  /** The reply hit its output limit. */
  cutOff?: boolean;
  unfinished?: boolean;
  promptTokens: number;
  cachedTokens: number;
  writtenTokens: number;
  /** This part of `writtenTokens` is billed for an hour. */
  writtenLongTokens: number;
  outputTokens: number;
}

type Event = { type?: string } & Record<string, unknown>;

/** Each API has its own word for why the reply ended. */
function stopOf({ calls, cutOff }: Answer, done: string, toolUse: string, length: string): string {
  if (cutOff) return length;
  return calls.length > 0 ? toolUse : done;
}

/** These tokens of the prompt were neither taken from the cache nor written to it. */
function countPlainInput({ promptTokens, cachedTokens, writtenTokens }: Answer): number {
  return promptTokens - cachedTokens - writtenTokens;
}

function completions(answer: Answer): Event[] {
  const { id, model, thinking, text, calls } = answer;
  const toolCalls = calls.map(({ id, name, args }, index) => {
    return { index, id, function: { name, arguments: JSON.stringify(args) } };
  });
  const usage = {
    prompt_tokens: answer.promptTokens,
    completion_tokens: answer.outputTokens,
    prompt_tokens_details: { cached_tokens: answer.cachedTokens, cache_write_tokens: answer.writtenTokens },
  };
  const deltas = [thinking && { reasoning_content: thinking }, text && { content: text }, { tool_calls: toolCalls }];
  const stop = stopOf(answer, "stop", "tool_calls", "length");
  const common = { id, model, system_fingerprint: answer.fingerprint };
  return [
    ...deltas.filter(Boolean).map((delta) => ({ ...common, choices: [{ index: 0, delta }] })),
    { ...common, choices: [{ index: 0, delta: {}, finish_reason: stop }], usage },
  ];
}

function anthropic(answer: Answer): Event[] {
  const { id, model, thinking, text, calls, dropped = [] } = answer;
  const usage = {
    input_tokens: countPlainInput(answer),
    cache_creation_input_tokens: answer.writtenTokens,
    cache_creation: { ephemeral_1h_input_tokens: answer.writtenLongTokens },
    cache_read_input_tokens: answer.cachedTokens,
    output_tokens: answer.outputTokens,
  };
  const blocks: [start: object, ...deltas: object[]][] = [];
  if (thinking) {
    const signature = { type: "signature_delta", signature: answer.signature ?? "signed" };
    blocks.push([{ type: "thinking", thinking: "" }, { type: "thinking_delta", thinking }, signature]);
  }
  if (text) blocks.push([{ type: "text", text: "" }, { type: "text_delta", text }]);
  for (const { id, name, args } of calls) {
    const input = { type: "input_json_delta", partial_json: JSON.stringify(args) };
    blocks.push([{ type: "tool_use", id, name, input: {} }, input]);
  }
  const drops = dropped.map((path) => ({ type: "thinking_dropped", path, reason: "prefix_binding_mismatch" }));
  const message = { id, model, role: "assistant", content: [], usage, input_transformations: drops };
  return [
    { type: "message_start", message },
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
    input_tokens_details: { cached_tokens: answer.cachedTokens, cache_write_tokens: answer.writtenTokens },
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
  const { thinking, signature, text, calls, promptTokens, cachedTokens, outputTokens, prices } = answer;
  const blocks: Event[][] = calls.map(({ id, name, args }) => [
    { type: "toolcall_start", id, toolName: name },
    { type: "toolcall_end", toolCall: { type: "toolCall", id, name, arguments: args } },
  ]);
  if (text) blocks.unshift([{ type: "text_start" }, { type: "text_end", content: text }]);
  if (signature) {
    const end = { type: "thinking_end", content: thinking, contentSignature: signature };
    blocks.unshift([{ type: "thinking_start" }, end]);
  }
  const usage = {
    input: countPlainInput(answer),
    output: outputTokens,
    cacheRead: cachedTokens,
    cacheWrite: answer.writtenTokens,
    cacheWrite1h: answer.writtenLongTokens,
    totalTokens: promptTokens + outputTokens,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 },
  };
  if (prices) usage.cost = calculateCost({ cost: prices } as Model<Api>, usage);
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
  if (answer.signature) {
    const deltas = [{ text: answer.thinking }, { signature: answer.signature }];
    blocks.unshift(deltas.map((reasoningContent) => ({ type: "contentBlockDelta", delta: { reasoningContent } })));
  }
  const writes = [
    { ttl: "1h", inputTokens: answer.writtenLongTokens },
    { ttl: "5m", inputTokens: answer.writtenTokens - answer.writtenLongTokens },
  ];
  const usage = {
    inputTokens: countPlainInput(answer),
    cacheWriteInputTokens: answer.writtenTokens,
    cacheDetails: writes.filter(({ inputTokens }) => inputTokens > 0),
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

/** AWS frames each event of its stream in binary. */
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

export function answerWithError(api: ApiName, status: number, message: string): Response {
  if (api === "bedrock-converse-stream" && status === 400) {
    return Response.json({ message }, { status, headers: { "x-amzn-errortype": "ValidationException" } });
  }
  return Response.json({ type: "error", error: { type: "invalid_request_error", message } }, { status });
}

export function streamAnswer(api: ApiName, answer: Answer): Response {
  const events = EVENTS[api](answer);
  if (answer.unfinished) events.pop();
  if (api === "bedrock-converse-stream") {
    const frames = new Uint8Array(Buffer.concat(events.map(frame)));
    return new Response(frames, { headers: { "content-type": "application/vnd.amazon.eventstream" } });
  }
  const body = events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  return new Response(body.join(""), { headers: { "content-type": "text/event-stream" } });
}
