// What the package costs in time and memory, inside real pi on Node.

import { join } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isEntry, RUN_ENTRY } from "../../lib/session/entries.ts";
import { isPrompt, isReply } from "../../lib/session/messages.ts";
import { installPi } from "../../tests/support/node.ts";
import { call, start } from "../../tests/support/pi.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../../tests/support/samples.ts";
import type { Measures } from "./probe.ts";
import { formatCount, judge, median, printTable } from "./table.ts";

const QUIET_RUNS = 61;
/** With 100 notes before them, many more would reach the cap on notes. */
const NOTING_RUNS = 21;
const MAX_REPORT_MS = 1_000;

/** A session of `size` messages, then timed runs with nothing new, then runs that each add a note. */
async function measure(size: number, notes: number): Promise<Measures> {
  await using pi = await start({
    command: await installPi(),
    parts: false,
    extensions: [join(import.meta.dirname!, "probe.ts")],
    files: { "project/AGENTS.md": AGENTS_MD },
    model: { contextWindow: 100_000_000 },
    env: { NODE_OPTIONS: "--expose-gc" },
  });
  let minute = 0;
  const run = async (change: boolean): Promise<void> => {
    if (change) pi.order({ sections: { clock: `Minute ${minute++}.` } });
    await pi.prompt();
    pi.requests.splice(0, pi.requests.length - 1);
  };
  await pi.prompt(lines(2, "Task"), call("work", { output: lines(20, "Line") }), { text: lines(4, "Answer") });
  await pi.prompt(TOOL_OUTPUT);
  for (let note = 0; note < notes; note++) await run(true);
  await pi.restart({}, () => pi.rewrite((entries) => pad(entries, size)));
  for (let timed = 0; timed < QUIET_RUNS + NOTING_RUNS; timed++) await run(timed >= QUIET_RUNS);

  const [report, measures] = (await pi.command("/probe")).split(/\n(?=\{)/);
  if (!report.includes(`on, ${notes + NOTING_RUNS} notes on prompt changes`)) {
    throw new Error(`The notes did not hold:\n${report}`);
  }
  return JSON.parse(measures);
}

/** Spreads copies of the first task, which has four messages, evenly between the later ones. */
function pad(entries: SessionEntry[], size: number): void {
  const messages = entries.filter((entry) => entry.type === "message").filter((e) => e.message.role !== "system");
  const task = messages.slice(0, 4);
  // Without it, keep would take the copies for runs in which it was off.
  const mark = entries.find((entry) => isEntry(entry, RUN_ENTRY))!;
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
        if (isPrompt(entry)) copies.push({ ...mark, id: `${mark.id}-${made}` });
      }
    }
    entries.splice(entries.indexOf(end) + 1, 0, ...copies);
  }
  // The first line of the file is its header.
  for (let index = 2; index < entries.length; index++) entries[index].parentId = entries[index - 1].id;
}

export async function benchOverhead(): Promise<void> {
  const ms = (time: number): string => `${time.toFixed(1)} ms`;
  const mb = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;
  const rows: string[][] = [];
  for (const notes of [0, 100]) {
    for (const size of [1_000, 10_000]) {
      const { runs, reportMs, heldBytes, copyBytes } = await measure(size, notes);
      const times = runs.map(({ handlersMs }) => handlersMs);
      const [handlers, noting] = [times.slice(0, QUIET_RUNS), times.slice(QUIET_RUNS)].map(median);
      const clone = median(runs.slice(0, QUIET_RUNS).map(({ cloneMs }) => cloneMs));
      rows.push([
        ...[size, notes].map(formatCount),
        judge(ms(handlers), handlers <= clone),
        ms(clone),
        ms(noting),
        ms(times[0]),
        judge(mb(heldBytes), heldBytes <= copyBytes),
        mb(copyBytes),
        judge(ms(reportMs), reportMs <= MAX_REPORT_MS),
      ]);
    }
  }
  printTable(
    [
      "Messages",
      "Notes",
      "Handlers",
      "Clone",
      "Adding a note",
      "After a start",
      "Memory held",
      "One copy",
      "/system-pin",
    ],
    rows,
  );
}
