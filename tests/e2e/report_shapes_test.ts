// Where a request has not changed, the report names only the suspects that fit the shape of the misses.

import assert from "node:assert/strict";
import { readNewFile } from "../support/hosted.ts";
import { start, UNPRICED } from "../support/pi.ts";
import { cachesAtMost, cachesBlocks, FOUR_REPLICAS } from "../support/quirks.ts";
import { viewOf } from "../support/report.ts";

const SETUPS = {
  "the user's own server": { server: { name: "vllm" }, model: UNPRICED },
  "a provider": {},
};

/** What would have lost the whole cache, or all of the last run. */
const RULED_OUT = /subagent|calls a model|restart|slept|reasoning|another request took/i;
const ROUTING = /routing|routes|replica|balancer|another machine/i;

/** Plays six prompts with reasoning, of about 8,000 tokens each, and returns all that the user is told. */
async function work(quirks, { server, model }) {
  await using pi = await start({ server: { ...server, ...quirks }, model: { ...model, reasoning: true } });
  for (let run = 0; run < 6; run++) {
    const calls = ["A", "B"].map((name) => ({ thinking: "Let me see.", ...readNewFile(pi, `${name}${run}`, 300) }));
    await pi.prompt("Go on.", ...calls);
  }
  const warned = pi.notices.join("\n");
  const told = `${warned}\n${await viewOf(pi)}`;
  return { warned, told };
}

for (const [name, setup] of Object.entries(SETUPS)) {
  Deno.test(`on ${name}, a cache that ends at its last whole block is healthy`, async () => {
    const { warned, told } = await work(cachesBlocks(2_048), setup);
    assert.doesNotMatch(told, RULED_OUT);
    assert.doesNotMatch(told, ROUTING);
    assert.equal(warned, "");
  });

  Deno.test(`on ${name}, a cache that stops growing is shown by where it ends`, async () => {
    const { told } = await work(cachesAtMost(24_576), setup);
    assert.doesNotMatch(told, RULED_OUT);
    assert.doesNotMatch(told, ROUTING);
    assert.match(told, /24,576|24\.6k|25k/);
  });

  Deno.test(`on ${name}, a cache that ends a few requests back has routing as its suspect`, async () => {
    const { told } = await work(FOUR_REPLICAS, setup);
    assert.match(told, ROUTING);
    assert.doesNotMatch(told, RULED_OUT);
  });
}
