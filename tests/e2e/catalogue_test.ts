// These tests show the scripted hosted models as pi alone sees them.

import assert from "node:assert/strict";
import * as catalogue from "../support/catalogue.ts";
import { skip } from "../support/hosted.ts";
import { call, start } from "../support/pi.ts";
import { TOOL_OUTPUT } from "../support/samples.ts";
import { EMBEDDED_ONLY, since } from "../support/versions.ts";

const { CLAUDE, CLAUDE_ON_BEDROCK, CLAUDE_ON_PI_MESSAGES, GEMINI_ON_OPENROUTER, GPT } = catalogue;
const MODELS = Object.entries(catalogue).filter(([, hosted]) => hosted.api);

const lastReply = (pi) => pi.entries.findLast(({ message }) => message?.role === "assistant").message;

for (const [name, hosted] of MODELS) {
  Deno.test(`${name} caches a conversation, and pi reads the bill that the server wrote`, async () => {
    await using pi = await start({ ...hosted, parts: false });
    await pi.prompt(TOOL_OUTPUT, { thinking: "Hm.", ...call("work") });
    const { read, cached, written = 0 } = pi.server.readings.get(await pi.prompt(TOOL_OUTPUT));
    const { input, cacheRead, cacheWrite, cost } = lastReply(pi).usage;
    assert.deepEqual(pi.server.refusals, []);
    assert(cached > 7_000, `${cached} tokens were cached`);
    assert.equal(written, hosted === GEMINI_ON_OPENROUTER ? 0 : read);
    assert.deepEqual({ input, cacheRead, cacheWrite }, {
      input: read - written,
      cacheRead: cached,
      cacheWrite: written,
    });
    assert.equal(Math.round(1e6 * cost.cacheRead / hosted.model.cost.cacheRead), cached);
  });
}

for (const hosted of [CLAUDE, CLAUDE_ON_BEDROCK, CLAUDE_ON_PI_MESSAGES]) {
  Deno.test(`on ${hosted.api}, Claude drops its thinking after an edit`, since("1.9.0"), async () => {
    await using pi = await start({ ...hosted, parts: false });
    await pi.prompt("Think.", { thinking: TOOL_OUTPUT });
    const before = pi.server.readings.get(await pi.prompt());
    pi.order({ force: "$PROMPT\n\nBe brief." });
    const after = pi.server.readings.get(await pi.prompt());
    assert.deepEqual(before.dropped, []);
    assert.equal(after.dropped.length, 1);
    assert(after.read + after.cached < before.read + before.cached - 7_000);
    const reported = lastReply(pi).diagnostics?.[0].details.transformations.map(({ path }) => path);
    assert.deepEqual(reported, hosted === CLAUDE ? after.dropped : undefined);
  });
}

for (const [hosted, minutes] of [[CLAUDE, 5], [GPT, 30], [GEMINI_ON_OPENROUTER, 5]]) {
  Deno.test(`${hosted.model.name} forgets after ${minutes} minutes by the test's clock`, EMBEDDED_ONLY, async () => {
    await using pi = await start({ ...hosted, parts: false });
    await pi.prompt(TOOL_OUTPUT);
    skip(pi, 60 * (minutes - 2));
    assert(pi.server.readings.get(await pi.prompt()).cached > 7_000);
    skip(pi, 60 * minutes);
    assert.equal(pi.server.readings.get(await pi.prompt()).cached, 0);
  });
}
