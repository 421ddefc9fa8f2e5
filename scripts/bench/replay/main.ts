// Plays a saved session through real pi again, and counts what a self-hosted server reads and the user waits for.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { ROOT } from "../../../tests/support/sandbox.ts";
import { formatCount, judge, printTable } from "../table.ts";
import { replay, type Setup, type Tally } from "./player.ts";
import { readRecording, type Recording } from "./recording.ts";

const USAGE = "Usage: deno task bench replay FILE [--window TOKENS]… [--keep TOKENS]… " +
  "[--read TOKENS_A_SECOND] [--write TOKENS_A_SECOND] [--against CHECKOUT]… [--recall]";

/** With `--recall`, against what pi alone reads without that extension, and against the new tokens. */
const MAX_RECALL_RATIO = { read: 2, waited: 1.4 };

type Subjects = readonly (readonly [name: string, checkout: string | undefined])[];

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
      recall: { type: "boolean" },
      against: { type: "string", multiple: true, default: [] },
    },
  });
  if (positionals.length !== 1) throw new Error(USAGE);
  const windows = values.window.map(readCount);
  const keeps = values.keep.map(readCount);
  const speeds = { read: readCount(values.read), write: readCount(values.write) };
  const subjects = [["pi alone", undefined], ...values.against.map(readCheckout), ["system-pin", ROOT]] as const;
  const recording = readRecording(positionals[0]);
  const setups = windows.flatMap((window) => keeps.map((keepRecentTokens) => ({ window, keepRecentTokens, speeds })));
  if (values.recall) return await benchRecall(recording, setups, subjects);
  console.log(`Replaying ${recording.turns.length} turns, ${subjects.length * setups.length} times.`);

  const tokenRows: string[][] = [];
  const waitRows: string[][] = [];
  for (const setup of setups) {
    for (const [name, checkout] of subjects) {
      const tally = await replay(recording, { ...setup, checkout });
      tokenRows.push([...describeSetup(setup), name, ...describeTokens(tally)]);
      waitRows.push([...describeSetup(setup), name, ...describeWaits(tally)]);
    }
  }
  const label = ["Window", "Kept", "With"];
  printTable([...label, "New", "Summaries", "After compactions", "All ÷ new"], tokenRows);
  printTable([...label, "Compactions", "In a pause", "For summaries", "For re-reads", "Waited"], waitRows);
}

/** "Read" is all but summaries, in pauses too. "Waited for" leaves compactions aside. */
async function benchRecall(recording: Recording, setups: Setup[], subjects: Subjects): Promise<void> {
  const rows: string[][] = [];
  for (const setup of setups) {
    const calm = await replay(recording, setup);
    const usual = calm.fresh + calm.afterCompactions;
    const counts = [usual, calm.fresh, calm.fresh].map(formatCount);
    rows.push([...describeSetup(setup), "pi alone, nothing recalled", ...counts]);
    for (const [name, checkout] of subjects) {
      const tally = await replay(recording, { ...setup, checkout, recalls: true });
      const describe = (tokens: number, against: number, maxRatio: number): string => {
        const text = `${formatCount(tokens)}, ${(tokens / against).toFixed(2)}×`;
        return checkout === ROOT ? judge(text, tokens <= against * maxRatio) : text;
      };
      const added = calm.fresh + tally.recalled;
      const read = describe(tally.fresh + tally.afterCompactions, usual, MAX_RECALL_RATIO.read);
      const waited = describe(Math.round(tally.freshMs / 1000 * setup.speeds.read), added, MAX_RECALL_RATIO.waited);
      rows.push([...describeSetup(setup), name, read, formatCount(added), waited]);
    }
  }
  printTable(["Window", "Kept", "With", "Read", "New", "Waited for"], rows);
}

function describeSetup({ window, keepRecentTokens }: Setup): string[] {
  return [window, keepRecentTokens].map(formatCount);
}

function describeTokens({ fresh, summaries, afterCompactions }: Tally): string[] {
  const ratio = (fresh + summaries + afterCompactions) / fresh;
  return [...[fresh, summaries, afterCompactions].map(formatCount), `${ratio.toFixed(2)}×`];
}

function describeWaits({ compactions, ahead, summariesMs, afterCompactionsMs }: Tally): string[] {
  const waits = [summariesMs, afterCompactionsMs, summariesMs + afterCompactionsMs];
  return [...[compactions, ahead].map(formatCount), ...waits.map((ms) => `${formatCount(Math.round(ms / 1000))} s`)];
}
