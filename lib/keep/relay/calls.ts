// Turns a reply's calls to `call_tool` into the real calls, before pi validates, gates, shows, runs and saves them.

import { type AssistantMessage, type Tool, type ToolCall, validateToolArguments } from "@earendil-works/pi-ai";
import { sameJson } from "../../json.ts";
import type { RelayedCall } from "../../session/entries.ts";
import { RELAY_NAME, unwrapCall, wrapCall } from "./envelope.ts";

export interface Relayed {
  message: AssistantMessage;
  calls: RelayedCall[];
  /** By id, what the model is told of a call that stays as it is. pi runs nothing for it. */
  errors: Map<string, string>;
}

type Translation = { kind: "real"; call: ToolCall; isValid: boolean } | { kind: "refused"; error: string };

/** The ways in which models write a call as text. Each captures the tool's name. */
const TEXT_CALLS = [
  /\bname["']?\s*[:=]\s*["']([\w.-]+)/g, // {"name": "grep", …} and <invoke name="grep">
  /<(?:function=|tool_call>\s*)([\w.-]+)/g, // <function=grep> and <tool_call>grep
  /(?<![\w.-])([\w.-]+)(?:\(|[`:]?\s*(?:with\s*)?\{)/g, // grep(…), grep {…} and call_tool with {…}
];

/** Whether a reply calls nothing, and its text has a call of `call_tool` or of one of the `late` tools. */
export function writesCallAsText({ content }: AssistantMessage, late: readonly Tool[]): boolean {
  if (content.some(({ type }) => type === "toolCall")) return false;
  const text = content.flatMap((block) => block.type === "text" ? block.text : []).join("\n");
  const written = TEXT_CALLS.flatMap((pattern) => [...text.matchAll(pattern)]);
  return written.some(([, name]) => name === RELAY_NAME || late.some((tool) => tool.name === name));
}

export function isRelayCall(block: AssistantMessage["content"][number]): block is ToolCall {
  return block.type === "toolCall" && block.name === RELAY_NAME;
}

export function relayCalls(reply: AssistantMessage, available: readonly Tool[]): Relayed {
  const calls: RelayedCall[] = [];
  const errors = new Map<string, string>();
  const content = reply.content.map((block) => {
    if (!isRelayCall(block)) return block;
    const translation = translate(block, available);
    if (translation.kind === "refused") {
      calls.push({ id: block.id, wrong: true });
      errors.set(block.id, translation.error);
      return block;
    }
    const isPlain = sameJson(block.arguments, wrapCall(translation.call));
    calls.push({ id: block.id, wrong: !translation.isValid, written: isPlain ? undefined : block.arguments });
    return translation.call;
  });
  return { message: { ...reply, content }, calls, errors };
}

function translate(written: ToolCall, available: readonly Tool[]): Translation {
  const refuse = (why: string): Translation => ({
    kind: "refused",
    error: `Nothing was run: ${why}. The tools are: ${available.map(({ name }) => name).join(", ")}.`,
  });
  if (written.argumentsError) return refuse("the call is not valid JSON");
  const meant = unwrapCall(written.arguments);
  if (meant.kind === "unreadable") return refuse(meant.why);
  const tool = available.find(({ name }) => name === meant.name);
  if (!tool) return refuse(`no tool ${JSON.stringify(meant.name)} is available`);
  const call = { ...written, name: meant.name, arguments: meant.arguments };
  return { kind: "real", call, isValid: fitsSchema(tool, call) };
}

/** pi checks this again, and tells the model what is wrong. */
function fitsSchema(tool: Tool, call: ToolCall): boolean {
  try {
    validateToolArguments(tool, structuredClone(call));
    return true;
  } catch {
    return false;
  }
}
