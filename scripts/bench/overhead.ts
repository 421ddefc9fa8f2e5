// What the package costs in time and memory, inside real pi on Node.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isReply } from "../../lib/session/messages.ts";
import { installPi } from "../../tests/support/node.ts";
import { call, Pi, start } from "../../tests/support/pi.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../../tests/support/samples.ts";
import type { Measures } from "./probe.ts";
import { formatCount, judge, median, printTable } from "./table.ts";

const QUIET_RUNS = 31;
const NOTING_RUNS = 9;
/** As a share of what pi alone spends on the same run. */
const MAX_ADDED = 0.75;
/** The package holds the last request, which is one copy, and its notes. */
const MAX_COPIES = 1.5;
const MAX_REPORT_MS = 1_000;

/** A session of `size` messages, then runs with nothing new, then runs that each add a note. Two pis take turns. */
async function measure(size: number, notes: number): Promise<{ alone: Measures; ours: Measures }> {
  const options = {
    command: await installPi(),
    parts: false as const,
    extensions: [join(import.meta.dirname!, "probe.ts")],
    files: { "project/AGENTS.md": AGENTS_MD },
    model: { contextWindow: 100_000_000 },
    env: { NODE_OPTIONS: "--expose-gc" },
  };
  await using ours = await start(options);
  await ours.prompt(lines(2, "Task"), call("work", { output: lines(20, "Line") }), { text: lines(4, "Answer") });
  await ours.prompt(TOOL_OUTPUT);
  for (let minute = 1; minute <= notes; minute++) await run(ours, minute);
  await ours.restart({}, () => ours.rewrite((entries) => pad(entries, size)));

  await using alone = new Pi({ ...options, env: { ...options.env, WITHOUT_PACKAGE: "1" } });
  alone.sessionFile = alone.box.write("session.jsonl", readFileSync(ours.sessionFile!, "utf8"));
  await alone.open();
  for (let round = 1; round <= QUIET_RUNS + NOTING_RUNS; round++) {
    for (const pi of [alone, ours]) await run(pi, notes + Math.max(0, round - QUIET_RUNS));
  }

  const [report, measures] = (await ours.command("/probe")).split(/\n(?=\{)/);
  if (!report.includes(`on, ${notes + NOTING_RUNS} notes`)) throw new Error(`The notes did not hold:\n${report}`);
  return { alone: JSON.parse(await alone.command("/probe")), ours: JSON.parse(measures) };
}

/** A run with one request. Each new `minute` changes a section of the prompt. */
async function run(pi: Pi, minute: number): Promise<void> {
  if (minute > 0) pi.order({ sections: { clock: `Minute ${minute}.` } });
  await pi.prompt();
  pi.requests.splice(0, pi.requests.length - 1);
  pi.server.readings.clear();
}

/** Spreads copies of the first task, which has four messages, evenly between the later ones. */
function pad(entries: SessionEntry[], size: number): void {
  const messages = entries.filter((entry) => entry.type === "message").filter((e) => e.message.role !== "system");
  const task = messages.slice(0, 4);
  const ends = messages.slice(task.length).filter(isReply);
  const wanted = (size - messages.length) / task.length;
  let [made, time] = [0, Date.UTC(2026, 0)];
  for (const [index, end] of ends.entries()) {
    const copies: SessionEntry[] = [];
    for (; made < wanted * (index + 1) / ends.length; made++) {
      for (const entry of task) {
        const message = JSON.parse(JSON.stringify(entry.message).replaceAll("call_0", `copy_${made}`));
        copies.push({
          ...entry,
          id: `${entry.id}-${made}`,
          message: { ...message, timestamp: time++ },
        });
      }
    }
    entries.splice(entries.indexOf(end) + 1, 0, ...copies);
  }
  // The first line of the file is its header.
  for (let index = 2; index < entries.length; index++) entries[index].parentId = entries[index - 1].id;
}

export async function benchOverhead(): Promise<void> {
  const ms = (time: number): string => `${time.toFixed(0)} ms`;
  const mb = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;
  const timeRows: string[][] = [];
  const otherRows: string[][] = [];
  for (const notes of [0, 100]) {
    for (const size of [1_000, 10_000]) {
      const { alone, ours } = await measure(size, notes);
      const differences = ours.runsMs.map((time, index) => time - alone.runsMs[index]);
      const own = median(alone.runsMs.slice(0, QUIET_RUNS));
      const added = median(differences.slice(0, QUIET_RUNS));
      const noting = median(differences.slice(QUIET_RUNS));
      const label = [size, notes].map(formatCount);
      const share = `${ms(added)}, ${(100 * added / own).toFixed(0)}%`;
      timeRows.push([...label, ms(own), judge(share, added <= own * MAX_ADDED), ms(noting), ms(differences[0])]);
      otherRows.push([
        ...label,
        judge(mb(ours.heldBytes), ours.heldBytes <= ours.copyBytes * MAX_COPIES),
        mb(ours.copyBytes),
        judge(ms(ours.reportMs), ours.reportMs <= MAX_REPORT_MS),
      ]);
    }
  }
  printTable(["Messages", "Notes", "pi alone", "Added", "With a new note", "After a start"], timeRows);
  printTable(["Messages", "Notes", "Memory held", "One copy", "/system-pin"], otherRows);
}
