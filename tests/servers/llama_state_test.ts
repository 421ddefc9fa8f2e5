// llama-server tells of its restarts, its sleep, its progress and its window, so none of them is guessed.

import assert from "node:assert/strict";
import { viewOf } from "../support/report.ts";
import { startLlama, startPi } from "./support/pi.ts";
import { FEW_TOKENS, submit, work } from "./support/user.ts";

const LOSSES = { restart: (llama) => llama.start(), sleep: (llama) => llama.fallAsleep() };

for (const [loss, lose] of Object.entries(LOSSES)) {
  Deno.test(`a ${loss} between a prefill and its prompt does not end the work in pauses`, async () => {
    await using llama = await startLlama({ sleeps: true });
    await using pi = await startPi(llama, { thinking: true });
    for (const tokens of [4_500, 4_500]) {
      await work(pi, tokens);
      await pi.rest();
    }
    await lose(llama);
    assert(await work(pi, 4_500) > 9_000);
    await pi.rest();

    assert.doesNotMatch(pi.notices.join("\n"), /for a week/);
    const wait = await submit(pi);
    assert(wait < FEW_TOKENS, `The prompt read ${wait}`);
  });

  Deno.test(`/system-pin does not call the conversation cached after a ${loss}`, async () => {
    await using llama = await startLlama({ template: "keeping", sleeps: true });
    await using pi = await startPi(llama);
    await work(pi, 4_500);
    await pi.rest();
    assert.match(await viewOf(pi), /tokens cached/);

    await lose(llama);
    const view = await viewOf(pi);
    assert.doesNotMatch(view, /tokens cached/);
    assert.match(view, { restart: /restart/, sleep: /sleep|slept/ }[loss]);
    assert.equal(await llama.isAsleep(), loss === "sleep");
  });
}

Deno.test("progress is asked for from the first request to a server that was not known", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama);
  await using alone = await startPi(llama, { parts: false });

  assert.equal((await pi.prompt()).body.return_progress, true);
  assert.equal((await alone.prompt()).body.return_progress, undefined);
});

Deno.test("a warning gives llama-server's window before the first reply, if pi counts on a larger one", async () => {
  await using llama = await startLlama({ context: 8_192 });
  await using pi = await startPi(llama, { model: { contextWindow: 128_000 } });
  let notices;
  await pi.prompt("Hello.", () => void (notices = pi.notices));
  assert.match(notices.join("\n"), /8,?192.*128,?000.*contextWindow/);
});
