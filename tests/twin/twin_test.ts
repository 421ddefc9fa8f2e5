import assert from "node:assert/strict";
import fc from "fast-check";
import { seeded } from "../support/seed.ts";
import { expiryHistory, history, typingHistory } from "./history.ts";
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

const COMPACTION_BEFORE_EXPIRY = {
  ...PAUSE_THEN_COMPACTION,
  server: "Claude 4",
  neighbours: ["redacts the payload"],
  steps: [...Array(8).fill({ ...prompt("answer"), secret: true }), { kind: "expire" }, prompt("answer")],
};

const TYPING_ON_OLLAMA = {
  ...PAUSE_THEN_COMPACTION,
  server: "Ollama",
  neighbours: [],
  steps: [{ kind: "restartServer", pause: "typing" }, prompt("answer"), { kind: "newSession", pause: "typing" }],
};

/** A prefill without the neighbour's text would take the place of a cache that has it. */
const NEW_SESSION_BESIDE_ADDED_TEXT = {
  ...TYPING_ON_OLLAMA,
  neighbours: ["adds a block of empty lines to the payload's system prompt", "forces the prompt"],
  steps: [{ kind: "newSession", pause: "typing" }, prompt("answer")],
};

/** A package that did nothing would keep every rule, so the histories must have led to each kind of `expectedWork`. */
async function assertRules(histories, runs, examples, expectedWork) {
  const missing = new Set(expectedWork);
  const property = fc.asyncProperty(histories, async (history) => {
    const { fault, end } = await judge(history);
    assert.equal(JSON.stringify(fault), undefined);
    for (const kind of expectedWork) if (end[kind] > 0) missing.delete(kind);
  });
  await fc.assert(property, { ...seeded(runs), examples: examples.map((one) => [one]), includeErrorInReport: true });
  assert.deepEqual([...missing], []);
}

Deno.test("beside any neighbours, on any server, the user is never worse off than with pi alone", async () => {
  const examples = [PAUSE_THEN_COMPACTION, FAILED_SUMMARY_THEN_RESTART, PAUSE_WITH_THINKING_BUDGET];
  await assertRules(history, 100, examples, ["fromCache", "fromPause", "prefills", "notes"]);
});

Deno.test("nor for the prefills that typing starts", async () => {
  await assertRules(typingHistory, 25, [TYPING_ON_OLLAMA, NEW_SESSION_BESIDE_ADDED_TEXT], ["prefills", "openings"]);
});

Deno.test("nor for a compaction before an expiry, against a user who compacts by hand at that moment", async () => {
  await assertRules(expiryHistory, 20, [COMPACTION_BEFORE_EXPIRY], ["beforeExpiry"]);
});
