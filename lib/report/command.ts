import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { COMMAND } from "../host/copies.ts";
import type { Host } from "../host/host.ts";
import type { Switch } from "../host/settings.ts";
import { show } from "../host/notices.ts";
import { describeError, printable } from "../text.ts";
import { type Analysis, analyzeSession } from "../analysis/analyze.ts";
import { renderAnalysis, renderParts } from "../analysis/view.ts";

/** Enter picks the first completion, so that must not be the one that costs a re-read. */
const SUBCOMMANDS = {
  json: "Show the report's data as JSON",
  refresh: "Start a new head, without notes",
};

/** For each part that is on: what it is doing, or why it stands down. */
export type Statuses = [Switch, (ctx: ExtensionContext) => string | Promise<string>][];

export interface Parts {
  statuses: Statuses;
  refresh(): void;
}

export function registerCommand(pi: ExtensionAPI, host: Host, parts: Parts): void {
  pi.registerCommand(COMMAND, {
    description: "Show what broke the prompt cache, and what it cost",
    getArgumentCompletions: (prefix) =>
      Object.entries(SUBCOMMANDS)
        .filter(([name]) => name.startsWith(prefix.trim()))
        .map(([name, description]) => ({ value: name, label: name, description })),
    async handler(args, ctx) {
      try {
        await run(args.trim(), host, parts, ctx);
      } catch (error) {
        show(ctx, `system-pin: Cannot run the command: ${printable(describeError(error))}.`, "error");
      }
    },
  });
}

async function run(subcommand: string, host: Host, parts: Parts, ctx: ExtensionContext): Promise<void> {
  const statuses: Record<string, string> = {};
  for (const [part, status] of parts.statuses) statuses[part] = host.isOn(part, ctx) ? await status(ctx) : "off";
  const analyze = (): Analysis | undefined =>
    host.isOn("report", ctx)
      ? analyzeSession(ctx.sessionManager.getEntries(), { findModel: (...id) => ctx.modelRegistry.find(...id) })
      : undefined;

  if (subcommand === "") {
    const analysis = analyze();
    const lines = [`system-pin on pi ${VERSION}`, ...renderParts(statuses)];
    const text = [...lines, ...analysis ? ["", ...renderAnalysis(analysis)] : []].join("\n");
    show(ctx, text, "info");
  } else if (subcommand === "json") {
    // JSON escapes only some of the control characters.
    show(ctx, printable(JSON.stringify({ pi: VERSION, parts: statuses, ...analyze() })), "info");
  } else if (subcommand === "refresh") {
    const keeps = host.isOn("keep", ctx);
    if (keeps) parts.refresh();
    const outcome = keeps ? "The next request starts a new head." : "keep is off, so no head is held.";
    show(ctx, `system-pin: ${outcome}`, "info");
  } else {
    const valid = Object.keys(SUBCOMMANDS).map((name) => `/system-pin ${name}`).join(", ");
    show(ctx, `system-pin: Unknown subcommand "${printable(subcommand)}". Use /system-pin, ${valid}.`, "warning");
  }
}
