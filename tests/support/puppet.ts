// An extension that plays "some other extension". It reads its orders from a file, so they outlast a restart.

import { readFileSync } from "node:fs";
import process from "node:process";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import idleWatch from "./idle_watch.ts";

export interface Orders {
  /** Prompt sections to set at the start of each run. */
  sections?: Record<string, string>;
  /** A prompt to force, in which `$PROMPT` stands for the one that pi built. */
  force?: string;
  /** Replace every message object, which makes pi fold the request. */
  copy?: boolean;
  /** Leave out the messages that contain this text. */
  drop?: string;
  /** Hold the end of each run until the package's work in the pause is done. Print mode would otherwise quit first. */
  linger?: boolean;
}

interface ToolOrders {
  on?: string[];
  off?: string[];
  /** Waits until pi knows a tool with this text in its name or description. */
  awaitTool?: string;
}

export default function puppet(pi: ExtensionAPI): void {
  const orders = (): Orders => JSON.parse(readFileSync(process.env.PUPPET_ORDERS!, "utf8"));

  idleWatch(pi);

  pi.on("before_agent_start", (event) => {
    const { sections, force } = orders();
    Object.assign(event.systemPromptOptions.sections, sections);
    if (force !== undefined) return { systemPrompt: force.replace("$PROMPT", () => event.systemPrompt) };
  });

  pi.on("context", ({ messages }) => {
    const { copy, drop } = orders();
    const kept = drop ? messages.filter((message) => !JSON.stringify(message).includes(drop)) : messages;
    return { messages: copy ? kept.map((message) => ({ ...message })) : kept };
  });

  let idleWork: unknown = "none";
  pi.events.on("system-pin:idle-work", (state) => void (idleWork = state));
  pi.on("agent_settled", async () => {
    while (orders().linger && idleWork !== "none") await new Promise((resolve) => setTimeout(resolve, 10));
  });

  async function changeTools({ on, off, awaitTool }: ToolOrders): Promise<void> {
    if (on || off) pi.setActiveTools([...pi.getActiveTools().filter((name) => !off?.includes(name)), ...on ?? []]);
    while (awaitTool && !pi.getAllTools().some((tool) => `${tool.name} ${tool.description}`.includes(awaitTool))) {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }

  pi.registerTool({
    name: "work",
    label: "work",
    description: "Does some work",
    parameters: { type: "object", properties: {} },
    async execute(_id, args) {
      const { output = "done", ...rest } = args as ToolOrders & { output?: string };
      await changeTools(rest);
      return { content: [{ type: "text", text: output }], details: {} };
    },
  });

  pi.registerCommand("puppet", {
    async handler(args, ctx) {
      const { wake, reload, tree, options, ...rest } = JSON.parse(args);
      if (wake) pi.sendMessage({ customType: "wake", content: wake, display: true }, { triggerTurn: true });
      await changeTools(rest);
      if (tree) await ctx.navigateTree(tree, options);
      if (reload) await ctx.reload();
    },
  });
}
