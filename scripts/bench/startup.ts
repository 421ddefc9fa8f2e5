// How much longer pi on Node takes to start with the package installed.

import { readFileSync } from "node:fs";
import { build, installPi, runPi, tarballSource } from "../../tests/support/node.ts";
import { Pi } from "../../tests/support/pi.ts";
import { Rpc } from "../../tests/support/rpc.ts";
import { ROOT } from "../../tests/support/sandbox.ts";
import { judge, printTable } from "./table.ts";

const STARTS = 21;
const MAX_ADDED = 0.1;

/** Has Node save the processor time of its main thread as it exits. */
const STOPWATCH = `process.on("exit", () => {
  const { user, system } = process.threadCpuUsage();
  require("node:fs").writeFileSync(process.env.SPENT_MS_FILE, String((user + system) / 1000));
});`;

/** pi starts, answers one command and quits. */
async function timeStart({ box }: Pi, command: string[], hasPackage: boolean): Promise<number> {
  const file = box.path("spent");
  const stopwatch = box.write("stopwatch.cjs", STOPWATCH);
  // pi keeps what it has compiled in TMPDIR.
  const env = { ...box.env, TMPDIR: box.dir, SPENT_MS_FILE: file, NODE_OPTIONS: `--require "${stopwatch}"` };
  const rpc = new Rpc([...command, "--mode", "rpc"], box.cwd, env, []);
  const commands = await rpc.send("get_commands");
  await rpc.close();
  if (JSON.stringify(commands).includes('"system-pin"') !== hasPackage) throw new Error("The wrong pi was timed.");
  return Number(readFileSync(file, "utf8"));
}

export async function benchStartup(): Promise<void> {
  const command = await installPi();
  await using none = new Pi();
  await using empty = new Pi({ files: { "agent/extensions/empty.ts": "export default () => {};" } });
  await using tarball = new Pi();
  await using folder = new Pi();
  await runPi(tarball.box, command, "install", tarballSource(await build()));
  await runPi(folder.box, command, "install", ROOT);

  const subjects = [
    { name: "No extension", pi: none },
    { name: "An empty extension", pi: empty },
    { name: "system-pin, from the tarball", pi: tarball },
    { name: "system-pin, from a folder", pi: folder },
  ].map((subject) => ({ ...subject, times: [] as number[] }));
  for (let round = 0; round < STARTS; round++) {
    for (const { pi, times } of subjects) times.push(await timeStart(pi, command, pi === tarball || pi === folder));
  }

  // pi loads a compiler for its first extension, whichever that is. A busy machine only ever makes a start slower.
  const baseline = Math.min(...subjects[1].times);
  const ms = (time: number): string => `${time.toFixed(0)} ms`;
  const rows = subjects.map(({ name, pi, times }) => {
    const fastest = Math.min(...times);
    const added = fastest / baseline - 1;
    const share = `${(100 * added).toFixed(1)}%`;
    return [name, ms(fastest), judge(share, pi !== tarball || added < MAX_ADDED), ms(times[0])];
  });
  printTable(["Start-up with", `Fastest of ${STARTS}`, "Against an empty one", "The first"], rows);
}
