// The server of these tests caches only at breakpoints, looks back 20 blocks, and refuses a fifth breakpoint.

import assert from "node:assert/strict";
import { ClaudeCache } from "../support/claude.ts";
import { countBreakpoints } from "../support/claude_limits.ts";
import { call } from "../support/pi.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { movedOnly } from "../support/twins.ts";

/** With OAuth the system prompt has a second block with a breakpoint, so pi uses all four breakpoints itself. */
const signsIn = (pi) =>
  pi.on("before_provider_request", ({ payload }) => {
    payload.system.unshift({ ...payload.system[0], text: "You are Claude Code." });
  });

const SETUPS = {
  "Anthropic": { api: "anthropic-messages" },
  "Anthropic with four breakpoints of pi's own": { api: "anthropic-messages", extensions: [signsIn] },
  "Bedrock": { api: "bedrock-converse-stream" },
  "Chat Completions": { model: { compat: { cacheControlFormat: "anthropic" } } },
};

/** This run has more blocks than a breakpoint looks back over. */
const longRun = () => Array.from({ length: 12 }, () => call("work"));

for (const [name, setup] of Object.entries(SETUPS)) {
  Deno.test(`${name}: a note that goes costs the run since, and not the conversation`, async () => {
    const server = { cache: () => new ClaudeCache() };
    const { ours, alone } = await movedOnly({ ...setup, server }, async (pi) => {
      await pi.prompt(TOOL_OUTPUT, { thinking: "Hm.", text: "Read." });
      for (const topic of ["Build", "Style", "Tests"]) {
        pi.order({ force: `$PROMPT\n\n${lines(30, topic)}` });
        await pi.prompt("Go on.", ...longRun());
      }
      pi.order({});
      await pi.prompt();
    });
    const listReads = ({ readings }) => [1, 14, 27, 40].map((index) => readings[index].read);
    assert(listReads(alone).every((read) => read > 7_000), `pi alone read ${listReads(alone)}`);
    assert(listReads(ours).every((read) => read < 1_500), `we read ${listReads(ours)}`);
    assert(ours.requests.some(({ body }) => countBreakpoints(body) === 4));
    assert.deepEqual(ours.refusals, []);
  });
}

Deno.test("a request without breakpoints gets none", async () => {
  const { ours } = await movedOnly({
    api: "anthropic-messages",
    extensions: [
      (pi) =>
        pi.on(
          "before_provider_request",
          ({ payload }) =>
            JSON.parse(JSON.stringify(payload, (key, value) => key === "cache_control" ? undefined : value)),
        ),
    ],
  }, async (pi) => {
    await pi.prompt();
    pi.order({ sections: { clock: "Noon." } });
    await pi.prompt();
  });
  assert(ours.requests[1].newest.includes("Noon.") && !ours.requests[1].raw.includes("cache_control"));
});
