// This adapter reads pi's own messages, patches included. A gateway converts them and sets its own cache breakpoints.

import { getSystemMessageText, type SystemMessage } from "@earendil-works/pi-ai";
import { type Fields, listRecords } from "../json.ts";
import type { Role, Wire } from "./adapter.ts";

function roleOf({ role }: Fields): Role {
  if (role === "toolResult") return "tool";
  return role === "system" || role === "user" ? role : "assistant";
}

/** Leaves out timestamps, usage and details, and renders a system message's sections. */
function view(item: Fields): Fields {
  const { role, content, toolCallId, toolName, toolsAdded, toolsRemoved } = item;
  if (role !== "system") return { role, content, toolCallId, toolName };
  return { role, content: getSystemMessageText(item as unknown as SystemMessage), toolsAdded, toolsRemoved };
}

function flatten(item: Fields): Fields {
  return { ...item, content: view(item).content, sections: undefined };
}

export const piMessages: Wire = {
  itemsAt: "context.messages",
  outputLimitAt: ["options.maxTokens"],
  settingsAt: { thinking: ["options.reasoning"], toolChoice: ["options.toolChoice"], cacheKey: ["options.sessionId"] },
  textKeys: ["content", "text"],
  keysCache: true,
  roleOf,
  view,
  flatten,
  listCalls: (item) =>
    listRecords(item.content).filter(({ type }) => type === "toolCall").map(({ id, name }) => ({ id, name })),
  listResults: (item) => item.role === "toolResult" ? [{ id: item.toolCallId, name: item.toolName, block: item }] : [],
  listTools: (_payload, leading) => listRecords(leading[0]?.toolsAdded),
  // pi-ai folds nothing on this API, whatever the model's flags say.
  abilities: () => ({ patches: true, tools: "changes" }),
};
