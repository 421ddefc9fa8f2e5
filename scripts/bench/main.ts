// Runs the named benchmarks, or all of them. It exits non-zero if one cannot run or misses its target.

import { cpus } from "node:os";
import { describeError } from "../../lib/text.ts";
import { benchCache } from "./cache.ts";
import { benchOverhead } from "./overhead.ts";
import { benchStartup } from "./startup.ts";

const BENCHMARKS = new Map([["cache", benchCache], ["overhead", benchOverhead], ["startup", benchStartup]]);

const known = [...BENCHMARKS.keys()];
const unknown = Deno.args.find((name) => !BENCHMARKS.has(name));
if (unknown !== undefined) {
  console.error(`Cannot run the benchmark "${unknown}": expected one of ${known.join(", ")}.`);
  Deno.exit(2);
}

console.log(`${cpus().length} cores of ${cpus()[0].model}, ${Deno.build.os}`);
for (const name of Deno.args.length > 0 ? Deno.args : known) {
  try {
    await BENCHMARKS.get(name)!();
  } catch (error) {
    console.error(describeError(error));
    Deno.exitCode = 1;
  }
}
