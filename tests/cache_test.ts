// These tests go row by row through what the parts believe of a server's cache.

import assert from "node:assert/strict";
import { findTruncation } from "../lib/cache/truncation.ts";
import { findLifetime } from "../lib/cache/lifetime.ts";
import { measureLifetime } from "../lib/cache/pauses.ts";
import { findOutcome } from "../lib/cache/resumption.ts";
import { judgeCache } from "../lib/cache/state.ts";
import { assistant, user } from "./support/entries.ts";

const MINUTE = 60_000;

Deno.test("a cache is gone only after a stated lifetime, and doubtful after any other", () => {
  const ROWS = [
    { holder: { model: "a/b", promptCache: { short: 300 } }, minutes: 6, state: "gone" },
    { holder: { model: "a/claude", promptCache: { short: 600 } }, minutes: 6, state: "cached" },
    { holder: { model: "anthropic/claude" }, minutes: 6, state: "doubtful" },
    { holder: { model: "anthropic/claude", retention: "long" }, minutes: 59, state: "cached" },
    { holder: { model: "a/claude", retention: "long" }, minutes: 59, state: "doubtful" },
    { holder: { model: "openai/gpt-5.6" }, minutes: 29, state: "cached" },
    { holder: { model: "openai/gpt-5.6", isSubscription: true }, minutes: 6, state: "doubtful" },
    { holder: { model: "a/gpt-5.6" }, minutes: 6, state: "doubtful" },
    { holder: { model: "a/claude", server: "llama.cpp" }, minutes: 6000, state: "cached" },
    { holder: { model: "a/b" }, minutes: 4, state: "cached" },
    { holder: { model: "a/b" }, minutes: 6, state: "doubtful" },
  ];
  for (const { holder, minutes, state } of ROWS) {
    const cache = judgeCache({ lifetime: findLifetime(holder), last: { at: 0, tokens: 1 } }, minutes * MINUTE);
    assert.equal(cache.state, state, `${JSON.stringify(holder)} is ${cache.state} after ${minutes} min.`);
  }
});

Deno.test("a prompt that has not grown was truncated, unless most of it is cached or reasoning was dropped", () => {
  const growth = { before: 20_000, added: 3_000, reasoning: 0, head: 2_000 };
  const find = (usage, change) => findTruncation({ ...growth, ...change }, assistant(0, usage).usage);
  assert.equal(find({ input: 21_000, cacheRead: 2_000 }), undefined);
  assert.equal(find({ input: 17_900, cacheRead: 2_000 }), "cut");
  assert.equal(find({ input: 900, cacheRead: 19_000 }), undefined);
  assert.equal(find({ input: 17_900, cacheRead: 2_000 }, { reasoning: 4_000 }), undefined);
  assert.equal(find({ input: 19_500, cacheRead: 2_000 }, { total: 23_000 }), "possible-cut");
  assert.equal(find({ input: 10 }), undefined);
});

const hit = (minutes) => ({ ms: minutes * MINUTE, wasMissed: false });
const miss = (minutes) => ({ ms: minutes * MINUTE, wasMissed: true });

const PAUSES = {
  "without pauses, the expected lifetime holds": { pauses: [], minutes: 5 },
  "a miss shortens the lifetime": { pauses: [miss(2.5)], minutes: 2 },
  "a miss after seconds says nothing of time": { pauses: [miss(0.5)], minutes: 5 },
  "a hit lengthens the lifetime": { pauses: [hit(20)], minutes: 20 },
  "a miss limits what a hit has shown": { pauses: [miss(10), hit(20)], minutes: 8 },
  "a miss after the expected end leaves that end": { pauses: [miss(5.5)], minutes: 5 },
  "two hits do not outweigh a miss": { pauses: [miss(2.5), hit(3), hit(3)], minutes: 2 },
  "three hits outweigh a miss": { pauses: [miss(2.5), hit(3), hit(3), hit(3)], minutes: 5 },
};

for (const [name, { pauses, minutes }] of Object.entries(PAUSES)) {
  Deno.test(name, () => assert.equal(measureLifetime(pauses, 5 * MINUTE), minutes * MINUTE));
}

Deno.test("the server's word comes before any lifetime", () => {
  const evidence = { lifetime: findLifetime({ model: "a/b" }), last: { at: 0, tokens: 1 } };
  assert.equal(judgeCache({ ...evidence, said: { loss: "sleep" } }, MINUTE).reason, "sleep");
  assert.equal(judgeCache({ ...evidence, said: { expiresAt: 60 * MINUTE } }, 30 * MINUTE).state, "cached");
  assert.equal(judgeCache({ ...evidence, said: { expiresAt: MINUTE } }, 2 * MINUTE).reason, "unload");
});

Deno.test("where the cache ends after a run with reasoning shows what the server does at such a prompt", () => {
  const content = [{ type: "thinking", thinking: "Hm." }];
  const run = [user(0, "A"), assistant(1, { input: 5_000, content }), assistant(2, { input: 4_000, cacheRead: 5_000 })];
  const find = (shape, cacheRead) => {
    const messages = [...run, user(3, "B"), assistant(4, { input: 9_100 - cacheRead, cacheRead })];
    const branch = messages.map((message) => ({ type: "message", message }));
    return findOutcome(shape, branch, { model: `${run[1].provider}/${run[1].model}`, lifetimeMs: Infinity });
  };
  assert.equal(find("prompt-after-earlier-reasoning", 9_000), "resumes");
  assert.equal(find("prompt-after-earlier-reasoning", 5_000), "rewinds");
  assert.equal(find("prompt-after-earlier-reasoning", 0), "restarts");
  assert.equal(find("tool-result", 0), "resumes");
  assert.equal(find("prompt", 5_000), "resumes");
  assert.equal(find("prompt", 0), undefined);
});
