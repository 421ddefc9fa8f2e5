// Runs real pi without and with the package, and shows how much of each request a provider could reuse.

import process from "node:process";
import {
  compactOnce,
  DAY_FILES,
  listRereads,
  rereadRatio,
  TASKS,
  wakeUp,
  workDay,
} from "../tests/support/scenarios.ts";
import { breaks, type Options, UNPRICED } from "../tests/support/pi.ts";
import { record, type Scenario, twins } from "../tests/support/twins.ts";
import type { Request } from "../tests/support/request.ts";

function reusable(requests: Request[], index: number): string {
  if (index === 0) return "-";
  return `${Math.floor(100 * requests[index].shared(requests[index - 1]) / requests[index - 1].bytes.length)}%`;
}

function row(label: string, alone: string, ours: string): void {
  console.log(label.padEnd(44) + alone.padStart(9) + ours.padStart(12));
}

async function compare(title: string, labels: string[], options: Options, scenario: Scenario) {
  const runs = await twins(options, scenario);
  const ours = runs.ours.requests;
  const alone = [...runs.alone.requests, ...runs.alone.summaries];
  console.log();
  row(`${title}, pi ${options.version}`, "pi alone", "system-pin");
  labels.forEach((label, i) => row(`${String(i + 1).padStart(3)}  ${label}`, reusable(alone, i), reusable(ours, i)));
  return { alone, ours };
}

function expect(isMet: boolean, what: string): void {
  if (isMet) return;
  console.error(`FAILED: ${what}`);
  process.exitCode = 1;
}

console.log("The share of the previous request that a provider can reuse");
const turns = ["user prompt", "wake-up, turn 1", "wake-up, turn 2", "user prompt"];
const woken = await compare("An extension wakes the agent", turns, { version: "1.0.3" }, wakeUp);
expect(breaks(woken.ours).length === 0, "a request does not extend the one before");

const selfHosted = { version: "1.10.0", model: UNPRICED };
const compacted = await compare("A compaction", ["user prompt", "user prompt", "summary"], selfHosted, compactOnce);
expect(compacted.ours.length === 3 && breaks(compacted.ours).length === 0, "the summary is not from the cache");

const options = { version: "1.10.0", files: DAY_FILES };
const tasks = ["first task", ...TASKS.map(({ name }) => name)].flatMap((name) => [name, "  tool result"]);
const { alone, ours } = await compare("A working day", tasks, options, workDay);
for (const [index, rereads] of listRereads(ours).entries()) {
  expect(rereads === TASKS[index].rereads, `"${TASKS[index].name}" has read again: ${rereads}`);
}
const calm = await record({ ...options, parts: false }, (pi) => workDay(pi, false));
const ratio = (requests: Request[]): string => `${rereadRatio(requests, calm.requests).toFixed(2)}×`;
row("Read, against the conversation's new bytes", ratio(alone), ratio(ours));
console.log(`\ntrim saves a net ${alone[0].system.length - ours[0].system.length} characters in each request.`);
