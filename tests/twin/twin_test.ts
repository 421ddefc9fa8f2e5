import assert from "node:assert/strict";
import fc from "fast-check";
import { seeded } from "../support/seed.ts";
import { history } from "./history.ts";
import { judge } from "./rules.ts";

const prompt = (ends, pause) => ({ kind: "prompt", size: 200, turns: [], ends, pause });

/** Few random histories get as far as using a summary from a pause. */
const PAUSE_THEN_COMPACTION = {
  api: "openai-completions",
  model: "folding",
  server: "llama.cpp",
  summaries: "good",
  insist: [],
  trims: false,
  neighbours: ["has a clock"],
  steps: [prompt("answer"), prompt("nearly full", "alone"), prompt("full window")],
};

/** Several runs without a pause come before it, and the request that rewinds the cache must not wait for theirs. */
const FAILED_SUMMARY_THEN_RESTART = {
  ...PAUSE_THEN_COMPACTION,
  server: "cannot rewind",
  summaries: "chat",
  neighbours: [],
  steps: [
    ...Array(4).fill({ ...prompt("answer"), size: 1 }),
    prompt("nearly full", "alone"),
    { kind: "restart" },
    prompt("answer"),
  ],
};

const PAUSE_WITH_THINKING_BUDGET = {
  ...PAUSE_THEN_COMPACTION,
  api: "anthropic-messages",
  reasons: true,
  server: "cannot rewind",
  neighbours: [],
  steps: [prompt("nearly full", "alone"), prompt("answer")],
};

const examples = [[PAUSE_THEN_COMPACTION], [FAILED_SUMMARY_THEN_RESTART], [PAUSE_WITH_THINKING_BUDGET]];

Deno.test("beside any neighbours, on any server, the user is never worse off than with pi alone", async () => {
  const work = { fromCache: 0, fromPause: 0, prefills: 0, notes: 0 };
  const property = fc.asyncProperty(history, async (history) => {
    const { fault, end } = await judge(history);
    assert.equal(JSON.stringify(fault), undefined);
    for (const kind of Object.keys(work)) work[kind] += end[kind];
  });
  await fc.assert(property, { ...seeded(100), examples, includeErrorInReport: true });
  // A package that did nothing would pass too.
  assert(Object.values(work).every((count) => count > 0), JSON.stringify(work));
});
