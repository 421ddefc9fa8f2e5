/**
 * `system-pin [--json] [file or folder…]`: which tokens of pi's sessions were billed again, why, and what would have
 * saved them. It starts no pi and changes no file.
 *
 * `system-pin check [extension…]`: which extension breaks the cache.
 *
 * @module
 */

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import config from "./deno.json" with { type: "json" };
import { modelKey } from "./lib/session/messages.ts";
import { checkExtensions, renderChecked, toExitStatus } from "./lib/cli/check/index.ts";
import { listInstalled } from "./lib/cli/check/installed.ts";
import { renderSurvey } from "./lib/cli/page.ts";
import { listSessionFiles, loadModels, survey } from "./lib/cli/survey.ts";
import { describeError, plural, printable } from "./lib/text.ts";
import type { Setup } from "./lib/report/text/advice.ts";

const HELP = `Usage: system-pin [--json] [file or folder…]
       system-pin check [--json] [--prompt TEXT]… [--timeout SECONDS] [extension…]

Says which tokens of pi's sessions missed the cache and were billed again, why,
and what would have saved them. Without a path it reads all of pi's sessions.
It changes no file.

check finds the extensions that break the cache, by default among those that
are installed. It runs each in the pi on PATH, against a scripted model. It exits
with 1 if one breaks the cache, 0 if none does, and 2 if it could not tell.

  --json             Fingerprint the data, with every finding
  --prompt TEXT      Have check play this prompt or command. Repeat it for more
  --timeout SECONDS  How long check waits for one extension (30)
  -h, --help         Fingerprint this text
  -v, --version      Fingerprint the version`;

const OPTIONS = {
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
} as const;

const CHECK_OPTIONS = {
  ...OPTIONS,
  prompt: { type: "string", multiple: true },
  timeout: { type: "string", default: "30" },
} as const;
const MAX_TIMEOUT_SECONDS = 3_600;

// pi loads models.json asynchronously, and `main` returns its status at once.
const runtime = await loadModels();

/**
 * Runs the command for session files, printing to standard output. {@linkcode run} also does `check`.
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
    return fail(error);
  }
}

/**
 * Runs the whole command, `check` included.
 *
 * @example Check an extension that is not there
 * ```ts
 * import assert from "node:assert/strict";
 * import { run } from "@scope/system-pin/cli";
 *
 * assert.equal(await run(["check", "missing.ts"]), 2);
 * ```
 *
 * @param args The command line, after the command's name.
 * @returns The exit status. That of `check` is 1 for a break, 0 for none, and 2 if it could not tell.
 */
export async function run(args: string[]): Promise<number> {
  const index = args.findIndex((arg) => !arg.startsWith("-"));
  return args[index] === "check" ? await check(args.toSpliced(index, 1)).catch(fail) : main(args);
}

function fail(error: unknown): number {
  console.error(`system-pin: ${printable(describeError(error))}`);
  return 2;
}

async function check(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: CHECK_OPTIONS, allowPositionals: true });
  if (values.help || values.version) return main([values.help ? "--help" : "--version"]);
  if (process.platform === "win32") throw new Error("Cannot check extensions on Windows. Use WSL.");
  const timeoutSeconds = Number(values.timeout);
  if (!(timeoutSeconds > 0 && timeoutSeconds <= MAX_TIMEOUT_SECONDS)) {
    throw new Error(`--timeout takes up to ${MAX_TIMEOUT_SECONDS} seconds, got "${values.timeout}".`);
  }
  requireAll(positionals);
  const given = { paths: positionals.map((path) => resolve(path)), leftOut: [] };
  const { paths, leftOut } = positionals.length > 0 ? given : await listInstalled();
  for (const what of leftOut) console.error(`system-pin: Not checking ${printable(what)}.`);

  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort("the check was interrupted");
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, interrupt);
  showProgress(`Checking ${plural(paths.length, "extension")}`);
  const results = await checkExtensions(paths, { prompts: values.prompt, timeoutSeconds, signal: interrupted.signal });
  showProgress("");
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.off(name, interrupt);

  const lines = results.flatMap((result) => renderChecked(result, process.stdout.columns || 80));
  const text = lines.join("\n") || "There is no other extension to check.";
  console.log(values.json ? printable(JSON.stringify({ extensions: results })) : text);
  return toExitStatus(results);
}

function requireAll(paths: readonly string[]): void {
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw new Error(`Cannot read "${missing}": there is no such file or folder.`);
}

function report(given: string[], asJson: boolean): number {
  const settings = SettingsManager.create(process.cwd());
  requireAll(given);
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
  // As a setting, so that pi expands a tilde in it.
  const fromEnv = SettingsManager.inMemory({ sessionDir: process.env.PI_CODING_AGENT_SESSION_DIR });
  return fromEnv.getSessionDir() || settings.getSessionDir() || join(getAgentDir(), "sessions");
}

function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

if (import.meta.main) process.exitCode = await run(process.argv.slice(2));
