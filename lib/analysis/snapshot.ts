// A provider's payload, reduced to what its cache depends on.

import { isRecord } from "../session/entries.ts";

export interface Prompt {
  tools: Map<string, unknown>;
  text: string;
}

export interface Snapshot extends Prompt {
  /** The conversation, in the provider's own shape. */
  items: unknown[];
}

const record = (value: unknown): Record<string, unknown> => isRecord(value) ? value : {};
const list = (value: unknown): unknown[] => Array.isArray(value) ? value : [];

/** Reads the OpenAI, Anthropic, Google and Bedrock shapes, without copying. Undefined for any other. */
export function takeSnapshot(payload: unknown): Snapshot | undefined {
  const body = { ...record(record(payload).config), ...record(record(payload).toolConfig), ...record(payload) };
  const all = body.messages ?? body.input ?? body.contents;
  if (!Array.isArray(all)) return undefined;
  const start = all.findIndex((item) => describeRole(item) !== "system");
  const leading = start < 0 ? all : all.slice(0, start);
  const system = [body.system, body.instructions, body.systemInstruction, body.system_instruction, leading];
  const tools = [body, ...leading].flatMap((holder) => list(record(holder).tools))
    .flatMap((tool) => record(tool).functionDeclarations ?? tool);
  return {
    tools: new Map(tools.map((tool) => [nameOf(tool) ?? "", tool])),
    text: listTexts(system).join("\n\n"),
    items: all.slice(leading.length),
  };
}

function listTexts(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (Array.isArray(value)) return value.flatMap(listTexts);
  return isRecord(value) ? listTexts(value.text ?? value.content) : [];
}

function nameOf(value: unknown): string | undefined {
  const name = record(record(value).function ?? record(value).toolSpec ?? value).name;
  return typeof name === "string" ? name : undefined;
}

/** The id of the call that an item answers, if it is a tool result. */
function answeredCall(item: unknown): unknown {
  const { tool_call_id, call_id, output, content } = record(item);
  return tool_call_id ?? (output === undefined ? record(list(content)[0]).tool_use_id : call_id);
}

export function describeRole(item: unknown): string {
  if (answeredCall(item)) return "tool";
  const { role } = record(item);
  if (role === "developer") return "system";
  // The Responses API gives calls and reasoning no role, and Google calls the assistant "model".
  return typeof role === "string" && role !== "model" ? role : "assistant";
}

/** The tool whose result is at `index`. */
export function findTool(items: readonly unknown[], index: number): string | undefined {
  const id = answeredCall(items[index]);
  for (let earlier = index - 1; id && earlier >= 0; earlier--) {
    const item = record(items[earlier]);
    const call = [item, ...list(item.tool_calls), ...list(item.content)]
      .find((part) => nameOf(part) && (record(part).call_id ?? record(part).id) === id);
    if (call) return nameOf(call);
  }
}

/** Deep equality, blind to the cache markers that pi-ai moves to the end of each request. */
export function sameContent(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  // To mark plain text, pi-ai wraps it in a block.
  if (typeof a === "string") return Array.isArray(b) && sameContent([{ type: "text", text: a }], b);
  if (typeof b === "string") return sameContent(b, a);
  // Not `isRecord`: this runs for every value of every request, and the call shows in `deno task bench overhead`.
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a) || Array.isArray(b)) return Array.isArray(a) && Array.isArray(b) && sameBlocks(a, b);
  if (ArrayBuffer.isView(a) && ArrayBuffer.isView(b)) return a.byteLength === b.byteLength;
  const [x, y] = [a as Record<string, unknown>, b as Record<string, unknown>];
  for (const key in x) if (key !== "cache_control" && !sameContent(x[key], y[key])) return false;
  for (const key in y) if (!(key in x) && key !== "cache_control" && y[key] !== undefined) return false;
  return true;
}

function sameBlocks(a: unknown[], b: unknown[]): boolean {
  const length = countBlocks(a);
  if (length !== countBlocks(b)) return false;
  for (let index = 0; index < length; index++) if (!sameContent(a[index], b[index])) return false;
  return true;
}

/** Bedrock's marker is a block of its own, at the end. */
function countBlocks(blocks: unknown[]): number {
  const last = blocks.at(-1) as { cachePoint?: unknown } | undefined;
  return last?.cachePoint ? blocks.length - 1 : blocks.length;
}

const CHARACTERS_PER_TOKEN = 4;

/** pi's rule of thumb, for data of any shape. */
export function guessTokens(value: unknown): number {
  if (typeof value === "string") return value.length / CHARACTERS_PER_TOKEN;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return 0;
  return Object.values(value).reduce((tokens: number, inner) => tokens + guessTokens(inner), 0);
}
