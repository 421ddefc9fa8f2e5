// A summary that misses the cache costs several times pi's own, so summary asks only on good evidence.

import assert from "node:assert/strict";
import { CLAUDE, GPT } from "../support/catalogue.ts";
import { readNewFile, skip } from "../support/hosted.ts";
import { countRead, measureTwins } from "../support/measure.ts";
import { UNPRICED } from "../support/pi.ts";
import { dropsReasoning, forgetsAfter, RESUMES_FROM_END } from "../support/quirks.ts";
import { EMBEDDED_ONLY } from "../support/versions.ts";

/** This run adds about 22,000 tokens, nearly all in tool results, which pi's own summary shortens. */
function work(pi, name, thinking) {
  const calls = [1, 2, 3, 4].map((part) => ({ thinking, ...readNewFile(pi, `${name}${part}`, 420) }));
  return pi.prompt(`Read ${name}.`, ...calls, { thinking, text: "Done." });
}

async function converse(pi, thinking) {
  for (const name of ["A", "B", "C"]) await work(pi, name, thinking);
}

const FORGETFUL = { server: forgetsAfter(5), model: UNPRICED };

const compact = (pi) => countRead(pi, () => pi.compact());

function assertNoMore({ ours, alone }) {
  assert(ours <= alone, `/compact read ${ours} tokens, and with pi alone ${alone}`);
}

function assertGain({ ours, alone }) {
  assert(ours < alone / 4, `/compact read ${ours} tokens, and with pi alone ${alone}`);
}

function compactAfter(minutes) {
  return async (pi) => {
    await converse(pi);
    skip(pi, 60 * minutes);
    return await compact(pi);
  };
}

Deno.test("six minutes on, a server that forgets after five reads no more for /compact", EMBEDDED_ONLY, async () => {
  assertNoMore(await measureTwins(FORGETFUL, compactAfter(6)));
});

Deno.test("a model's name does not outweigh three pauses in which it lost its cache", EMBEDDED_ONLY, async () => {
  const id = "gpt-5.6-sol";
  const options = { ...FORGETFUL, model: { ...UNPRICED, id }, settings: { defaultModel: id } };
  const reads = await measureTwins(options, async (pi) => {
    for (const name of ["A", "B", "C", "D"]) {
      await work(pi, name);
      skip(pi, 60 * 7);
    }
    assert.equal(pi.requests[0].body.model, id);
    return await compact(pi);
  });
  assertNoMore(reads);
});

const MLX = { server: { ...RESUMES_FROM_END, render: dropsReasoning }, model: { ...UNPRICED, reasoning: true } };

/** The last run is short, so its dropped reasoning would cost little on a server that can rewind. */
Deno.test("a server that reads everything again at each prompt reads no more for /compact", async () => {
  const reads = await measureTwins(MLX, async (pi) => {
    await converse(pi, "Let me see.");
    await pi.prompt("Check.", { thinking: "Let me see.", ...readNewFile(pi, "Small", 10) });
    return await compact(pi);
  });
  assertNoMore(reads);
});

const HOLDING = {
  "a server that forgets after five minutes": FORGETFUL,
  "a server that resumes only from the end, without reasoning": { server: RESUMES_FROM_END, model: UNPRICED },
};

for (const [name, options] of Object.entries(HOLDING)) {
  Deno.test(`two minutes on, /compact still comes from the cache of ${name}`, EMBEDDED_ONLY, async () => {
    assertGain(await measureTwins(options, compactAfter(2)));
  });
}

for (const hosted of [CLAUDE, GPT]) {
  Deno.test(`two minutes on, /compact still comes from the cache of ${hosted.model.name}`, EMBEDDED_ONLY, async () => {
    const reads = await measureTwins(hosted, async (pi) => {
      // With prices it pays only where pi's own request would keep a fair part of each tool result.
      for (let run = 0; run < 12; run++) await pi.prompt("Read on.", readNewFile(pi, `Part${run}`, 100));
      skip(pi, 60 * 2);
      return await compact(pi);
    });
    assertGain(reads);
  });
}
