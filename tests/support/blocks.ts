// A request as the content blocks that Claude and GPT read: tools, then the system prompt, then the messages.

import { type Fields, fields, list } from "./request.ts";

export interface Block {
  /** Where the block is, as Anthropic's errors give it: `messages.3.content.0`. */
  path: string;
  /** The index of its message. A tool and a separate system prompt have none. */
  message?: number;
  role: string;
  /** Anthropic's name for the type, on every API. */
  type: string;
  /** The block as it was sent. */
  sent: Fields;
  /** What the provider reads, without a breakpoint and however the text was wrapped. */
  text: string;
  /** Claude's `cache_control`, or the `cachePoint` that follows the block on Bedrock. */
  cacheControl?: Fields;
}

const TYPES: Record<string, string> = {
  input_text: "text",
  function: "tool_use",
  toolUse: "tool_use",
  toolResult: "tool_result",
  reasoningContent: "thinking",
  redacted_thinking: "thinking",
};

const toParts = (content: unknown): Fields[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : list(content);

/** A block of Bedrock's has no `type`, only one key. */
function findType(part: Fields): string {
  const type = String(part.type ?? Object.keys(part)[0]);
  return TYPES[type] ?? type;
}

/** `envelope` is the rest of the message, which is read with its first block. */
function toBlocks(parts: Fields[], place: Pick<Block, "path" | "message" | "role">, envelope: Fields = {}): Block[] {
  const blocks: Block[] = [];
  for (const [index, sent] of parts.entries()) {
    if (sent.cachePoint) {
      if (blocks.length > 0) blocks.at(-1)!.cacheControl = fields(sent.cachePoint);
      continue;
    }
    const { cache_control: cacheControl, prompt_cache_breakpoint: _breakpoint, type: _type, ...content } = sent;
    const type = place.role === "tool" ? "tool_result" : findType(sent);
    const text = JSON.stringify([place.role, type, content, index === 0 ? envelope : {}]);
    blocks.push({ ...place, path: `${place.path}.${index}`, type, sent, text, cacheControl: cacheControl as Fields });
  }
  return blocks;
}

/** Responses has items without a role: a call, its output, or reasoning. */
function splitMessage(item: Fields, message: number): Block[] {
  const { role: given, content, output, tool_calls: calls, ...envelope } = item;
  const role = String(given ?? (output === undefined ? "assistant" : "tool"));
  const place = { path: `messages.${message}.content`, message, role };
  if (given === undefined && output === undefined) return toBlocks([item], place);
  return toBlocks([...toParts(content ?? output), ...list(calls)], place, envelope);
}

export function listBlocks(body: Fields): Block[] {
  const tools = list(body.tools ?? fields(body.toolConfig).tools);
  return [
    ...toBlocks(tools, { path: "tools", role: "tools" }),
    ...toBlocks(toParts(body.system ?? body.instructions), { path: "system", role: "system" }),
    ...list(body.messages ?? body.input).flatMap(splitMessage),
  ];
}
