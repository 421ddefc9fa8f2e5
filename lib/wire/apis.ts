import type { Api, Model } from "@earendil-works/pi-ai";
import { asRecord } from "../json.ts";
import type { Abilities, Wire } from "./adapter.ts";
import { anthropic } from "./anthropic.ts";
import { bedrock } from "./bedrock.ts";
import { completions, mistral } from "./chat.ts";
import { generateContent, interactions } from "./google.ts";
import { piMessages } from "./pi_messages.ts";
import { responses } from "./responses.ts";

const WIRES: ReadonlyMap<string | undefined, Wire> = new Map([
  ["openai-completions", completions],
  ["mistral-conversations", mistral],
  ["openai-responses", responses],
  ["azure-openai-responses", responses],
  ["openai-codex-responses", responses],
  ["anthropic-messages", anthropic],
  ["bedrock-converse-stream", bedrock],
  ["google-generative-ai", generateContent],
  ["google-vertex", generateContent],
  ["google-interactions", interactions],
  ["pi-messages", piMessages],
]);

/** Returns undefined for an API that an extension has brought. */
export function wireOf(api: string | undefined): Wire | undefined {
  return WIRES.get(api);
}

export function abilitiesOf(model: Partial<Pick<Model<Api>, "api" | "compat">> | undefined): Abilities {
  const compat = asRecord(model?.compat);
  const declared: Abilities = { patches: compat.supportsMidConvoSystemMessages === true, tools: "none" };
  return wireOf(model?.api)?.abilities(compat) ?? declared;
}

/** Whether pi-ai leaves out Anthropic's cache breakpoints, and would send them with `compat.cacheControlFormat`. */
export function lacksCacheFormat(api: string, model: Pick<Model<Api>, "compat"> | undefined): boolean {
  return wireOf(api) === completions && !asRecord(model?.compat).cacheControlFormat;
}

/** Whether the user has told pi-ai which arguments the model's chat template takes. */
export function setsTemplateArguments(model: Pick<Model<Api>, "compat"> | undefined): boolean {
  const { thinkingFormat, chatTemplateKwargs } = asRecord(model?.compat);
  return thinkingFormat === "qwen-chat-template" || chatTemplateKwargs !== undefined;
}

/** Whether the model's thinking has a budget that follows from the output limit, so that pi cannot repeat a request. */
export function thinksByBudget({ api, compat }: Pick<Model<Api>, "api" | "compat">): boolean {
  return api === "anthropic-messages" && asRecord(compat).forceAdaptiveThinking !== true;
}
