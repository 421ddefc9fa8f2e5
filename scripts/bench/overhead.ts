// Shows that the time which the package adds to a request grows no faster than the request, in real pi on Node.

import type { ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import { installPi } from "../../tests/support/node.ts";
import { call, Pi } from "../../tests/support/pi.ts";
import { lines } from "../../tests/support/samples.ts";
import { formatCount, judge, median, printTable } from "./table.ts";

/** Each size is four times the one before it. */
const MESSAGE_COUNTS = [500, 2_000, 8_000];
const AGENTS_LINE_COUNTS = [1_250, 5_000, 20_000];
/** From one size to the next, a linear cost grows at most fourfold, and a quadratic one sixteenfold. */
const MAX_GROWTH = 8;
/** A difference below this share of pi's own time is noise, so growth is not counted from less. */
const NOISE_SHARE = 0.2;
const RUNS = 15;
const MESSAGES_PER_TASK = 4;

interface Size {
  messages: number;
  agentsLines: number;
}

interface Timing {
  aloneMs: number;
  addedMs: number;
}

/** `/cpu` gives the processor time of pi's main thread, which leaves out what other programs do meanwhile. */
function stopwatch(pi: ExtensionAPI): void {
  pi.registerCommand("cpu", {
    handler(_args, ctx) {
      const { user, system } = globalThis.process.threadCpuUsage();
      return Promise.resolve(ctx.ui.notify(String((user + system) / 1000)));
    },
  });
}

async function prepare(pi: Pi, { messages, agentsLines }: Size): Promise<void> {
  pi.box.write("project/AGENTS.md", lines(agentsLines));
  await pi.open();
  await pi.prompt(lines(2, "Task"), call("work", { output: lines(20, "Line") }), { text: lines(4, "Answer") });
  await pi.restart({}, () => pi.rewrite((entries) => repeatTask(entries, messages / MESSAGES_PER_TASK)));
  await pi.prompt();
}

function repeatTask(entries: SessionEntry[], count: number): void {
  const task = entries.filter(({ type }) => type === "message").slice(-MESSAGES_PER_TASK);
  for (let copy = 1; copy < count; copy++) {
    for (const entry of task) {
      const text = JSON.stringify(entry).replaceAll("call_0", `copy_${copy}`);
      entries.push({ ...JSON.parse(text), id: `${entry.id}-${copy}`, parentId: entries.at(-1)!.id });
    }
  }
}

/** The run has one request, and an extension changes the end of its system prompt. */
async function timeRun(pi: Pi, minute: number): Promise<number> {
  pi.order({ force: `$PROMPT\n\nIt is minute ${minute}.` });
  const startMs = Number(await pi.command("/cpu"));
  await pi.prompt();
  const endMs = Number(await pi.command("/cpu"));
  // The scripted server would otherwise hold every request.
  pi.requests.splice(0, pi.requests.length - 1);
  pi.server.readings.clear();
  return endMs - startMs;
}

async function measure(command: string[], size: Size): Promise<Timing> {
  const options = { command, extensions: [stopwatch], model: { contextWindow: 100_000_000 } };
  await using alone = new Pi({ ...options, parts: false });
  await using ours = new Pi(options);
  await Promise.all([prepare(alone, size), prepare(ours, size)]);

  const aloneTimes: number[] = [];
  const addedTimes: number[] = [];
  for (let minute = 1; minute <= RUNS; minute++) {
    const aloneMs = await timeRun(alone, minute);
    const oursMs = await timeRun(ours, minute);
    aloneTimes.push(aloneMs);
    addedTimes.push(oursMs - aloneMs);
  }
  if (ours.requests[0].system.includes(`minute ${RUNS}`)) {
    throw new Error("Cannot measure the package: it has left the changing text in the system prompt.");
  }
  return { aloneMs: median(aloneTimes), addedMs: median(addedTimes) };
}

/** Returns a row for each size. */
async function measureGrowth(command: string[], sizes: Size[]): Promise<string[][]> {
  const rows: string[][] = [];
  let limitMs = Infinity;
  for (const size of sizes) {
    const { aloneMs, addedMs } = await measure(command, size);
    const added = judge(`${addedMs.toFixed(0)} ms`, addedMs <= limitMs);
    rows.push([formatCount(size.messages), formatCount(size.agentsLines), `${aloneMs.toFixed(0)} ms`, added]);
    limitMs = MAX_GROWTH * Math.max(addedMs, NOISE_SHARE * aloneMs);
  }
  return rows;
}

export async function benchOverhead(): Promise<void> {
  const command = await installPi();
  const conversations = MESSAGE_COUNTS.map((messages) => ({ messages, agentsLines: 100 }));
  const contextFiles = AGENTS_LINE_COUNTS.map((agentsLines) => ({ messages: 100, agentsLines }));
  const byConversation = await measureGrowth(command, conversations);
  const byContextFile = await measureGrowth(command, contextFiles);
  printTable(["Messages", "Lines of AGENTS.md", "pi alone", "Added"], [...byConversation, ...byContextFile]);
}
