import assert from "node:assert/strict";
import { DAY_FILES, rereadRatio, TASKS, workDay } from "../support/scenarios.ts";
import { APIS, breaks } from "../support/pi.ts";
import { twins } from "../support/twins.ts";
import { since } from "../support/versions.ts";

const files = DAY_FILES;
// pi 0.87 has no MCP, and on 0.99 a late server brings `tool_search`, a tool that is really new.
const HAS_MCP = since("1.0.0");
const firstOfTask = TASKS.map((_, i) => 3 + 2 * i);

function assertDay({ ours, alone }) {
  assert.deepEqual(breaks(alone.requests), firstOfTask);
  assert.deepEqual(breaks(ours.requests), []);
  for (const [i, { name, news }] of TASKS.entries()) {
    assert(ours.requests[firstOfTask[i] - 1].newest.includes(news), `${name}: the note lacks ${news}`);
  }
  assert.deepEqual(ours.requests.map(({ roles }) => roles), alone.requests.map(({ roles }) => roles));
  assert.deepEqual(ours.notices, []);
}

for (const api of APIS) {
  Deno.test(`${api}: a working day has no break, and every change arrives on time`, HAS_MCP, async () => {
    const day = await twins({ api, files }, workDay);
    assertDay(day);

    const calm = await twins({ api, files, parts: ["pin", "keep", "report"] }, (pi) => workDay(pi, false));
    assert.deepEqual(calm.ours.requests.map(({ bytes }) => bytes), calm.alone.requests.map(({ bytes }) => bytes));
    const ratio = rereadRatio(day.ours.requests, calm.alone.requests);
    assert(ratio <= 1.05, `re-read ${ratio} times the conversation`);
  });
}

Deno.test("the day is the same with keep loaded after a handler that copies messages", HAS_MCP, async () => {
  const copy = (pi) => pi.on("context", ({ messages }) => ({ messages: messages.map((message) => ({ ...message })) }));
  assertDay(await twins({ files, parts: ["keep"], last: true, extensions: [copy] }, workDay));
});
