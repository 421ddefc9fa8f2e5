// What a prompt waits for on a real llama-server with its default four slots, without and with a read-ahead.

import { call, type Options, type Pi, start, UNPRICED } from "../../tests/support/pi.ts";
import { lines, TOOL_OUTPUT } from "../../tests/support/samples.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { writeToyModel } from "./gguf.ts";
import { benchInterruption } from "./interruption.ts";
import { LlamaServer } from "./llama.ts";
import { formatCount, judge, printTable } from "./table.ts";

const MAX_WAIT_TOKENS = 200;

/** Leads up to the moment when the user is away. */
type Scenario = (pi: Pi, llama: LlamaServer) => Promise<void>;

const COMPACTING: Options = {
  model: { ...UNPRICED, contextWindow: 40_000 },
  settings: { compaction: { enabled: true, keepRecentTokens: 5_000, reserveTokens: 26_000 } },
};

const compaction: Scenario = async (pi) => {
  await pi.prompt(lines(600));
  await pi.prompt(TOOL_OUTPUT);
};

const reasoning: Scenario = async (pi) => {
  for (const task of ["One.", "Two."]) {
    await pi.prompt(task, { thinking: "Let me see.", ...call("work", { output: TOOL_OUTPUT }) });
  }
};

const resume: Scenario = async (pi, llama) => {
  await pi.prompt(TOOL_OUTPUT);
  await pi.restart({}, () => llama.start());
  pi.type();
};

const CASES: [name: string, Options, Scenario, moment: "finished" | "running"][] = [
  ["A compaction at the end of a run", COMPACTING, compaction, "finished"],
  ["A run with reasoning", {}, reasoning, "finished"],
  ["A resumed session, server restarted", {}, resume, "finished"],
  ["The compaction, prompting at once", COMPACTING, compaction, "running"],
];

async function measure(model: string, [, options, scenario, moment]: typeof CASES[number], warms: boolean) {
  await using llama = await new LlamaServer(model, ["-c", "65536"]).start();
  await using pi = await start({
    model: UNPRICED,
    parts: ["trim", "keep", "summary", ...warms ? ["warm"] : []],
    server: { name: "llama.cpp", measure: (request) => llama.measure(request) },
    ...options,
  });
  await scenario(pi, llama);
  const before = pi.requests.length;
  if (warms) await pi.until("the read-ahead", () => moment === "running" ? pi.requests[before] : pi.saved("warm")[0]);
  await pi.prompt();
  const reads = pi.requests.slice(before).map((request) => pi.server.readings.get(request)!.read);
  return { ahead: pi.saved("warm").length > 0 ? reads[0] : 0, prompt: reads.at(-1)! };
}

export async function benchWarm(): Promise<void> {
  using box = new Sandbox();
  const model = writeToyModel(box.dir);
  const rows: string[][] = [];
  for (const one of CASES) {
    const cold = await measure(model, one, false);
    const { ahead, prompt } = await measure(model, one, true);
    const met = prompt < MAX_WAIT_TOKENS && ahead + prompt < cold.prompt + MAX_WAIT_TOKENS;
    rows.push([one[0], formatCount(cold.prompt), formatCount(ahead), judge(formatCount(prompt), met)]);
  }
  printTable(["Tokens read after", "Prompt, warm off", "Read-ahead", "Prompt, warm on"], rows);
  await benchInterruption(model);
}
