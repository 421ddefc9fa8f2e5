/**
 * `system-pin [--json] [file or folder…]`: which tokens of pi's sessions were billed again, why, and what would have
 * saved them. It starts no pi and changes no file.
 *
 * @module
 */

import { existsSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import config from "./deno.json" with { type: "json" };
import { modelKey } from "./lib/session/messages.ts";
import { renderSurvey } from "./lib/shell/page.ts";
import { listSessionFiles, loadModels, survey } from "./lib/shell/survey.ts";
import { describeError, printable } from "./lib/text.ts";
import type { Setup } from "./lib/view/advice.ts";

const HELP = `Usage: system-pin [--json] [file or folder…]

Says which tokens of pi's sessions missed the cache and were billed again, why,
and what would have saved them. Without a path it reads all of pi's sessions.
It changes no file.

  --json         Print the data, with every finding
  -h, --help     Print this text
  -v, --version  Print the version`;

const OPTIONS = {
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
} as const;

// pi loads models.json asynchronously, and `main` returns its status at once.
const runtime = await loadModels();

/**
 * Runs the command, printing to standard output.
 *
 * @example Print the version
 * ```ts
 * import assert from "node:assert/strict";
 * import { main } from "@scope/system-pin/cli";
 *
 * assert.equal(main(["--version"]), 0);
 * ```
 *
 * @param args The command line, after the command's name.
 * @returns The exit status: 2 for a wrong argument or a missing path, 1 if no file could be read, and otherwise 0.
 */
export function main(args: string[]): number {
  try {
    const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
    if (!values.help && !values.version) return report(positionals, values.json === true);
    console.log(values.help ? HELP : config.version);
    return 0;
  } catch (error) {
    console.error(`system-pin: ${printable(describeError(error))}`);
    return 2;
  }
}

function report(given: string[], asJson: boolean): number {
  const settings = SettingsManager.create(process.cwd());
  const missing = given.find((path) => !existsSync(path));
  if (missing !== undefined) throw new Error(`Cannot read "${missing}": there is no such file or folder.`);
  const paths = given.length > 0 ? given : [findSessionDir(settings)];
  const files = listSessionFiles(paths.filter((path) => existsSync(path)));
  if (files.length === 0 && !asJson) {
    console.log(printable(`There are no sessions yet in ${paths.join(", ")}.`));
    return 0;
  }

  const problem = runtime.getError();
  if (problem) console.error(`system-pin: ${printable(problem.replace(/\s+/g, " "))}`);
  const models = new Map(runtime.getModels().map((model) => [modelKey(model), model]));
  const result = survey(files, models, (done) => showProgress(`Reading session ${done + 1} of ${files.length}`));
  showProgress("");
  const setup: Setup = {
    parts: { keep: "unknown", summary: "unknown", warm: "unknown" },
    findModel: (model) => models.get(model),
    cacheWarming: settings.getCacheWarmingMode(),
    keepRecentTokens: settings.getGlobalSettings().compaction?.keepRecentTokens,
  };
  // JSON escapes only some of the control characters.
  console.log(asJson ? printable(JSON.stringify(result)) : renderSurvey(result, setup, process.stdout.columns || 80));
  return result.sessions.length === 0 && result.unreadable.length > 0 ? 1 : 0;
}

/** As pi chooses it. */
function findSessionDir(settings: SettingsManager): string {
  const chosen = process.env.PI_CODING_AGENT_SESSION_DIR || settings.getSessionDir();
  return chosen || join(getAgentDir(), "sessions");
}

function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

if (import.meta.main) process.exitCode = main(process.argv.slice(2));
