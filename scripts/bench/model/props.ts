// An extension that sets the stage. It takes this machine's paths out of the prompt, so that every pi sends the same
// one. It answers the turns before the task in the model's place, the first with a tool call, and lets no tool run.

import { basename } from "node:path";
import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { wireOf } from "../../../lib/wire/apis.ts";
import { limitOutput } from "../../../lib/wire/extend.ts";

export const FIRST_PROMPT = "Which version is in the file VERSION?";
export const LATER_PROMPT = "Are you still there?";

const say = (text: string): AssistantMessage["content"] => [{ type: "text", text }];
const SCRIPTS: Record<string, AssistantMessage["content"][]> = {
  [FIRST_PROMPT]: [
    [{ type: "toolCall", id: "call00001", name: "read", arguments: { path: "VERSION" } }],
    say("The version is 1.4."),
  ],
  [LATER_PROMPT]: [say("Yes.")],
};

export default function props(pi: ExtensionAPI): void {
  let script: AssistantMessage["content"][] = [];

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.cwd = "/project";
    options.contextFiles = options.contextFiles.map((file) => ({ ...file, path: `/project/${basename(file.path)}` }));
    // pi ignores an empty override.
    options.sections.docs = " ";
  });

  pi.on("before_provider_request", ({ payload }, ctx) => {
    const wire = wireOf(ctx.model?.api);
    return wire && script.length > 0 ? limitOutput(wire, payload, 1) : payload;
  });

  pi.on("message_end", ({ message }) => {
    if (message.role === "user") script = [...SCRIPTS[contentText(message.content)] ?? []];
    if (script.length === 0) return;
    if (message.role === "toolResult") {
      return { message: { ...message, content: [{ type: "text", text: "1.4" }], isError: false } };
    }
    if (message.role !== "assistant" || message.stopReason === "error") return;
    const content = script.shift()!;
    return { message: { ...message, content, stopReason: script.length > 0 ? "toolUse" : "stop" } };
  });

  pi.on("tool_call", () => ({ block: true }));
  pi.on("turn_end", ({ toolResults }, ctx) => {
    if (toolResults.length > 0 && script.length === 0) ctx.abort();
  });
}
