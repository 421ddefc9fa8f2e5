// A late tool is called through one fixed tool in the head. The session holds the real call, and an entry remembers
// that the model wrote it another way.

import type { Tool, ToolCall } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord, sameJson } from "../../json.ts";
import { listSealed, RELAY_ENTRY, type RelayedCall } from "../../session/entries.ts";
import type { Message } from "../../session/messages.ts";

type Arguments = ToolCall["arguments"];

export const RELAY_NAME = "call_tool";

/**
 * Without `additionalProperties`, the Responses API may enforce `arguments` as an object that has no keys. It never
 * asks for a strict schema, which could not express it.
 */
export const RELAY_TOOL: Tool = {
  name: RELAY_NAME,
  description: "Calls a tool that was added or changed later in the conversation.",
  parameters: {
    type: "object",
    properties: { name: { type: "string" }, arguments: { type: "object", additionalProperties: true } },
    required: ["name", "arguments"],
  },
};

export type Unwrapped = { kind: "call"; name: string; arguments: Arguments } | { kind: "unreadable"; why: string };

/** Reads a call as it was meant: its arguments may be missing, a JSON string, set beside the name, or wrapped twice. */
export function unwrapCall({ name, arguments: given, ...beside }: Arguments): Unwrapped {
  if (typeof name !== "string" || !name) return { kind: "unreadable", why: '"name" must be the name of a tool' };
  const inner = typeof given === "string" ? parseJson(given || "{}") : given ?? beside;
  if (!isRecord(inner)) return { kind: "unreadable", why: '"arguments" must be a JSON object' };
  const args = inner as Arguments;
  return repeatsEnvelope(name, args) ? unwrapCall(args) : { kind: "call", name, arguments: args };
}

/** A tool may have parameters called `name` and `arguments`, so the inner pair counts only if it names the same tool. */
function repeatsEnvelope(name: string, args: Arguments): boolean {
  if (name === RELAY_NAME) return "name" in args;
  return args.name === name && "arguments" in args && Object.keys(args).length === 2;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function wrapCall({ name, arguments: args }: Pick<ToolCall, "name" | "arguments">): Arguments {
  return { name, arguments: args };
}

/** Gives the calls that `entries` record as relayed, and their results, the form in which the model wrote them. */
export function restoreRelayedCalls(
  messages: readonly Message[],
  entries: readonly SessionEntry[],
  model: string,
): Message[] {
  const relays = listSealed(entries, RELAY_ENTRY).filter((relay) => relay.model === model);
  const byReply = Map.groupBy(relays, ({ timestamp }) => timestamp);
  let calls: RelayedCall[] = [];
  return messages.map((message) => {
    if (message.role === "assistant") calls = byReply.get(message.timestamp)?.flatMap(({ calls }) => calls) ?? [];
    if (calls.length === 0) return message;
    if (message.role === "toolResult" && calls.some(({ id }) => id === message.toolCallId)) {
      return { ...message, toolName: RELAY_NAME };
    }
    if (message.role !== "assistant") return message;
    const content = message.content.map((block) => block.type === "toolCall" ? restoreCall(block, calls) : block);
    return { ...message, content };
  });
}

function restoreCall(call: ToolCall, calls: readonly RelayedCall[]): ToolCall {
  const relayed = calls.find(({ id }) => id === call.id);
  if (!relayed || call.name === RELAY_NAME) return call;
  const { written } = relayed;
  const plain = wrapCall(call);
  // If another extension has edited the call since, its edit stays.
  const unchanged = written && sameJson(unwrapCall(written), unwrapCall(plain));
  return { ...call, name: RELAY_NAME, arguments: unchanged ? structuredClone(written) : plain };
}
