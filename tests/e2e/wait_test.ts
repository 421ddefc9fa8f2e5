// The status line shows the wait while the provider works through a prompt that it has not cached.

import assert from "node:assert/strict";
import { assertNear } from "../support/hosted.ts";
import { start, UNPRICED } from "../support/pi.ts";
import { afterWait } from "../support/report.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";

const shownTokens = (pi) => parseFloat(pi.statuses.findLast(Boolean).match(/~([\d.]+)k/)[1]) * 1000;

Deno.test("the wait is sized rightly when a compaction keeps messages that the one before had kept", async () => {
  const compaction = { enabled: false, keepRecentTokens: 18_000 };
  await using pi = await start({ parts: ["report"], settings: { compaction } });
  for (const word of "ABCDEFGHI") await pi.prompt(lines(260, word));
  for (const word of "JK") {
    await pi.compact();
    const request = await pi.prompt(lines(260, word), afterWait(pi));
    assertNear(shownTokens(pi), pi.server.readings.get(request).read);
  }
});

/** This extension lets earlier timers go off, and then returns a payload with another start at each request. */
function slowMeddler(pi) {
  let count = 0;
  pi.on("before_provider_request", async ({ payload }) => {
    await new Promise((resolve) => setTimeout(resolve));
    return { ...payload, messages: payload.messages.toSpliced(1, 0, { role: "user", content: `Call ${count++}.` }) };
  });
}

for (const last of [false, true]) {
  Deno.test(`the wait shows for the edit of a slow extension that loads ${last ? "earlier" : "later"}`, async () => {
    await using pi = await start({ extensions: [slowMeddler], last });
    await pi.prompt(TOOL_OUTPUT);
    const request = await pi.prompt("Go on.", afterWait(pi));
    assertNear(shownTokens(pi), pi.server.readings.get(request).read);
    assert.equal(pi.statuses.at(-1), undefined);
  });
}

Deno.test("no wait shows for kept messages that the server has prefilled", async () => {
  const promptAfterCompaction = async (parts) => {
    const settings = { compaction: { enabled: false, keepRecentTokens: 5000 } };
    await using pi = await start({ model: UNPRICED, server: { name: "llama.cpp" }, settings, parts });
    for (const word of "ABC") await pi.prompt(lines(600, word));
    await pi.compact();
    await pi.rest();
    const earlier = pi.statuses.length;
    const request = await pi.prompt("Go on.", () => pi.catchUp());
    const showsWait = pi.statuses.slice(earlier).some((text) => text?.includes(" uncached tokens: "));
    return { readsMuch: pi.server.readings.get(request).read > 100, showsWait };
  };
  assert.deepEqual(await promptAfterCompaction(undefined), { readsMuch: false, showsWait: false });
  assert.deepEqual(await promptAfterCompaction(["summary", "report"]), { readsMuch: true, showsWait: true });
});
