// What real providers refuse, by their documentation. The scripted server answers these with status 400.

import type { ApiName } from "./apis.ts";
import { listBlocks } from "./markers.ts";
import type { Request } from "./request.ts";

type Rule = [error: string, isBroken: (request: Request) => boolean];

function hasRoles({ roles }: Request, ...sequence: string[]): boolean {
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

/** Older Mistral servers, and the templates of some of its open models. */
export const USER_AFTER_TOOL: Rule = [
  "Unexpected role 'user' after role 'tool'",
  ({ roles }) => /tool (system |developer )*user/.test(roles.join(" ")),
];

const listMarked = ({ body, raw }: Request) =>
  /cache_control|cachePoint/.test(raw) ? listBlocks(body).filter(({ isMarked }) => isMarked) : [];

const EVERYWHERE: Rule[] = [
  ["A maximum of 4 blocks with cache_control may be provided", (request) => listMarked(request).length > 4],
  ["cache_control cannot be set for thinking or empty text blocks", (request) => {
    return listMarked(request).some(({ block }) => block.type === "thinking" || block.text === "");
  }],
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
  return [...EVERYWHERE, ...BY_API[api] ?? [], ...more].find(([, isBroken]) => isBroken(request))?.[0];
}

export type { Rule as Refusal };
