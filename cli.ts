/**
 * `system-pin [--json] [file or folder…]`: what pi's sessions had a provider read twice, why, and how much of that this
 * package would have prevented. It starts no pi and changes no file.
 *
 * @module
 */

import { existsSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import config from "./deno.json" with { type: "json" };
import type { Setup } from "./lib/view/advice.ts";
import { renderSurvey } from "./lib/shell/page.ts";
import { listKnownModels, listSessionFiles, survey } from "./lib/shell/survey.ts";
import { describeError, printable } from "./lib/text.ts";

const HELP = `Usage: system-pin [--json] [file or folder…]

Says what pi's sessions had a provider read twice, why, and how much of that
the system-pin extension would have prevented. Without a path it reads all of
pi's sessions. It changes no file.

  --json         Print the data, with every finding
  -h, --help     Print this text
  -v, --version  Print the version`;

const OPTIONS = {
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
} as const;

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
  const paths = given.length > 0 ? given : [findSessionDir(settings)];
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw new Error(`Cannot read "${missing}": there is no such file or folder.`);

  const files = listSessionFiles(paths);
  const models = listKnownModels();
  const result = survey(files, models, (done) => showProgress(`Reading session ${done + 1} of ${files.length}`));
  showProgress("");
  const setup: Setup = {
    parts: { keep: "unknown", lateTools: "unknown", summary: "unknown", warm: "unknown" },
    findModel: (model) => models.get(model),
    cacheWarming: settings.getCacheWarmingMode(),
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
