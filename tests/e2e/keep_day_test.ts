import assert from "node:assert/strict";
import { DAY_FILES, listRereads, TASKS, workDay } from "../support/scenarios.ts";
import { APIS } from "../support/pi.ts";
import { movedOnly, twins } from "../support/twins.ts";
import { since } from "../support/versions.ts";

// pi 0.87 has no MCP, and on 0.99 a late server brings `tool_search`.
const HAS_MCP = since("1.0.0");

for (const api of APIS) {
  Deno.test(
    `${api}: in a working day every change arrives on time, and only some cost a re-read`,
    HAS_MCP,
    async () => {
      const { ours, alone } = await movedOnly({ api, files: DAY_FILES }, workDay);
      assert.deepEqual(listRereads(alone.requests), TASKS.map(() => "all"));
      assert.deepEqual(listRereads(ours.requests), TASKS.map(({ rereads }) => rereads));
      for (const [index, { name, news }] of TASKS.entries()) {
        assert(ours.requests[2 + 2 * index].text.includes(news), name);
      }
      assert.deepEqual(ours.notices, []);
    },
  );

  Deno.test(`${api}: on a day without changes, every request is pi's own`, async () => {
    const { ours, alone } = await twins({ api, parts: ["pin", "keep", "report"] }, (pi) => workDay(pi, false));
    assert.deepEqual(ours.requests.map(({ bytes }) => bytes), alone.requests.map(({ bytes }) => bytes));
  });
}
