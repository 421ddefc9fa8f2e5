// Runs the named benchmarks, or all that need no input. It exits non-zero if one cannot run or misses its target.

import { cpus } from "node:os";
import process from "node:process";
import { describeError } from "../../lib/text.ts";
import { benchCache } from "./cache.ts";
import { benchModel } from "./model/main.ts";
import { benchOverhead } from "./overhead.ts";
import { benchPauses } from "./pauses/main.ts";
import { benchCombine, benchReplay } from "./replay/main.ts";

const BENCHMARKS = new Map([
  ["cache", benchCache],
  ["overhead", benchOverhead],
]);

/** Each takes the rest of the command line. */
const WITH_INPUT = new Map<string, (args: string[]) => void | Promise<void>>([
  ["replay", benchReplay],
  ["combine", benchCombine],
  ["pauses", benchPauses],
  ["model", benchModel],
]);

function pick([first, ...rest]: string[]): (() => void | Promise<void>)[] {
  const withInput = WITH_INPUT.get(first);
  if (withInput) return [() => withInput(rest)];
  if (first === undefined) return [...BENCHMARKS.values()];
  return [first, ...rest].map((name) => BENCHMARKS.get(name) ?? refuse(name));
}

function refuse(name: string): never {
  const known = [...BENCHMARKS.keys(), ...WITH_INPUT.keys()];
  console.error(`Cannot run the benchmark "${name}": expected one of ${known.join(", ")}.`);
  Deno.exit(2);
}

const picked = pick(Deno.args);
console.log(`${cpus().length} cores of ${cpus()[0].model}, ${Deno.build.os}`);
for (const benchmark of picked) {
  try {
    await benchmark();
  } catch (error) {
    console.error(describeError(error));
    process.exitCode = 1;
  }
}
