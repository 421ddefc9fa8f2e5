// These helpers set up a hosted model with a stated cache lifetime, and let time pass.

import assert from "node:assert/strict";
import type { Options, Pi } from "./pi.ts";
import { lines } from "./samples.ts";
import { call, type Reply } from "./server.ts";

/** This model is priced and billed like Claude Opus. */
export function hosted(model: object = {}): Options {
  const cost = { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 };
  return {
    api: "anthropic-messages",
    server: { billsWrites: true },
    model: { cost, promptCache: { short: 300, long: 3600 }, ...model },
    settings: { cacheWarming: "idle", compaction: { enabled: false } },
  };
}

/** Sets the clocks of an embedded pi and of its server forward. */
export function skip(pi: Pi, seconds: number): void {
  pi.skip(seconds);
  pi.server.skippedMs += 1000 * seconds;
}

/** Makes everything in the session file `seconds` older. */
export function age(pi: Pi, seconds: number): void {
  pi.rewrite((entries) => {
    for (const entry of entries) {
      entry.timestamp = new Date(Date.parse(entry.timestamp) - 1000 * seconds).toISOString();
      if (entry.type === "message") entry.message.timestamp -= 1000 * seconds;
    }
  });
}

/** Resumes the session after a pause, in which the server has dropped its cache. */
export function pause(pi: Pi, seconds: number): Promise<void> {
  return pi.restart({}, () => {
    age(pi, seconds);
    pi.server.cache.clear();
  });
}

export function assertNear(estimate: number, actual: number): void {
  assert(Math.abs(estimate / actual - 1) < 0.15, `${estimate} against ${actual}`);
}

/** Returns a call that reads a new file of `count` lines, at about 14 tokens a line. */
export function readNewFile(pi: Pi, name: string, count: number): Reply {
  pi.box.write(`project/${name}.txt`, lines(count, name));
  return call("read", { path: `${name}.txt` });
}
