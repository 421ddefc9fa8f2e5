import process from "node:process";
import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import type { Parts } from "../pi/status.ts";
import { show } from "../pi/notices.ts";
import { isKeptAlive, record, RESET_ENTRY } from "../session/entries.ts";
import { describeError, printable } from "../text.ts";
import { describeCache, foresee, judgeCache } from "./forecast.ts";
import { analyzeLive, describeSetup } from "./live.ts";
import { describePart, renderAnalysis, renderParts, row, type Screen } from "./screen.ts";

/** Enter picks the first completion, so that must not be one that costs anything. */
const SUBCOMMANDS = {
  "all": "List every cache miss",
  "json": "Show the data as JSON",
  "keepalive": "Refresh the cache while you are away",
  "keepalive off": "Stop those refreshes",
  "refresh": "Send the current system prompt, not notes",
};

/** What pi's editor and footer take of the terminal, and the margins of its chat. */
const CHROME = { columns: 2, rows: 7 };

const NOT_FAINT = "\x1b[22m";

interface Needs {
  readParts(ctx: ExtensionContext): Parts;
  keepAlive(on: boolean, ctx: ExtensionContext): string;
}

export function registerCommand(pi: ExtensionAPI, { readParts, keepAlive }: Needs): void {
  pi.registerCommand("system-pin", {
    description: "Show the state of the prompt cache, and why it was missed",
    // While a completion is on offer, Enter accepts it and runs nothing. So a whole subcommand gets none.
    getArgumentCompletions: (prefix) =>
      Object.entries(SUBCOMMANDS)
        .filter(([name]) => name.startsWith(prefix.trim()) && !Object.hasOwn(SUBCOMMANDS, prefix.trim()))
        .map(([name, description]) => ({ value: name, label: name, description })),
    handler(args, ctx) {
      try {
        run(args.trim().replace(/\s+/g, " "), ctx);
      } catch (error) {
        show(ctx, `system-pin: Cannot run the command: ${printable(describeError(error))}.`, "error");
      }
      return Promise.resolve();
    },
  });

  function run(subcommand: string, ctx: ExtensionContext): void {
    const parts = readParts(ctx);
    if (subcommand === "refresh") return show(ctx, `system-pin: ${refresh(ctx)}`, "info");
    if (subcommand === "keepalive" || subcommand === "keepalive off") {
      const outcome = parts.warm.state !== "off" ? keepAlive(subcommand === "keepalive", ctx) : "warm is off.";
      return show(ctx, `system-pin: ${outcome}`, "info");
    }
    if (subcommand !== "" && !Object.hasOwn(SUBCOMMANDS, subcommand)) {
      const valid = Object.keys(SUBCOMMANDS).join(", ");
      return show(ctx, `system-pin: Unknown subcommand "${printable(subcommand)}". There are: ${valid}.`, "warning");
    }

    const analysis = parts.report.state !== "off" ? analyzeLive(ctx) : undefined;
    if (subcommand === "json") {
      const words = Object.fromEntries(Object.entries(parts).map(([name, status]) => [name, describePart(status)]));
      // JSON escapes only some of the control characters.
      return show(ctx, printable(JSON.stringify({ pi: VERSION, parts: words, ...analysis })), "info");
    }

    const screen = { ...measureScreen(ctx), ...subcommand === "all" && { height: Infinity } };
    const lines = [row("Now", describeNow(ctx))];
    const remarks = renderParts(parts, screen);
    const height = screen.height - lines.length - remarks.length;
    if (analysis) lines.push(...renderAnalysis(analysis, describeSetup(pi, parts, ctx), { ...screen, height }));
    lines.push(...remarks);
    // The TUI dims a notice. Some themes do that with a colour, and some with faint type.
    const coloured = ctx.mode === "tui" ? lines.map((line) => NOT_FAINT + ctx.ui.theme.fg("text", line)) : lines;
    show(ctx, coloured.join("\n"), "info");
  }

  function refresh(ctx: ExtensionContext): string {
    if (readParts(ctx).keep.state === "off") {
      return "keep is off, so every prompt has the current system prompt and tools.";
    }
    record(pi, RESET_ENTRY, { reason: "refresh" });
    return `The next prompt will have the current system prompt and tools.\n${describeNow(ctx)}`;
  }

  function describeNow(ctx: ExtensionContext): string {
    const forecast = foresee(ctx);
    const state = forecast
      ? describeCache(pi, ctx, forecast, judgeCache(forecast, Date.now()))
      : "nothing known to be cached";
    return readParts(ctx).warm.state !== "off" && isKeptAlive(ctx) ? `${state} · keep-alive on` : state;
  }
}

function measureScreen({ mode }: ExtensionContext): Screen {
  if (mode !== "tui") return { width: 80 - CHROME.columns, height: 24 };
  return { width: process.stdout.columns - CHROME.columns, height: process.stdout.rows - CHROME.rows };
}
