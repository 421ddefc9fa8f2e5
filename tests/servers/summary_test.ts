// A summary is written in a pause, also on models that can rewind only to a checkpoint.

import assert from "node:assert/strict";
import { startLlama, startPi, SUMMARY } from "./support/pi.ts";
import { approach, COMPACTING, growTo, KEPT_TOKENS } from "./support/threshold.ts";
import { FEW_TOKENS, listSummaryRequests, submit, work } from "./support/user.ts";

const countSummaries = (pi) => listSummaryRequests(pi).length + pi.server.summaries.length;
const findCompaction = (pi) => pi.entries.findLast(({ type }) => type === "compaction");

/** It takes the conversation past the threshold, and returns how many summaries the user had to wait for. */
async function crossThreshold(pi, tokensPast) {
  const earlier = countSummaries(pi);
  await growTo(pi, -tokensPast);
  assert(findCompaction(pi), "pi did not compact");
  return countSummaries(pi) - earlier;
}

const CASES = [
  { name: "Qwen3.5 with thinking off", toy: "hybrid", template: "qwen", thinking: false },
  { name: "Qwen3.5 with thinking on", toy: "hybrid", template: "qwen", thinking: true },
  { name: "Gemma 4 with thinking on", toy: "window", template: "gemma", thinking: true },
];

for (const { name, toy, template, thinking } of CASES) {
  Deno.test(`on ${name}, a summary from a pause costs the next prompt nothing, and pi compacts with it`, async () => {
    await using llama = await startLlama({ toy, template });
    await using pi = await startPi(llama, { ...COMPACTING, thinking });
    await approach(pi, 2_500);
    await pi.rest();
    assert.equal(countSummaries(pi), 1);

    const wait = await work(pi, 500);
    assert(wait < FEW_TOKENS, `The prompt read ${wait}`);
    await pi.rest();
    assert.equal(await crossThreshold(pi, 1_000), 0);
    assert(findCompaction(pi).summary.startsWith(SUMMARY));
    assert.doesNotMatch(pi.notices.join("\n"), /for a week/);
  });
}

Deno.test("with pi alone the user waits for that summary", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama, { ...COMPACTING, parts: false });
  await approach(pi, 2_500);
  assert(await crossThreshold(pi, 1_000) > 0);
});

Deno.test("a summary that has aged is written again in a later pause", async () => {
  await using llama = await startLlama({ toy: "dense", template: "keeping" });
  await using pi = await startPi(llama, COMPACTING);
  await approach(pi, KEPT_TOKENS - 700);
  await pi.rest();
  assert.equal(countSummaries(pi), 1);
  await growTo(pi, 500);
  await pi.rest();
  assert.equal(countSummaries(pi), 2);

  // With the first summary, pi would have to keep over half as much again as it means to.
  assert.equal(await crossThreshold(pi, 4_000), 0);
  await pi.rest();
  assert(await submit(pi) < FEW_TOKENS);
});
