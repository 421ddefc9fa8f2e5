/**
 * This is the shell command. `system-pin` reads pi's session files, and says what cache misses have cost and why.
 * `system-pin check` runs extensions against a scripted model, and says which of them break the cache.
 *
 * @module
 */

import process from "node:process";
import { parseArgs } from "node:util";
import config from "./deno.json" with { type: "json" };
import { runCheck } from "./lib/cli/check/command.ts";
import { loadModels, runReport } from "./lib/cli/command.ts";
import { SINCE_FORMS } from "./lib/cli/since.ts";
import { printProblem } from "./lib/cli/terminal.ts";
import { describeError } from "./lib/text.ts";

const HELP = `Usage: system-pin [--json] [--since WHEN] [file or folder…]
       system-pin check [--json] [--prompt TEXT]… [--timeout SECONDS] [extension…]

system-pin says what your pi sessions cost, how much of that went on tokens that
missed the cache, and what you can do about it. Without a path it reads all of
pi's sessions. It changes no file.

system-pin check finds the extensions that break the cache. It takes paths, or
names from \`pi list\`, and by default checks all that pi would load here. It runs
each in the pi on PATH, against a scripted model, and needs no API key. It exits
with 1 if one breaks the cache, 0 if none does, and 2 if it could not tell.

  --json             Print the data as JSON
  --since WHEN       Count from a date (2026-01-31), or a span (12h, 7d, 4w)
  --prompt TEXT      Have check play this prompt or command. Repeat it for more
  --timeout SECONDS  How long check waits for one extension (default: 60)
  -h, --help         Print this text
  -v, --version      Print the version`;

const COMMON_OPTIONS = {
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
} as const;

const REPORT_OPTIONS = { ...COMMON_OPTIONS, since: { type: "string" } } as const;

const CHECK_OPTIONS = {
  ...COMMON_OPTIONS,
  prompt: { type: "string", multiple: true },
  timeout: { type: "string", default: "60" },
} as const;

// The models are loaded here because pi does that asynchronously, and `main` is synchronous.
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
 * @returns The exit code: 2 for a wrong argument or a missing path, 1 if no file could be read, and otherwise 0.
 */
export function main(args: string[]): number {
  try {
    const { values, positionals } = parseArgs({ args, options: REPORT_OPTIONS, allowPositionals: true });
    if (values.help || values.version) return printAbout(values);
    return runReport(positionals, values, runtime);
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
 * @returns The exit code. That of `check` is 1 for a break, 0 for none, and 2 if it could not tell.
 */
export async function run(args: string[]): Promise<number> {
  const index = args.findIndex((arg) => !arg.startsWith("-"));
  if (args[index] !== "check") return main(args);
  try {
    const rest = args.toSpliced(index, 1);
    const { values, positionals } = parseArgs({ args: rest, options: CHECK_OPTIONS, allowPositionals: true });
    if (values.help || values.version) return printAbout(values);
    return await runCheck(positionals, values);
  } catch (error) {
    return fail(error);
  }
}

function printAbout({ help }: { help?: boolean }): number {
  console.log(help ? HELP : config.version);
  return 0;
}

function fail(error: unknown): number {
  const message = describeError(error);
  // `parseArgs` refuses a value that is missing or begins with a dash, and does not know which forms would be right.
  printProblem(message.startsWith("Option '--since") ? `${SINCE_FORMS}.` : message);
  return 2;
}

if (import.meta.main) process.exitCode = await run(process.argv.slice(2));
