// An extension that keeps every tool from running, and gives the model the recorded result instead.

import { readFileSync } from "node:fs";
import process from "node:process";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function dummyTools(pi: ExtensionAPI): void {
  pi.on("tool_call", () => ({ block: true }));

  const results: Record<string, string> = JSON.parse(readFileSync(process.env.RECORDED_RESULTS!, "utf8"));
  pi.on("message_end", ({ message }) => {
    if (message.role !== "toolResult") return;
    const text = results[message.toolCallId] ?? "No result provided";
    return { message: { ...message, content: [{ type: "text", text }], isError: false } };
  });
}
