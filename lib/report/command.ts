import process from "node:process";
import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { COMMAND } from "../host/copies.ts";
import type { Host } from "../host/host.ts";
import { show } from "../host/notices.ts";
import { describeError, printable } from "../text.ts";
import { analyzeLive, describeParts, describeSetup, type Statuses } from "./live.ts";
import { renderAnalysis, renderParts, type Screen } from "./screen.ts";

/** Enter picks the first completion, so that must not be the one that costs a re-read. */
const SUBCOMMANDS = {
  all: "List every finding",
  json: "Show the report's data as JSON",
  refresh: "Start a new head, without notes",
};

/** What pi's editor and footer take of the terminal, and the margins of its chat. */
const CHROME = { columns: 2, rows: 6 };

const NOT_FAINT = "\x1b[22m";

export function registerCommand(pi: ExtensionAPI, host: Host, statuses: Statuses, refresh: () => void): void {
  pi.registerCommand(COMMAND, {
    description: "Show what was read twice, and why",
    getArgumentCompletions: (prefix) =>
      Object.entries(SUBCOMMANDS)
        .filter(([name]) => name.startsWith(prefix.trim()))
        .map(([name, description]) => ({ value: name, label: name, description })),
    async handler(args, ctx) {
      try {
        await run(args.trim(), ctx);
      } catch (error) {
        show(ctx, `system-pin: Cannot run the command: ${printable(describeError(error))}.`, "error");
      }
    },
  });

  async function run(subcommand: string, ctx: ExtensionContext): Promise<void> {
    if (subcommand === "refresh") {
      const keeps = host.isOn("keep", ctx);
      if (keeps) refresh();
      const outcome = keeps ? "The next request starts a new head." : "keep is off, so no head is held.";
      return show(ctx, `system-pin: ${outcome}`, "info");
    }
    if (subcommand !== "" && !Object.hasOwn(SUBCOMMANDS, subcommand)) {
      const valid = Object.keys(SUBCOMMANDS).map((name) => `/system-pin ${name}`).join(", ");
      return show(
        ctx,
        `system-pin: Unknown subcommand "${printable(subcommand)}". Use /system-pin, ${valid}.`,
        "warning",
      );
    }

    const parts = await describeParts(host, statuses, ctx);
    const analysis = host.isOn("report", ctx) ? analyzeLive(ctx) : undefined;
    // JSON escapes only some of the control characters.
    if (subcommand === "json") return show(ctx, printable(JSON.stringify({ pi: VERSION, parts, ...analysis })), "info");

    const screen = measureScreen(ctx);
    const lines = renderParts(`system-pin on pi ${VERSION}`, parts, screen).map(printable);
    const height = subcommand === "all" ? Infinity : screen.height - lines.length;
    if (analysis) lines.push(...renderAnalysis(analysis, describeSetup(pi, host, parts, ctx), { ...screen, height }));
    // The TUI dims a notice. Some themes do that with a colour, and some with faint type.
    const coloured = ctx.mode === "tui" ? lines.map((line) => NOT_FAINT + ctx.ui.theme.fg("text", line)) : lines;
    show(ctx, coloured.join("\n"), "info");
  }
}

function measureScreen({ mode }: ExtensionContext): Screen {
  if (mode !== "tui") return { width: 80 - CHROME.columns, height: 24 };
  return { width: process.stdout.columns - CHROME.columns, height: process.stdout.rows - CHROME.rows };
}
