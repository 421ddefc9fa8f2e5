// Runs real pi without and with the package, and shows how much of each request a provider could reuse.

import { newHeads, type Options, type Pi, start } from "../tests/support/pi.ts";
import type { Request } from "../tests/support/wire.ts";
import { TOOL_OUTPUT } from "../tests/support/samples.ts";

async function wakeUp(pi: Pi): Promise<string[]> {
  pi.order({ sections: { memory: "The user likes short answers." } });
  await pi.prompt(TOOL_OUTPUT);
  await pi.wake();
  await pi.prompt();
  return ["user prompt", "wake-up, turn 1", "wake-up, turn 2", "user prompt"];
}

async function record(scenario: (pi: Pi) => Promise<string[]>, options: Options) {
  await using pi = await start(options);
  return { labels: await scenario(pi), requests: pi.requests };
}

function reusable(requests: Request[], index: number): string {
  if (index === 0) return "-";
  return `${Math.floor(100 * requests[index].shared(requests[index - 1]) / requests[index - 1].bytes.length)}%`;
}

async function compare(title: string, scenario: (pi: Pi) => Promise<string[]>, version: string) {
  const [alone, ours] = await Promise.all([record(scenario, { version, parts: false }), record(scenario, { version })]);
  const row = (label: string, a: string, b: string) => console.log(label.padEnd(44) + a.padStart(9) + b.padStart(12));
  console.log();
  row(`${title}, pi ${version}`, "pi alone", "system-pin");
  ours.labels.forEach((label, i) =>
    row(`${String(i + 1).padStart(3)}  ${label}`, reusable(alone.requests, i), reusable(ours.requests, i))
  );
  const moved = newHeads(ours.requests);
  if (moved.length > 0) {
    console.error(`FAILED: the head moved at request ${moved.join(", ")}`);
    Deno.exitCode = 1;
  }
  console.log(`trim saves a net ${alone.requests[0].system.length - ours.requests[0].system.length} characters.`);
  return { alone: alone.requests, ours: ours.requests };
}

console.log("The share of the previous request that a provider can reuse");
await compare("An extension wakes the agent", wakeUp, "1.0.3");
