// An extension that sets the stage. It takes this machine's paths out of the prompt, so that every pi sends the same
// one. It has the late tools, switched off, and keeps any tool from running: a call ends the run.

import { basename } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { TOOL_CASES } from "./tool_cases.ts";

export default function props(pi: ExtensionAPI): void {
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.cwd = "/project";
    options.contextFiles = options.contextFiles.map((file) => ({ ...file, path: `/project/${basename(file.path)}` }));
    // pi ignores an empty override.
    options.sections.docs = " ";
  });

  pi.on("tool_call", () => ({ block: true }));
  pi.on("turn_end", ({ toolResults }, ctx) => {
    if (toolResults.length > 0) ctx.abort();
  });

  for (const { name, description, expected } of TOOL_CASES) {
    const properties = Object.entries(expected).map(([key, value]) => [key, { type: typeof value }]);
    const parameters = { type: "object", properties: Object.fromEntries(properties), required: Object.keys(expected) };
    const execute = (): Promise<never> => Promise.reject(new Error("No tool runs here."));
    pi.registerTool({ name, label: name, description, parameters, execute, defaultActive: false });
  }
}
