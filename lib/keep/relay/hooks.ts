// The events by which relayed calls reach pi, and what keep needs to know of pi's tools.

import type { Tool } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host, PartApi } from "../../host/host.ts";
import { record, RELAY_ENTRY } from "../../session/entries.ts";
import { isAnswer, modelOf } from "../../session/messages.ts";
import { isRelayCall, relayCalls } from "./calls.ts";
import { RELAY_NAME } from "./envelope.ts";

/** `listCallable` gives the tools that the latest request offers, if `call_tool` in it is ours. */
export function registerRelay(pi: PartApi, listCallable: () => Tool[] | undefined): void {
  let errors = new Map<string, string>();

  // The TUI draws a call under the name that it first sees, and draws one that it has not seen when it starts to run.
  pi.on("message_update", ({ message }, ctx) => {
    if (message.role !== "assistant" || !message.content.some(isRelayCall)) return;
    if (ctx.mode !== "tui" || !listCallable()) return;
    // The event has a copy of the message, so pi's own keeps its blocks.
    message.content = message.content.map((block) => isRelayCall(block) ? { type: "text", text: "" } : block);
  });

  pi.hook("beforeMessageEndHandlers", "relay a tool call", (message) => {
    if (message.role !== "assistant") return;
    errors = new Map();
    const callable = message.content.some(isRelayCall) ? listCallable() : undefined;
    if (!callable || !isAnswer(message)) return;
    const relayed = relayCalls(message, callable);
    record(pi, RELAY_ENTRY, { model: modelOf(message), timestamp: message.timestamp, calls: relayed.calls });
    // pi's own error for a reply that was cut off says more than ours.
    if (message.stopReason !== "length") errors = relayed.errors;
    return relayed.message;
  });

  // pi has no tool of that name, and would say only that. It both shows and saves the result that this event holds.
  pi.on("tool_execution_end", ({ toolName, toolCallId, result }) => {
    const text = toolName === RELAY_NAME ? errors.get(toolCallId) : undefined;
    if (text) result.content = [{ type: "text", text }];
  });
}

export function readLateTools(pi: ExtensionAPI, host: Host, ctx: ExtensionContext): boolean | undefined {
  const isNameTaken = pi.getAllTools().some(({ name }) => name === RELAY_NAME);
  return isNameTaken || !host.hooks.runner ? false : host.settings(ctx).switches.lateTools;
}
