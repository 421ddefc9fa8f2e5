// This adapter reads Anthropic's Messages API. Tool results are blocks of a user message.

import { type Fields, listRecords } from "../json.ts";
import { FOLDING, type Role, type Wire } from "./adapter.ts";

function listBlocks(item: Fields, type: string): Fields[] {
  return listRecords(item.content).filter((block) => block.type === type);
}

function roleOf(item: Fields): Role {
  if (item.role === "system") return item.output_config ? "effort" : "system";
  if (item.role === "assistant") return "assistant";
  return listBlocks(item, "tool_result").length > 0 ? "tool" : "user";
}

export const anthropic: Wire = {
  itemsAt: "messages",
  systemAt: "system",
  outputLimitAt: ["max_tokens"],
  thinkingBudgetAt: "thinking.budget_tokens",
  settingsAt: { thinking: ["thinking", "output_config"], toolChoice: ["tool_choice"] },
  textKeys: ["content", "text"],
  roleOf,
  listCalls: (item) => listBlocks(item, "tool_use").map(({ id, name }) => ({ id, name })),
  listResults: (item) =>
    listBlocks(item, "tool_result").map((block) => ({ id: block.tool_use_id, name: undefined, block })),
  listTools: (payload) => listRecords(payload.tools),
  abilities(compat) {
    if (!compat.supportsMidConvoSystemMessages) return FOLDING;
    return { patches: true, tools: compat.supportsMidConvoToolChanges ? "changes" : "none" };
  },
};
