// What the footer shows while the provider works through a prompt that it has not cached.

import assert from "node:assert/strict";
import { start } from "../support/pi.ts";
import { lines } from "../support/samples.ts";

const shownTokens = (pi) => parseFloat(pi.statuses.findLast(Boolean).match(/~([\d.]+)k/)[1]) * 1000;

function assertNear(estimate, actual) {
  assert(Math.abs(estimate / actual - 1) < 0.15, `${estimate} against ${actual}`);
}

Deno.test("the wait is sized rightly when a compaction keeps messages that the one before had kept", async () => {
  const compaction = { enabled: false, keepRecentTokens: 18_000 };
  await using pi = await start({ parts: ["report"], settings: { compaction } });
  for (const word of "ABCDEFGHI") await pi.prompt(lines(260, word));
  for (const word of "JK") {
    await pi.compact();
    const request = await pi.prompt(lines(260, word));
    assertNear(shownTokens(pi), pi.server.readings.get(request).read);
  }
});
