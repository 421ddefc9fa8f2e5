// This adapter reads Bedrock's Converse API. A block has one key, which says what it is. Tool results sit in a user
// message.

import { asRecord, type Fields, getAt, isRecord, listRecords } from "../json.ts";
import { FOLDING, type Role, type Wire } from "./adapter.ts";

function listBlocks(item: Fields, kind: string): Fields[] {
  return listRecords(item.content).map((block) => block[kind]).filter(isRecord);
}

function roleOf(item: Fields): Role {
  if (item.role === "assistant") return "assistant";
  return listBlocks(item, "toolResult").length > 0 ? "tool" : "user";
}

export const bedrock: Wire = {
  itemsAt: "messages",
  systemAt: "system",
  outputLimitAt: ["inferenceConfig.maxTokens"],
  thinkingBudgetAt: "additionalModelRequestFields.thinking.budget_tokens",
  settingsAt: { thinking: ["additionalModelRequestFields"], toolChoice: ["toolConfig.toolChoice"] },
  textKeys: ["content", "text", "toolResult"],
  roleOf,
  listCalls: (item) => listBlocks(item, "toolUse").map(({ toolUseId, name }) => ({ id: toolUseId, name })),
  listResults: (item) =>
    listBlocks(item, "toolResult").map((block) => ({ id: block.toolUseId, name: undefined, block })),
  listTools: (payload) => listRecords(getAt(payload, "toolConfig.tools")).map((tool) => asRecord(tool.toolSpec)),
  abilities: () => FOLDING,
};
