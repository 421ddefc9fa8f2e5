// What the footer shows while the provider works through a prompt that it has not cached.

import { assertNear } from "../support/hosted.ts";
import { start } from "../support/pi.ts";
import { lines } from "../support/samples.ts";

const shownTokens = (pi) => parseFloat(pi.statuses.findLast(Boolean).match(/~([\d.]+)k/)[1]) * 1000;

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
