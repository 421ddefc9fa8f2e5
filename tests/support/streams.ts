// The shortest event stream that each API accepts as a reply.

import type { ApiName } from "./wire.ts";

export interface Answer {
  id: string;
  model: string;
  text: string;
  call?: { name: string; args: object };
  promptTokens: number;
  cachedTokens: number;
}

type Event = { type?: string } & Record<string, unknown>;

function completions({ id, model, text, call, promptTokens, cachedTokens }: Answer): Event[] {
  const tool = call && { index: 0, id, function: { name: call.name, arguments: JSON.stringify(call.args) } };
  const usage = {
    prompt_tokens: promptTokens,
    completion_tokens: 1,
    prompt_tokens_details: { cached_tokens: cachedTokens },
  };
  return [
    { id, model, choices: [{ index: 0, delta: tool ? { tool_calls: [tool] } : { content: text } }] },
    { id, model, choices: [{ index: 0, delta: {}, finish_reason: tool ? "tool_calls" : "stop" }], usage },
  ];
}

function anthropic({ id, model, text, call, promptTokens, cachedTokens }: Answer): Event[] {
  const usage = { input_tokens: promptTokens - cachedTokens, cache_read_input_tokens: cachedTokens, output_tokens: 1 };
  const block = call ? { type: "tool_use", id, name: call.name, input: {} } : { type: "text", text: "" };
  const delta = call
    ? { type: "input_json_delta", partial_json: JSON.stringify(call.args) }
    : { type: "text_delta", text };
  return [
    { type: "message_start", message: { id, model, role: "assistant", content: [], usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

function responses({ id, model, text, call, promptTokens, cachedTokens }: Answer): Event[] {
  const item = call
    ? { type: "function_call", id: `fc_${id}`, call_id: id, name: call.name, arguments: JSON.stringify(call.args) }
    : { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text }] };
  const usage = { input_tokens: promptTokens, output_tokens: 1, input_tokens_details: { cached_tokens: cachedTokens } };
  return [
    { type: "response.output_item.added", output_index: 0, item },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { id, model, status: "completed", output: [item], usage } },
  ];
}

const EVENTS = { "openai-completions": completions, "anthropic-messages": anthropic, "openai-responses": responses };

export function streamAnswer(api: ApiName, answer: Answer): Response {
  const body = EVENTS[api](answer)
    .map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  return new Response(body.join(""), { headers: { "content-type": "text/event-stream" } });
}
