// This file is the command `/system-pin`. Nothing that it shows reaches the model.

import process from "node:process";
import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import type { Analysis } from "../analysis/types.ts";
import { show } from "../pi/notices.ts";
import type { Statuses } from "../pi/status.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import { record } from "../session/entries.ts";
import { describeError, printable, wrap } from "../text.ts";
import type { Forecaster } from "./forecast.ts";
import { describeNextPrompt } from "./forecast_text.ts";
import type { Report } from "./index.ts";
import { analyzeLive, describeSetup } from "./live.ts";
import { describePart, renderAnalysis, renderParts, row, type Screen } from "./text/screen.ts";
import type { WindowWarnings } from "./window.ts";

/** Enter picks the first completion, so that must not be one that costs anything. */
const SUBCOMMANDS = {
  "all": "List every cache miss",
  "diff": "Show what last broke the cache, before and after",
  "help": "List these commands",
  "json": "Show the data as JSON",
  "keepalive": "Renew the cache in pauses until pi quits, /new too",
  "keepalive off": "Stop renewing it",
  "refresh": "Send the whole system prompt in one piece again",
};
const DESCRIPTION = "Show the state of the prompt cache, and its misses";

const SETTINGS_HELP = [
  "A renewal costs a cached read. These settings spend money too. They go under",
  '"systemPin" in your global settings.json, and do not work in a project\'s:',
  '  "keepalive": true        Renew the cache in pauses, in every session',
  '  "compactWhenIdle": true  Compact just before a hosted cache expires',
];

/** pi's editor and footer take these rows of the terminal, and the margins of its chat take these columns. */
const CHROME = { columns: 2, rows: 7 };
const NOT_FAINT = "\x1b[22m";

interface Needs {
  cacheForecast: CacheForecast;
  forecaster: Forecaster;
  report: Report;
  windowWarnings: WindowWarnings;
  readStatuses(ctx: ExtensionContext): Statuses;
  isKeptAlive(ctx: ExtensionContext): boolean;
  keepAlive(on: boolean, ctx: ExtensionContext): string;
}

export function registerCommand(pi: ExtensionAPI, needs: Needs): void {
  const { cacheForecast, forecaster, report, windowWarnings, readStatuses, isKeptAlive, keepAlive } = needs;
  const actions: Record<keyof typeof SUBCOMMANDS | "", (ctx: ExtensionContext) => string[]> = {
    "": (ctx) => renderScreen(ctx, measureScreen(ctx)),
    "all": (ctx) => renderScreen(ctx, { ...measureScreen(ctx), height: Infinity }),
    "diff": () => report.lastBreak ?? ["No request has broken the cache since pi started or reloaded."],
    "help": renderHelp,
    "json": renderJson,
    "keepalive": (ctx) => [`system-pin: ${keepAlive(true, ctx)}`],
    "keepalive off": (ctx) => [`system-pin: ${keepAlive(false, ctx)}`],
    "refresh": refresh,
  };

  pi.registerCommand("system-pin", {
    description: DESCRIPTION,
    getArgumentCompletions: listCompletions,
    handler: (args, ctx) => run(args.trim().replace(/\s+/g, " "), ctx),
  });

  async function run(name: string, ctx: ExtensionContext): Promise<void> {
    if (!Object.hasOwn(actions, name)) {
      const valid = Object.keys(SUBCOMMANDS).join(", ");
      return show(ctx, `system-pin: Unknown subcommand "${printable(name)}". There are: ${valid}.`, "warning");
    }
    try {
      if (name === "" || name === "all") await cacheForecast.askServer(ctx);
      const lines = actions[name as keyof typeof actions](ctx);
      // The TUI dims a notice. Some themes do that with a colour, and some with faint type.
      const coloured = ctx.mode === "tui" ? lines.map((line) => NOT_FAINT + ctx.ui.theme.fg("text", line)) : lines;
      show(ctx, coloured.join("\n"), "info");
    } catch (error) {
      show(ctx, `system-pin: Cannot run the command: ${printable(describeError(error))}.`, "error");
    }
  }

  function renderScreen(ctx: ExtensionContext, screen: Screen): string[] {
    const parts = readStatuses(ctx);
    const warnings = windowWarnings.list(ctx).flatMap((text) => wrap(printable(text), screen.width));
    const remarks = [...warnings, ...renderParts(parts, screen)];
    const room = { ...screen, height: screen.height - 1 - remarks.length };
    const analysis = analyzeIfOn(parts, ctx);
    const findings = analysis ? renderAnalysis(analysis, describeSetup(pi, parts, ctx), room) : [];
    return [row("Now", describeNow(ctx)), ...findings, ...remarks];
  }

  function renderJson(ctx: ExtensionContext): string[] {
    const parts = readStatuses(ctx);
    const words = Object.fromEntries(Object.entries(parts).map(([name, status]) => [name, describePart(status)]));
    const analysis = analyzeIfOn(parts, ctx);
    // JSON escapes only some of the control characters.
    return [printable(JSON.stringify({ pi: VERSION, parts: words, ...analysis }))];
  }

  function refresh(ctx: ExtensionContext): string[] {
    if (readStatuses(ctx).keep.state === "off") {
      return ['system-pin: There is nothing to refresh. With "keep": false, the system prompt is always sent whole.'];
    }
    record(pi, "system-pin.reset", { reason: "refresh" });
    return ["system-pin: The next request will have the whole system prompt in one piece.", describeNow(ctx)];
  }

  function describeNow(ctx: ExtensionContext): string {
    const state = describeNextPrompt(pi, forecaster.foresee(ctx), ctx);
    return isKeptAlive(ctx) ? `${state} · keep-alive on` : state;
  }
}

function renderHelp(): string[] {
  const commands = [["", DESCRIPTION], ...Object.entries(SUBCOMMANDS)];
  const lines = commands.map(([name, text]) => `/system-pin ${name.padEnd(15)}${text}`);
  return [...lines, "", ...SETTINGS_HELP];
}

function listCompletions(typed: string): AutocompleteItem[] {
  const prefix = typed.trim();
  // While a completion is on offer, Enter accepts it and runs nothing. So a whole subcommand gets none.
  if (Object.hasOwn(SUBCOMMANDS, prefix)) return [];
  const matching = Object.entries(SUBCOMMANDS).filter(([name]) => name.startsWith(prefix));
  return matching.map(([name, description]) => ({ value: name, label: name, description }));
}

function analyzeIfOn({ report }: Statuses, ctx: ExtensionContext): Analysis | undefined {
  return report.state === "off" ? undefined : analyzeLive(ctx, ctx.sessionManager.getEntries());
}

function measureScreen({ mode }: ExtensionContext): Screen {
  if (mode !== "tui") return { width: 80 - CHROME.columns, height: 24 };
  return { width: process.stdout.columns - CHROME.columns, height: process.stdout.rows - CHROME.rows };
}
