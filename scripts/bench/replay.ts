// Plays a saved session through real pi again, and has llama-server read every request.

import { join } from "node:path";
import { parseArgs } from "node:util";
import { asksForSummary, Pi, UNPRICED } from "../../tests/support/pi.ts";
import type { Request } from "../../tests/support/request.ts";
import { lines } from "../../tests/support/samples.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import type { Reading } from "../../tests/support/server.ts";
import { writeToyModel } from "./gguf.ts";
import { LlamaServer } from "./llama.ts";
import { play, readRecording, type Recording } from "./recording.ts";
import { formatCount, printTable } from "./table.ts";

const USAGE = "Usage: deno task bench replay FILE [--window TOKENS]… [--keep TOKENS]…";

/** About 600 tokens. The scripted model writes this for every summary, pi's or ours. */
const SUMMARY = `## Goal\n## Progress\n${lines(50, "Summary")}`;

/** A run may take many requests, each read by a real server. */
const RUN_TIMEOUT_MS = 3_600_000;

export interface Setup {
  window: number;
  keepRecentTokens: number;
  withPackage: boolean;
}

export interface Tally {
  compactions: number;
  fresh: number;
  summaries: number;
  afterCompactions: number;
}

export type Reader = Pick<LlamaServer, "measure" | "countTokens">;

export async function replayOnce(recording: Recording, setup: Setup, reader: Reader): Promise<Tally> {
  const tally: Tally = { compactions: 0, fresh: 0, summaries: 0, afterCompactions: 0 };
  const isSummary = (request: Request): boolean => asksForSummary(request) || pi.server.summaries.includes(request);
  let compacted = false;

  async function measure(request: Request): Promise<Reading> {
    const reading = await reader.measure(request);
    if (isSummary(request)) {
      tally.summaries += reading.read;
    } else {
      // The request after a compaction also has the last reply and its results, which are new.
      const fresh = compacted
        ? Math.min(reading.read, await reader.countTokens(textOfLastTurn(request)))
        : reading.read;
      tally.fresh += fresh;
      tally.afterCompactions += reading.read - fresh;
    }
    compacted = isSummary(request);
    return reading;
  }

  await using pi: Pi = new Pi({
    parts: setup.withPackage ? undefined : false,
    puppet: false,
    extensions: [join(import.meta.dirname!, "dummy_tools.ts")],
    model: { ...UNPRICED, contextWindow: setup.window },
    settings: { compaction: { enabled: true, keepRecentTokens: setup.keepRecentTokens }, retry: { enabled: false } },
    server: { measure, intercept: (request) => isSummary(request) ? { text: SUMMARY } : undefined },
    timeoutMs: RUN_TIMEOUT_MS,
  });
  pi.options.env = { RECORDED_RESULTS: pi.box.write("results.json", recording.results) };
  await play(await pi.open(), recording);
  if (pi.server.script.length > 0) throw new Error("The replay went wrong: pi did not ask for every recorded reply.");
  return { ...tally, compactions: pi.entries.filter(({ type }) => type === "compaction").length };
}

function textOfLastTurn({ items, newest }: Request): string {
  const { content, tool_calls: calls } = items.findLast(({ role }) => role === "assistant") ?? {};
  const called = Array.isArray(calls) ? calls.map((call) => call.function.name + call.function.arguments) : [];
  return [content ?? "", ...called, newest].join("\n");
}

function readCounts(values: string[]): number[] {
  const wrong = values.find((value) => !/^[1-9]\d*$/.test(value));
  if (wrong !== undefined) throw new Error(`Expected a number of tokens, got "${wrong}". ${USAGE}`);
  return values.map(Number);
}

export async function benchReplay(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      window: { type: "string", multiple: true, default: ["65536", "131072"] },
      keep: { type: "string", multiple: true, default: ["20000", "6000"] },
    },
  });
  if (positionals.length !== 1) throw new Error(USAGE);
  const windows = readCounts(values.window);
  const keeps = readCounts(values.keep);
  const recording = readRecording(positionals[0]);
  console.log(`Replaying ${recording.turns.length} replies, ${2 * windows.length * keeps.length} times.`);

  using box = new Sandbox();
  const model = writeToyModel(box.dir);
  const rows: string[][] = [];
  for (const window of windows) {
    for (const keepRecentTokens of keeps) {
      for (const withPackage of [false, true]) {
        // pi lets a conversation pass its window by one turn.
        await using llama = await new LlamaServer(model, ["-c", String(2 * window), "-np", "1"]).start();
        const tally = await replayOnce(recording, { window, keepRecentTokens, withPackage }, llama);
        const { compactions, fresh, summaries, afterCompactions } = tally;
        const ratio = (fresh + summaries + afterCompactions) / fresh;
        rows.push([
          ...[window, keepRecentTokens].map(formatCount),
          withPackage ? "system-pin" : "pi alone",
          ...[compactions, fresh, summaries, afterCompactions].map(formatCount),
          `${ratio.toFixed(2)}×`,
        ]);
      }
    }
  }
  printTable(["Window", "Kept", "With", "Compactions", "New", "Summaries", "After compactions", "All ÷ new"], rows);
}
