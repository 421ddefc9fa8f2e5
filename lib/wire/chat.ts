// These adapters read OpenAI's Chat Completions, and Mistral's variant of it with camelCase keys.

import { asRecord, type Fields, listRecords } from "../json.ts";
import { type Call, FOLDING, type Role, type Wire } from "./adapter.ts";

function roleOf({ role }: Fields): Role {
  if (role === "system" || role === "developer") return "system";
  return role === "user" || role === "tool" ? role : "assistant";
}

function unwrap(tool: Fields): Fields {
  return asRecord(tool.function ?? tool.custom);
}

function toCall(call: Fields): Call {
  return { id: call.id, name: unwrap(call).name };
}

export const completions: Wire = {
  itemsAt: "messages",
  outputLimitAt: ["max_tokens", "max_completion_tokens"],
  settingsAt: {
    thinking: ["reasoning_effort", "reasoning", "thinking", "enable_thinking"],
    template: ["chat_template_kwargs", "chat_template_args"],
    toolChoice: ["tool_choice"],
    cacheKey: ["prompt_cache_key"],
  },
  textKeys: ["content", "text"],
  roleOf,
  listCalls: (item) => listRecords(item.tool_calls).map(toCall),
  listResults: (item) => item.role === "tool" ? [{ id: item.tool_call_id, name: item.name, block: item }] : [],
  listTools: (payload) => listRecords(payload.tools).map(unwrap),
  abilities(compat) {
    if (!compat.supportsMidConvoSystemMessages) return FOLDING;
    return { patches: true, tools: compat.supportsMidConvoToolAdditions ? "additions" : "none" };
  },
};

export const mistral: Wire = {
  ...completions,
  outputLimitAt: ["maxTokens"],
  settingsAt: { thinking: ["reasoningEffort", "promptMode"], toolChoice: ["toolChoice"], cacheKey: ["promptCacheKey"] },
  keysCache: true,
  listCalls: (item) => listRecords(item.toolCalls).map(toCall),
  listResults: (item) => item.role === "tool" ? [{ id: item.toolCallId, name: item.name, block: item }] : [],
  abilities: (compat) => ({ patches: compat.supportsMidConvoSystemMessages === true, tools: "none" }),
};
