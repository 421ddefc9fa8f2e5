// Some chat templates rewrite the last run at each prompt, and a prefill then reads that run in the pause.

import assert from "node:assert/strict";
import { kindsIn, viewOf } from "../support/report.ts";
import { isPrefill, startLlama, startPi } from "./support/pi.ts";
import { FEW_TOKENS, listPrefills, submit, work } from "./support/user.ts";

/** The second run has only a little more than a prompt may read. */
const RUNS = [2_500, 800, 1_500];
const WRONG_SUSPECTS = /restart|slept|another (request|client)|for a week/;

/** It returns the tokens that the prompt after each run has read. */
async function converse(pi) {
  const waits = [];
  for (const tokens of RUNS) {
    waits.push(await work(pi, tokens));
    await pi.rest();
  }
  return [...waits.slice(1), await submit(pi)];
}

/** With thinking off, Gemma 4 changes only the end of the last request, which costs pi alone little. */
const CASES = [
  { name: "Qwen3.5", toy: "hybrid", template: "qwen", thinking: false, rewritesRun: true },
  { name: "Qwen3.5", toy: "hybrid", template: "qwen", thinking: true, rewritesRun: true },
  { name: "Gemma 4", toy: "window", template: "gemma", thinking: false, rewritesRun: false },
  { name: "Gemma 4", toy: "window", template: "gemma", thinking: true, rewritesRun: true },
];

for (const { name, toy, template, thinking, rewritesRun } of CASES) {
  Deno.test(`on ${name} with thinking ${thinking ? "on" : "off"}, a prompt after a pause reads little`, async () => {
    await using llama = await startLlama({ toy, template });
    await using pi = await startPi(llama, { thinking });
    const waits = await converse(pi);
    assert(Math.max(...waits) < FEW_TOKENS, `The prompts read ${waits}`);
    assert.doesNotMatch(pi.notices.join("\n"), WRONG_SUSPECTS);
    assert.doesNotMatch(await viewOf(pi), WRONG_SUSPECTS);
    if (!rewritesRun) return;

    assert(pi.statuses.some((text) => /^prefilling ~[\d.]+k tokens$/.test(text)));
    await using alone = await startPi(llama, { thinking, parts: false });
    const waitsAlone = await converse(alone);
    assert(Math.min(...waitsAlone) > FEW_TOKENS, `With pi alone they read ${waitsAlone}`);
  });
}

Deno.test("a prompt that comes during a prefill waits for little more than with pi alone", async () => {
  await using llama = await startLlama();
  const held = Promise.withResolvers();
  const onReading = (request) => isPrefill(request) && held.promise;
  await using pi = await startPi(llama, { server: { onReading } });
  await work(pi, 3_000);
  await pi.until("the prefill began", () => listPrefills(pi).length > 0);
  const submitted = submit(pi);
  await pi.until("the prompt waited", () => pi.idleWork === "awaited").finally(held.resolve);
  const wait = await submitted + pi.readFor(listPrefills(pi)[0]);

  await using alone = await startPi(llama, { parts: false });
  await work(alone, 3_000);
  const waitAlone = await submit(alone);
  assert(wait < waitAlone + FEW_TOKENS, `It waited for ${wait} tokens, and pi alone for ${waitAlone}`);
});

Deno.test("without a prefill, a run that Qwen3.5 rewrites with thinking off is put down to the template", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama, { settings: { systemPin: { warm: false } } });
  await work(pi, 5_000);
  await pi.rest();
  assert(await submit(pi) > 5_000);

  const view = await viewOf(pi);
  assert.equal((await kindsIn(pi)).length, 1);
  assert.match(view, /template/);
  assert.doesNotMatch(view, WRONG_SUSPECTS);
  assert.doesNotMatch(pi.notices.join("\n"), WRONG_SUSPECTS);
});

for (const thinking of [false, true]) {
  Deno.test(`a template that rewrites nothing gets no prefill with thinking ${thinking ? "on" : "off"}`, async () => {
    // Without checkpoints, a needless prefill would cost the whole cache.
    await using llama = await startLlama({ template: "keeping", flags: ["--ctx-checkpoints", "0"] });
    await using pi = await startPi(llama, { thinking });
    await using alone = await startPi(llama, { thinking, parts: false });
    const waits = await converse(pi);

    assert.equal(listPrefills(pi).length, 0);
    assert.deepEqual(waits, await converse(alone));
    assert(Math.max(...waits) < FEW_TOKENS);
  });
}

const redact = (value) => JSON.parse(JSON.stringify(value).replaceAll("short", "[redacted]"));

const EDITORS = {
  messages: (pi) => pi.on("context", ({ messages }) => ({ messages: redact(messages) })),
  payloads: (pi) => pi.on("before_provider_request", ({ payload }) => redact(payload)),
};

for (const [what, editor] of Object.entries(EDITORS)) {
  Deno.test(`a prefill works beside an extension that edits ${what}, and holds nothing that it took out`, async () => {
    await using llama = await startLlama();
    await using pi = await startPi(llama, { extensions: [editor] });
    const waits = await converse(pi);

    assert(Math.max(...waits) < FEW_TOKENS, `The prompts read ${waits}`);
    assert.match(listPrefills(pi)[0].raw, /function \[redacted\]/);
    assert(pi.requests.every(({ raw }) => !raw.includes("function short")));
  });
}
