// This file writes the replies of the scripted model that `system-pin check` runs.

export { completions as WIRE } from "./chat.ts";

export const API = "openai-completions";
const CHARACTERS_PER_TOKEN = 4;

export interface ScriptedCall {
  name: string;
  args: object;
}

/** Returns server-sent events. No two replies with another `number` are alike. */
export function streamReply(payload: unknown, number: number, call?: ScriptedCall): string {
  const called = call && { name: call.name, arguments: JSON.stringify(call.args) };
  const delta = called
    ? { tool_calls: [{ index: 0, id: `call_${number}`, type: "function", function: called }] }
    : { content: `Done with step ${number}.` };
  const choice = { index: 0, delta: { role: "assistant", ...delta }, finish_reason: call ? "tool_calls" : "stop" };
  const usage = {
    prompt_tokens: Math.round(JSON.stringify(payload).length / CHARACTERS_PER_TOKEN),
    completion_tokens: 10,
  };
  return `data: ${JSON.stringify({ choices: [choice], usage })}\n\ndata: [DONE]\n\n`;
}
