// Plays a saved session through real pi again, and counts what a self-hosted server reads and the user waits for.

import { createHash } from "node:crypto";
import { appendFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { TOYS } from "../gguf.ts";
import { replay } from "./player.ts";
import { readRecording } from "./recording.ts";
import { printResults, readResults, type Result } from "./results.ts";
import { type Arm, ARMS, type Setup } from "./setup.ts";

const SERVERS = [...TOYS, "simulated"] as const;
const ALL_ARMS = Object.keys(ARMS) as Arm[];

const USAGE = `Usage: deno task bench replay FILE [--server ${SERVERS.join("|")}] [--thinking] [--recall] ` +
  "[--window TOKENS] [--keep TOKENS] [--read TOKENS_A_SECOND] [--write TOKENS_A_SECOND] [--turns COUNT] " +
  `[--only ${ALL_ARMS.join("|")}] [--save FILE] [--log FILE]`;

const OPTIONS = {
  server: { type: "string", default: "hybrid" },
  thinking: { type: "boolean", default: false },
  recall: { type: "boolean", default: false },
  window: { type: "string", default: "65536" },
  keep: { type: "string", default: "20000" },
  read: { type: "string", default: "500" },
  write: { type: "string", default: "30" },
  turns: { type: "string" },
  only: { type: "string" },
  save: { type: "string" },
  log: { type: "string" },
} as const;

export async function benchReplay(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({ args, allowPositionals: true, options: OPTIONS });
  if (positionals.length !== 1) throw new Error(USAGE);
  const setup: Setup = {
    server: readChoice(values.server, SERVERS),
    thinking: values.thinking,
    window: readCount(values.window),
    keepRecentTokens: readCount(values.keep),
    speeds: { read: readCount(values.read), write: readCount(values.write) },
    recalls: values.recall,
  };
  const arms = values.only === undefined ? ALL_ARMS : [readChoice(values.only, ALL_ARMS)];
  const recording = readRecording(positionals[0]);
  if (values.turns !== undefined) recording.turns.splice(readCount(values.turns));
  const hash = createHash("sha256").update(JSON.stringify(recording)).digest("hex");

  const results: Result[] = [];
  const save = (): void => values.save ? writeFileSync(values.save, JSON.stringify(results, null, 2)) : undefined;
  // A file that cannot be written should fail now, and not after a long run.
  save();
  for (const arm of arms) {
    console.log(`Replaying ${recording.turns.length} turns with ${ARMS[arm]}.`);
    const log = (line: object): void => {
      if (values.log) appendFileSync(values.log, JSON.stringify({ arm, ...line }) + "\n");
    };
    results.push({ recording: hash, setup, arm, ...await replay(recording, setup, arm, log) });
    save();
  }
  printResults(results);
}

/** Prints the tables of a replay from arms that were run and saved apart. */
export function benchCombine(paths: string[]): void {
  if (paths.length === 0) throw new Error("Usage: deno task bench combine FILE…");
  printResults(paths.flatMap(readResults));
}

function readCount(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new Error(`Expected a whole number above zero, got "${value}". ${USAGE}`);
  return Number(value);
}

function readChoice<Choice extends string>(value: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((one) => one === value);
  if (!choice) throw new Error(`Expected one of ${choices.join(", ")}, got "${value}". ${USAGE}`);
  return choice;
}
