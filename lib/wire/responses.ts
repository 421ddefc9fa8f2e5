// This adapter reads OpenAI's Responses API, also on Azure and Codex. Calls, results and reasoning are items of their
// own, with no role.

import { resolveTranscriptTools, type SystemMessage } from "@earendil-works/pi-ai";
import { type Fields, listRecords } from "../json.ts";
import { FOLDING, type Role, type Wire } from "./adapter.ts";

const CALLS: unknown[] = ["function_call", "custom_tool_call"];
const RESULTS: unknown[] = ["function_call_output", "custom_tool_call_output"];
/** pi-ai declares a tool in place by making up a search for it. */
const DECLARATIONS: unknown[] = ["tool_search_call", "tool_search_output"];

function roleOf({ type, role }: Fields): Role {
  if (type === "configuration_update") return "effort";
  if (RESULTS.includes(type)) return "tool";
  if (role === "system" || role === "developer" || DECLARATIONS.includes(type)) return "system";
  return role === "user" ? "user" : "assistant";
}

/** Under the same flag, older versions of pi-ai take only additions in place. Newer ones declare every tool there. */
function declaresAllInPlace(): boolean {
  const tool = { name: "", description: "", parameters: {} };
  const head: SystemMessage = { role: "system", content: "", toolsAdded: [tool], timestamp: 0 };
  return resolveTranscriptTools([head], "changes").requestTools.length === 0;
}

export const responses: Wire = {
  itemsAt: "input",
  systemAt: "instructions",
  outputLimitAt: ["max_output_tokens"],
  minOutputLimit: 16,
  settingsAt: { thinking: ["reasoning"], toolChoice: ["tool_choice"], cacheKey: ["prompt_cache_key"] },
  textKeys: ["content", "text", "output"],
  keysCache: true,
  roleOf,
  listCalls: (item) => CALLS.includes(item.type) ? [{ id: item.call_id, name: item.name }] : [],
  listResults: (item) => RESULTS.includes(item.type) ? [{ id: item.call_id, name: undefined, block: item }] : [],
  listTools: (payload, leading) => [payload, ...leading].flatMap((holder) => listRecords(holder.tools)),
  abilities(compat) {
    if (!compat.supportsMidConvoSystemMessages) return FOLDING;
    if (compat.supportsAdditionalTools && declaresAllInPlace()) return { patches: true, tools: "changes" };
    return { patches: true, tools: compat.supportsAdditionalTools || compat.supportsToolSearch ? "additions" : "none" };
  },
};
