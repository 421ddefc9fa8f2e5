// What a real llama-server has to read, for the requests of pi alone and for ours.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { sum } from "../../lib/numbers.ts";
import type { Options } from "../../tests/support/pi.ts";
import type { Request } from "../../tests/support/request.ts";
import type { Reading } from "../../tests/support/server.ts";
import { AGENTS_MD, lines } from "../../tests/support/samples.ts";
import { ROOT, Sandbox } from "../../tests/support/sandbox.ts";
import { wakeUp } from "../../tests/support/scenarios.ts";
import { type Run, type Scenario, twins } from "../../tests/support/twins.ts";
import { drawChart, type Pair } from "./chart.ts";
import { writeToyModel } from "./gguf.ts";
import { LlamaServer } from "./llama.ts";
import { formatCount, judge, printTable } from "./table.ts";

const ONE_SLOT = ["-c", "65536", "-np", "1"];
const MIN_GAIN = 100;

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
  const rows: string[][] = [];
  for (const [name, options, scenario] of CHANGES) {
    const runs = await twins(options, scenario);
    for (const ramCache of [true, false]) {
      const alone = await measure(runs.alone, ramCache);
      const ours = await measure(runs.ours, ramCache);
      const gain = alone.read / ours.read;
      const counts = [alone.size, alone.read, ours.read].map(formatCount);
      rows.push([name, ramCache ? "on" : "off", ...counts, judge(`${Math.floor(gain)}×`, gain >= MIN_GAIN)]);
      if (ramCache) pairs.push({ name, alone: alone.read, ours: ours.read });
    }
  }
  printTable(["Tokens read", "RAM cache", "Last request", "pi alone", "system-pin", "Fewer"], rows);
  writeFileSync(join(ROOT, "docs/tokens.svg"), drawChart(pairs));
}
