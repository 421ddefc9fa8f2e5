// What a real llama-server has to read, for the requests of pi alone and for ours.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { sum } from "../../lib/numbers.ts";
import type { Options } from "../../tests/support/pi.ts";
import type { Request } from "../../tests/support/request.ts";
import type { Reading } from "../../tests/support/server.ts";
import { AGENTS_MD, lines } from "../../tests/support/samples.ts";
import { ROOT, Sandbox } from "../../tests/support/sandbox.ts";
import { DAY_FILES, wakeUp, workDay } from "../../tests/support/scenarios.ts";
import { record, type Run, type Scenario, twins } from "../../tests/support/twins.ts";
import { drawChart, type Pair } from "./chart.ts";
import { writeToyModel } from "./gguf.ts";
import { LlamaServer } from "./llama.ts";
import { formatCount, judge, printTable } from "./table.ts";

const ONE_SLOT = ["-c", "65536", "-np", "1"];
const MIN_GAIN = 100;
const MAX_DAY_RATIO = 1.05;

/** About 20,000 tokens. */
const CONVERSATION = lines(1_650, "Line");

/** Each has the conversation in its first request. All later requests count. */
const CHANGES: [name: string, Options, Scenario][] = [
  ["Wake-up on pi 1.0.3", { version: "1.0.3" }, (pi) => wakeUp(pi, CONVERSATION)],
  ["Line added to AGENTS.md", { files: { "project/AGENTS.md": AGENTS_MD } }, async (pi) => {
    await pi.prompt(CONVERSATION);
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
    await pi.prompt();
  }],
  ["A mode begins and ends", {}, async (pi) => {
    await pi.prompt(CONVERSATION);
    pi.order({ force: "$PROMPT\n\nPlan, and change no file." });
    await pi.prompt();
    pi.order({});
    await pi.prompt();
  }],
];

/** Sends recorded requests, in order, to a llama-server that has seen nothing else. */
async function replay(requests: Request[], model: string, ramCache: boolean): Promise<Reading[]> {
  await using llama = await new LlamaServer(model, [...ONE_SLOT, ...ramCache ? [] : ["--cache-ram", "0"]]).start();
  const readings: Reading[] = [];
  for (const request of requests) readings.push(await llama.measure(request));
  return readings;
}

export async function benchCache(): Promise<void> {
  using box = new Sandbox();
  const model = writeToyModel(box.dir);
  const measure = async ({ requests }: Run, ramCache: boolean) => {
    const [first, ...later] = await replay(requests, model, ramCache);
    const last = later.at(-1) ?? first;
    return { read: sum(later, ({ read }) => read), size: last.read + last.cached };
  };

  const pairs: Pair[] = [];
  /** The first cells of a row, for each setting of the RAM cache. */
  async function* compare(name: string, runs: { alone: Run; ours: Run }) {
    for (const ramCache of [true, false]) {
      const [alone, ours] = [await measure(runs.alone, ramCache), await measure(runs.ours, ramCache)];
      const cells = [name, ramCache ? "on" : "off", ...[alone.size, alone.read, ours.read].map(formatCount)];
      const pair = { name, alone: alone.read, ours: ours.read };
      if (ramCache) pairs.push(pair);
      yield { ...pair, ramCache, cells };
    }
  }
  const header = ["Tokens read", "RAM cache", "Last request", "pi alone", "system-pin"];

  const changeRows: string[][] = [];
  for (const [name, options, scenario] of CHANGES) {
    for await (const { cells, alone, ours } of compare(name, await twins(options, scenario))) {
      changeRows.push([...cells, judge(`${Math.floor(alone / ours)}×`, alone / ours >= MIN_GAIN)]);
    }
  }
  printTable([...header, "Fewer"], changeRows);

  const dayRows: string[][] = [];
  const day = await twins({ files: DAY_FILES }, workDay);
  const calm = await record({ files: DAY_FILES, parts: false }, (pi) => workDay(pi, false));
  for await (const { cells, alone, ours, ramCache } of compare("Working day", day)) {
    const { read: own } = await measure(calm, ramCache);
    const ratios = `${(alone / own).toFixed(2)}× and ${(ours / own).toFixed(3)}×`;
    dayRows.push([...cells, formatCount(own), judge(ratios, ours / own <= MAX_DAY_RATIO)]);
  }
  printTable([...header, "No changes", "Against that"], dayRows);

  writeFileSync(join(ROOT, "docs/tokens.svg"), drawChart(pairs));
}
