// Plays a saved session through real pi again, and counts what a self-hosted server reads and the user waits for.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { ROOT } from "../../../tests/support/sandbox.ts";
import { formatCount, printTable } from "../table.ts";
import { replay, type Tally } from "./player.ts";
import { readRecording } from "./recording.ts";

const USAGE = "Usage: deno task bench replay FILE [--window TOKENS]… [--keep TOKENS]… " +
  "[--read TOKENS_A_SECOND] [--write TOKENS_A_SECOND] [--against CHECKOUT]…";

function readCount(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new Error(`Expected a number of tokens, got "${value}". ${USAGE}`);
  return Number(value);
}

function readCheckout(folder: string): [name: string, checkout: string] {
  if (existsSync(join(folder, "mod.ts"))) return [folder, resolve(folder)];
  throw new Error(`Cannot replay against "${folder}": expected a checkout of this package, with a mod.ts.`);
}

export async function benchReplay(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      window: { type: "string", multiple: true, default: ["65536", "131072"] },
      keep: { type: "string", multiple: true, default: ["20000", "6000"] },
      read: { type: "string", default: "500" },
      write: { type: "string", default: "30" },
      against: { type: "string", multiple: true, default: [] },
    },
  });
  if (positionals.length !== 1) throw new Error(USAGE);
  const windows = values.window.map(readCount);
  const keeps = values.keep.map(readCount);
  const speeds = { read: readCount(values.read), write: readCount(values.write) };
  const subjects = [["pi alone", undefined], ...values.against.map(readCheckout), ["system-pin", ROOT]] as const;
  const recording = readRecording(positionals[0]);
  console.log(`Replaying ${recording.turns.length} turns, ${subjects.length * windows.length * keeps.length} times.`);

  const tokenRows: string[][] = [];
  const waitRows: string[][] = [];
  for (const window of windows) {
    for (const keepRecentTokens of keeps) {
      for (const [name, checkout] of subjects) {
        const tally = await replay(recording, { window, keepRecentTokens, speeds, checkout });
        const label = [formatCount(window), formatCount(keepRecentTokens), name];
        tokenRows.push([...label, ...describeTokens(tally)]);
        waitRows.push([...label, ...describeWaits(tally)]);
      }
    }
  }
  const label = ["Window", "Kept", "With"];
  printTable([...label, "New", "Summaries", "After compactions", "All ÷ new"], tokenRows);
  printTable([...label, "Compactions", "In a pause", "For summaries", "For re-reads", "Waited"], waitRows);
}

function describeTokens({ fresh, summaries, afterCompactions }: Tally): string[] {
  const ratio = (fresh + summaries + afterCompactions) / fresh;
  return [...[fresh, summaries, afterCompactions].map(formatCount), `${ratio.toFixed(2)}×`];
}

function describeWaits({ compactions, ahead, summariesMs, afterCompactionsMs }: Tally): string[] {
  const waits = [summariesMs, afterCompactionsMs, summariesMs + afterCompactionsMs];
  return [...[compactions, ahead].map(formatCount), ...waits.map((ms) => `${formatCount(Math.round(ms / 1000))} s`)];
}
