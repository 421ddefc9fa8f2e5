// How much longer pi on Node takes to start with the built package installed.

import { build, installPi, runPi, tarballSource } from "../../tests/support/node.ts";
import { Pi } from "../../tests/support/pi.ts";
import { Rpc } from "../../tests/support/rpc.ts";
import { judge, median, printTable } from "./table.ts";

const STARTS = 41;
const MAX_ADDED = 0.1;

/** From spawning pi to its first answer, with no other extension loaded. */
async function timeStart({ box }: Pi, command: string[], hasPackage: boolean): Promise<number> {
  const start = performance.now();
  const rpc = new Rpc([...command, "--mode", "rpc"], box.cwd, box.env, []);
  const commands = await rpc.send("get_commands");
  const elapsed = performance.now() - start;
  await rpc.close();
  if (JSON.stringify(commands).includes('"system-pin"') !== hasPackage) throw new Error("The wrong pi was timed.");
  return elapsed;
}

export async function benchStartup(): Promise<void> {
  const command = await installPi();
  await using alone = new Pi();
  await using ours = new Pi();
  await runPi(ours.box, command, "install", tarballSource(await build()));

  const times: [alone: number, ours: number][] = [];
  for (let round = 0; round < STARTS; round++) {
    times.push([await timeStart(alone, command, false), await timeStart(ours, command, true)]);
  }
  const [without, withPackage] = [0, 1].map((side) => median(times.map((pair) => pair[side])));
  const added = withPackage / without - 1;
  const ms = (time: number): string => `${time.toFixed(0)} ms`;
  printTable(["Start-up", "pi alone", "system-pin", "Added"], [
    [`Median of ${STARTS}`, ms(without), ms(withPackage), judge(`${(100 * added).toFixed(1)}%`, added < MAX_ADDED)],
    ["First after install", ...times[0].map(ms), ""],
  ]);
}
