// How long the built command takes on many sessions, and how much memory.

import { copyFileSync, mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { installCommand, run } from "../../tests/support/node.ts";
import { call, start } from "../../tests/support/pi.ts";
import { AGENTS_MD, lines } from "../../tests/support/samples.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { formatCount, judge, printTable } from "./table.ts";

const SESSIONS = 1_000;
const SESSION_BYTES = 1_000_000;
const MAX_SECONDS = 30;
const MAX_MEGABYTES = 500;

/** Has Node print what it has used as the last line, in microseconds and kilobytes. */
const WEIGH = 'data:text/javascript,process.on("exit", () => console.log(JSON.stringify(process.resourceUsage())))';

/** A child's peak memory starts at its parent's, so a small shell stands between. `exit` keeps it from an `exec`. */
const THROUGH_SHELL = ["sh", "-c", '"$@"; exit', "sh"];

export async function benchShell(): Promise<void> {
  await using pi = await start({ parts: false, files: { "project/AGENTS.md": AGENTS_MD } });
  let tasks = 0;
  do {
    if (tasks++ % 20 === 0) pi.order({ sections: { clock: `Task ${tasks}.` } });
    await pi.prompt(lines(2, "Task"), call("work", { output: lines(20, "Line") }), { text: lines(4, "Answer") });
    pi.requests.length = 0;
    pi.server.readings.clear();
  } while (statSync(pi.sessionFile!).size < SESSION_BYTES);

  using box = new Sandbox();
  const bin = await installCommand(box);
  const folder = box.path("many");
  mkdirSync(folder);
  for (let index = 0; index < SESSIONS; index++) copyFileSync(pi.sessionFile!, join(folder, `${index}.jsonl`));

  const output = await run(box.cwd, [...THROUGH_SHELL, "node", "--import", WEIGH, bin, folder], box.env);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(output.split("\n").at(-1)!);
  const seconds = (userCPUTime + systemCPUTime) / 1e6;
  const megabytes = maxRSS / 1000;
  if (!output.includes(`${formatCount(SESSIONS)} sessions`)) throw new Error(`The command went wrong:\n${output}`);
  printTable(["Sessions of 1 MB", "Entries in each", "Processor time", "Peak memory"], [[
    ...[SESSIONS, pi.entries.length].map(formatCount),
    judge(`${seconds.toFixed(1)} s`, seconds < MAX_SECONDS),
    judge(`${megabytes.toFixed(0)} MB`, megabytes < MAX_MEGABYTES),
  ]]);
}
