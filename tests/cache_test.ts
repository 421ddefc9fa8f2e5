// What the parts believe of a server's cache, row by row.

import assert from "node:assert/strict";
import { findTruncation } from "../lib/cache/truncation.ts";
import { findLifetime } from "../lib/cache/lifetime.ts";
import { observeHabit } from "../lib/cache/reasoning.ts";
import { judgeCache } from "../lib/cache/state.ts";
import { assistant } from "./support/entries.ts";

const MINUTE = 60_000;

Deno.test("a cache is gone only after a stated lifetime, and doubtful after any other", () => {
  const ROWS = [
    [{ model: "a/b", promptCache: { short: 300 } }, 6, "gone"],
    [{ model: "a/claude", promptCache: { short: 600 } }, 6, "cached"],
    [{ model: "a/claude" }, 6, "doubtful"],
    [{ model: "a/claude", retention: "long" }, 59, "cached"],
    [{ model: "a/claude", server: "llama.cpp" }, 6000, "cached"],
    [{ model: "a/b" }, 9, "cached"],
    [{ model: "a/b" }, 11, "doubtful"],
  ];
  const judge = ([holder, minutes]) =>
    judgeCache({ lifetime: findLifetime(holder), last: { at: 0, tokens: 1 } }, minutes * MINUTE).state;
  assert.deepEqual(ROWS.map(judge), ROWS.map((row) => row[2]));
});

Deno.test("a prompt that has not grown is a cut, unless most of it is cached or reasoning was dropped", () => {
  const growth = { before: 20_000, added: 3_000, reasoning: 0, head: 2_000 };
  const ROWS = [
    [{}, { input: 21_000, cacheRead: 2_000 }, undefined],
    [{}, { input: 17_900, cacheRead: 2_000 }, "cut"],
    [{}, { input: 900, cacheRead: 19_000 }, undefined],
    [{ reasoning: 4_000 }, { input: 17_900, cacheRead: 2_000 }, undefined],
    [{ total: 23_000 }, { input: 19_500, cacheRead: 2_000 }, "possible-cut"],
    [{}, { input: 10 }, undefined],
  ];
  const found = ROWS.map(([change, usage]) => findTruncation({ ...growth, ...change }, assistant(0, usage).usage));
  assert.deepEqual(found, ROWS.map((row) => row[2]));
});

Deno.test("where the cache ends after a run with reasoning shows what the server does with that", () => {
  const content = [{ type: "thinking", thinking: "Hm." }];
  const run = [assistant(0, { input: 5_000, content }), assistant(1, { input: 4_000, cacheRead: 5_000 })];
  const habit = (cacheRead, server) => observeHabit(run, assistant(2, { input: 100, cacheRead }), server);
  const found = [habit(9_000), habit(5_000), habit(0, "llama.cpp"), habit(0)];
  assert.deepEqual(found, ["keeps", "winds-back", "restarts", undefined]);
});
