// This file scripts a `pi-messages` gateway to Claude. That protocol has no field for a cache breakpoint, only the
// option `cacheRetention`. So this gateway builds every block anew and sets its own breakpoints, where pi-ai would.

import { type Fields, fields, list, type Request } from "./request.ts";

function convertBlock({ type, text, thinking, thinkingSignature, id, name, arguments: input, data }: Fields): Fields {
  if (type === "thinking") return { type, thinking, signature: thinkingSignature };
  if (type === "toolCall") return { type: "tool_use", id, name, input };
  return { type, text, data };
}

function convertMessage({ role, content, tools, toolsRemoved }: Fields): { role: unknown; content: Fields[] } {
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : list(content);
  const blocks = parts.filter(({ text }) => text !== "").map(convertBlock);
  if (role === "toolResult") return { role: "user", content: [{ type: "tool_result", content: blocks }] };
  const additions = list(tools).map((tool) => ({ type: "tool_addition", tool }));
  const removals = list(toolsRemoved).map((tool) => ({ type: "tool_removal", tool }));
  return { role, content: [...blocks, ...removals, ...additions] };
}

/** Returns the request's body, in Anthropic's format if it came in pi's. */
export function passOn(request: Request): Fields {
  if (!request.body.context) return request.body;
  const { cacheRetention, reasoning, toolChoice } = fields(request.body.options);
  const tools: Fields[] = request.declarations.map((tool) => ({ ...tool }));
  const system: Fields[] = [{ type: "text", text: request.system }];
  const messages = request.items.map(convertMessage);
  const ends = [tools.at(-1), system[0], messages.at(-1)?.content.at(-1)].filter((block) => block !== undefined);
  if (cacheRetention !== "none") {
    for (const block of ends) block.cache_control = { type: "ephemeral", ttl: cacheRetention === "long" ? "1h" : "5m" };
  }
  const thinking = { effort: reasoning, block_binding: { prefix_mismatch_behavior: "drop_block" } };
  return { tools, system, messages, thinking, tool_choice: toolChoice };
}
