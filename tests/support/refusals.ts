// Real providers refuse these requests, by their documentation. The scripted server answers them with status 400.

import type { ApiName } from "./apis.ts";
import { listBlocks } from "./blocks.ts";
import { countBreakpoints, findBreakpointError, MAX_BREAKPOINTS } from "./claude_limits.ts";
import type { Request } from "./request.ts";

type Rule = [error: string, isBroken: (request: Request) => boolean];

/** A message that only sets Claude's effort has no content, and may be anywhere. */
function hasRoles({ items }: Request, ...sequence: string[]): boolean {
  const roles = items.filter(({ content }) => !Array.isArray(content) || content.length > 0).map(({ role }) => role);
  return ` ${roles.join(" ")} `.includes(` ${sequence.join(" ")} `);
}

const ANTHROPIC: Rule[] = [
  ["max_tokens must be greater than thinking.budget_tokens", ({ outputLimit = Infinity, body }) => {
    const { budget_tokens: budget = 0 } = (body.thinking ?? {}) as { budget_tokens?: number };
    return outputLimit <= budget;
  }],
  ["a system message must be followed by an assistant message", (one) => hasRoles(one, "user", "system", "user")],
];

const RESPONSES: Rule[] = [[
  "max_output_tokens is below the minimum of 16",
  ({ outputLimit = 16 }) => outputLimit < 16,
], ["Duplicate item found", ({ items }) => {
  const ids = items.flatMap(({ id }) => id ?? []);
  return new Set(ids).size < ids.length;
}]];

/** Older Mistral servers refuse this, and so do the templates of some of its open models. */
export const USER_AFTER_TOOL: Rule = [
  "Unexpected role 'user' after role 'tool'",
  ({ roles }) => /tool (system |developer )*user/.test(roles.join(" ")),
];

/** ChatGPT sign-in refuses this, and so do gateways that are built on it. */
export const GPT_BREAKPOINT: Rule = [
  "prompt_cache_breakpoint is not supported on this model",
  ({ raw }) => raw.includes('"prompt_cache_breakpoint":'),
];

/** A gateway to Claude that adds a breakpoint of its own refuses this. */
export const FOURTH_BREAKPOINT: Rule = [
  "A maximum of 4 blocks with cache_control may be provided. Found 5.",
  ({ body }) => countBreakpoints(body) >= MAX_BREAKPOINTS,
];

/** This gateway to Claude takes a breakpoint only where pi puts one: in the head, and on the last block. */
export const EARLIER_BREAKPOINT: Rule = ["cache_control: Extra inputs are not permitted", ({ body }) => {
  const blocks = listBlocks(body);
  const conversation = blocks.slice(blocks.findIndex(({ role }) => role === "user"));
  return conversation.slice(0, -1).some(({ cacheControl }) => cacheControl);
}];

const EVERYWHERE: Rule[] = [
  ["text content blocks must be non-empty", ({ raw }) => raw.includes('"type":"text","text":""')],
  ["missing required Copilot-Vision-Request header", ({ headers, raw }) => {
    return headers.has("openai-intent") && raw.includes("image/png") && !headers.has("copilot-vision-request");
  }],
  ["a tool result has no call", ({ items }) => {
    const called = new Set(items.flatMap((item) => item.tool_calls as { id: unknown }[] ?? []).map(({ id }) => id));
    return items.some(({ tool_call_id: id }) => id && !called.has(id));
  }],
];

const BY_API: Partial<Record<ApiName, Rule[]>> = {
  "anthropic-messages": ANTHROPIC,
  "openai-responses": RESPONSES,
  "azure-openai-responses": RESPONSES,
  "openai-codex-responses": RESPONSES,
};

export function findRefusal(api: ApiName, request: Request, more: Rule[] = []): string | undefined {
  const broken = [...EVERYWHERE, ...BY_API[api] ?? [], ...more].find(([, isBroken]) => isBroken(request));
  if (broken) return broken[0];
  return /cache_control|cachePoint/.test(request.raw) ? findBreakpointError(request.body) : undefined;
}

export type { Rule as Refusal };
