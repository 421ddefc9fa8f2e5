// What the package costs in time and memory, inside real pi on Node.

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isReply } from "../../lib/session/messages.ts";
import { installPi } from "../../tests/support/node.ts";
import { call, Pi, start } from "../../tests/support/pi.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../../tests/support/samples.ts";
import type { Measures } from "./probe.ts";
import { formatCount, judge, median, printTable } from "./table.ts";

/** One start's figure varies by half the target, so the runs of several are pooled. */
const STARTS = 7;
const QUIET_RUNS = 31;
const NOTING_RUNS = 9;
/** As a share of what pi alone spends on the same run. */
const MAX_ADDED = 0.15;
/** The package holds the last request. */
const MAX_COPIES = 1;
/** Against pi alone, for a request after a start or a `/reload`. */
const MAX_FIRST = { time: 2, memory: 1.3 };
const FIRST_RUNS = 15;
const MESSAGES_PER_COMPACTION = 400;
const MAX_REPORT_MS = 1_000;

type Pair = { alone: Measures; ours: Measures };

/** A pi with the package, which has done one task. */
async function startOurs(agents: string): Promise<Pi> {
  const pi = await start({
    command: await installPi(),
    parts: false,
    extensions: [join(import.meta.dirname!, "probe.ts")],
    files: { "project/AGENTS.md": agents },
    model: { contextWindow: 100_000_000 },
    env: { NODE_OPTIONS: "--expose-gc" },
  });
  await pi.prompt(lines(2, "Task"), call("work", { output: lines(20, "Line") }), { text: lines(4, "Answer") });
  return pi;
}

/** A pi without the package, on a copy of the same session. */
function startAlone({ options, sessionFile }: Pi): Promise<Pi> {
  const pi = new Pi({ ...options, env: { ...options.env, WITHOUT_PACKAGE: "1" } });
  const session = readFileSync(sessionFile!, "utf8");
  pi.sessionFile = pi.box.write("session.jsonl", session.replaceAll(dirOf(session), pi.box.dir));
  return pi.open();
}

function dirOf(session: string): string {
  return dirname(JSON.parse(session.slice(0, session.indexOf("\n"))).cwd);
}

async function probe(pi: Pi): Promise<Measures> {
  return JSON.parse((await pi.command("/probe")).split("\n").at(-1)!);
}

/** The cells for the request after `prepare`, which starts or reloads pi. */
async function measureFirst(ours: Pi, prepare: (pi: Pi, round: number) => Promise<void>): Promise<string[]> {
  await using alone = await startAlone(ours);
  const pairs: Pair[] = [];
  const measureOne = async (pi: Pi, round: number): Promise<Measures> => {
    await prepare(pi, round);
    await run(pi, 0);
    return probe(pi);
  };
  for (let round = 0; round < FIRST_RUNS; round++) {
    pairs.push({ alone: await measureOne(alone, round), ours: await measureOne(ours, round) });
  }
  const compare = (read: (measures: Measures) => number, format: (value: number) => string, max: number): string[] => {
    const [own, both] = [median(pairs.map(({ alone }) => read(alone))), median(pairs.map(({ ours }) => read(ours)))];
    return [format(own), judge(`${format(both)}, ${(both / own).toFixed(2)}×`, both <= own * max)];
  };
  return [
    ...compare(({ runsMs }) => runsMs[0], ms, MAX_FIRST.time),
    ...compare(({ residentBytes }) => residentBytes, mb, MAX_FIRST.memory),
  ];
}

async function measureResume(): Promise<string[]> {
  await using ours = await startOurs(AGENTS_MD);
  await ours.prompt(TOOL_OUTPUT);
  await ours.prompt();
  await ours.restart({}, () => ours.rewrite((entries) => pad(entries, 10_000, MESSAGES_PER_COMPACTION)));
  return await measureFirst(ours, (pi) => pi.restart());
}

async function measureEdit(edit: (agents: string, round: number) => string): Promise<string[]> {
  const agents = lines(20_000);
  await using ours = await startOurs(agents);
  await ours.prompt(lines(2_000, "Line"));
  return await measureFirst(ours, async (pi, round) => {
    await pi.restart();
    await run(pi, 0);
    await pi.edit("project/AGENTS.md", edit(agents, round));
  });
}

/** For each start, a session of `size` messages, then runs with nothing new, then runs that each add a note. */
async function measure(size: number, notes: number): Promise<Pair[]> {
  await using ours = await startOurs(AGENTS_MD);
  await ours.prompt(TOOL_OUTPUT);
  await ours.restart({}, () => ours.rewrite((entries) => pad(entries, size - 2 * notes)));
  await run(ours, 0);
  for (let minute = 1; minute <= notes; minute++) await run(ours, minute);

  const session = readFileSync(ours.sessionFile!);
  const pairs: Pair[] = [];
  for (let start = 0; start < STARTS; start++) {
    ours.order({});
    await ours.restart({}, () => writeFileSync(ours.sessionFile!, session));
    pairs.push(await takeTurns(ours, notes));
  }
  return pairs;
}

async function takeTurns(ours: Pi, notes: number): Promise<Pair> {
  await using alone = await startAlone(ours);
  for (let round = 1; round <= QUIET_RUNS + NOTING_RUNS; round++) {
    for (const pi of [alone, ours]) await run(pi, notes + Math.max(0, round - QUIET_RUNS));
  }

  const [report, measures] = (await ours.command("/probe")).split(/\n(?=\{)/);
  if (!report.includes(`on, with ${notes + NOTING_RUNS} notes`)) throw new Error(`The notes did not hold:\n${report}`);
  return { alone: await probe(alone), ours: JSON.parse(measures) };
}

/** A run with one request. Each new `minute` adds a line to a section of the prompt. */
async function run(pi: Pi, minute: number): Promise<void> {
  if (minute > 0) pi.order({ sections: { clock: lines(minute, "Minute") } });
  await pi.prompt();
  pi.requests.splice(0, pi.requests.length - 1);
  pi.server.readings.clear();
}

/** Spreads copies of the first task, which has four messages, evenly between the later ones. */
function pad(entries: SessionEntry[], size: number, compactEvery = Infinity): void {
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
      if ((made + 1) * task.length % compactEvery === 0) copies.push(toCompaction(copies.at(-task.length)!));
    }
    entries.splice(entries.indexOf(end) + 1, 0, ...copies);
  }
  // The first line of the file is its header.
  for (let index = 2; index < entries.length; index++) entries[index].parentId = entries[index - 1].id;
}

function toCompaction({ id, timestamp }: SessionEntry): SessionEntry {
  const summary = lines(100, "Summary");
  return {
    type: "compaction",
    id: `c-${id}`,
    parentId: null,
    timestamp,
    summary,
    firstKeptEntryId: id,
    tokensBefore: 0,
  };
}

const ms = (time: number): string => `${time.toFixed(0)} ms`;
const mb = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

export async function benchOverhead(): Promise<void> {
  const timeRows: string[][] = [];
  const otherRows: string[][] = [];
  for (const notes of [0, 100]) {
    for (const size of [1_000, 10_000]) {
      const pairs = await measure(size, notes);
      const differences = pairs.map(({ alone, ours }) => ours.runsMs.map((time, index) => time - alone.runsMs[index]));
      const own = median(pairs.flatMap(({ alone }) => alone.runsMs.slice(0, QUIET_RUNS)));
      const added = median(differences.flatMap((runs) => runs.slice(0, QUIET_RUNS)));
      const noting = median(differences.flatMap((runs) => runs.slice(QUIET_RUNS)));
      const [held, copy, reportMs] = (["heldBytes", "copyBytes", "reportMs"] as const)
        .map((name) => median(pairs.map(({ ours }) => ours[name])));
      const label = [size, notes].map(formatCount);
      const share = `${added.toFixed(1)} ms, ${(100 * added / own).toFixed(0)}%`;
      timeRows.push([...label, ms(own), judge(share, added <= own * MAX_ADDED), ms(noting)]);
      otherRows.push([
        ...label,
        judge(mb(held), held <= copy * MAX_COPIES),
        mb(copy),
        judge(ms(reportMs), reportMs <= MAX_REPORT_MS),
      ]);
    }
  }
  printTable(["Messages", "Notes", "pi alone", "Added", "With a new note"], timeRows);
  printTable(["Messages", "Notes", "Memory held", "One copy", "/system-pin"], otherRows);
  printTable(["The request after", "pi alone", "With system-pin", "Resident, pi alone", "With system-pin"], [
    ["Resuming 10,000 messages", ...await measureResume()],
    ["A line added to 1 MB", ...await measureEdit((agents, round) => `${agents}\n${lines(round + 1, "Law")}`)],
    ["A line changed in 1 MB", ...await measureEdit((agents, round) => agents.replace("Rule 9:", `Law ${round}:`))],
  ]);
}
