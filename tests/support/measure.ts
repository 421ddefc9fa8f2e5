// What the server read for a part of a scenario, with the package and with pi alone.

import { type Options, type Pi, start } from "./pi.ts";

/** The uncached tokens of all requests that `action` brings about, pi's own for a summary included. */
export async function countRead(pi: Pi, action: () => Promise<unknown>): Promise<number> {
  const before = pi.server.readings.size;
  await action();
  return [...pi.server.readings.values()].slice(before).reduce((sum, { read }) => sum + read, 0);
}

/** What the scenario returns with the package, and without. */
export async function measureTwins<Result>(options: Options, scenario: (pi: Pi) => Promise<Result>) {
  const play = async (options: Options): Promise<Result> => {
    await using pi = await start(options);
    return await scenario(pi);
  };
  const [ours, alone] = await Promise.all([play(options), play({ ...options, parts: false })]);
  return { ours, alone };
}
