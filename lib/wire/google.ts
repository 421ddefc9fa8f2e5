// These adapters read Google's generateContent, also on Vertex, and Interactions, whose steps have a type and no role.

import { type Fields, getAt, isRecord, listRecords } from "../json.ts";
import { FOLDING, type Role, type Wire } from "./adapter.ts";

function listParts(item: Fields, kind: string): Fields[] {
  return listRecords(item.parts).map((part) => part[kind]).filter(isRecord);
}

export const generateContent: Wire = {
  itemsAt: "contents",
  systemAt: "config.systemInstruction",
  outputLimitAt: ["config.maxOutputTokens"],
  signalAt: "config.abortSignal",
  settingsAt: { thinking: ["config.thinkingConfig"], toolChoice: ["config.toolConfig"] },
  textKeys: ["parts", "text", "functionResponse", "response", "output", "error"],
  roleOf(item): Role {
    if (item.role === "model") return "assistant";
    return listParts(item, "functionResponse").length > 0 ? "tool" : "user";
  },
  listCalls: (item) => listParts(item, "functionCall").map(({ id, name }) => ({ id, name })),
  listResults: (item) =>
    listParts(item, "functionResponse").map((block) => ({ id: block.id, name: block.name, block })),
  listTools: (payload) =>
    listRecords(getAt(payload, "config.tools")).flatMap((group) => listRecords(group.functionDeclarations)),
  abilities: () => FOLDING,
};

export const interactions: Wire = {
  itemsAt: "input",
  systemAt: "system_instruction",
  outputLimitAt: ["generation_config.max_output_tokens"],
  settingsAt: { thinking: ["generation_config.thinking_level"], toolChoice: ["generation_config.tool_choice"] },
  textKeys: ["content", "text", "result"],
  roleOf({ type }): Role {
    if (type === "user_input") return "user";
    return type === "function_result" ? "tool" : "assistant";
  },
  listCalls: (step) => step.type === "function_call" ? [{ id: step.id, name: step.name }] : [],
  listResults: (step) => step.type === "function_result" ? [{ id: step.call_id, name: step.name, block: step }] : [],
  listTools: (payload) => listRecords(payload.tools),
  abilities: () => FOLDING,
};
