// Where keep stays out of the way.

import assert from "node:assert/strict";
import { APIS, breaks, call, newHeads, start, TAKES_TOOLS } from "../support/pi.ts";
import { twins } from "../support/twins.ts";
import { since } from "../support/versions.ts";

const parts = ["keep"];
const bytesOf = ({ requests }) => requests.map(({ bytes }) => bytes);

async function changeSection(pi) {
  await pi.prompt();
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
}

for (const api of APIS) {
  Deno.test(`${api}: a mid-conversation model gets pi's own patches and in-place tools`, async () => {
    const { ours, alone } = await twins({ api, parts, model: TAKES_TOOLS }, async (pi) => {
      await changeSection(pi);
      await pi.prompt("Search.", call("work", { on: ["grep"] }));
    });
    assert.deepEqual(bytesOf(ours), bytesOf(alone));
    assert.match(ours.requests[1].newest, /Noon\./);
  });
}

Deno.test("a mid-conversation model takes a new tool in place, although a handler makes pi fold", async () => {
  const { ours, alone } = await twins({ parts, model: TAKES_TOOLS, orders: { copy: true } }, async (pi) => {
    await pi.prompt();
    await pi.tools({ on: ["grep"] });
    await pi.prompt();
    await pi.prompt();
  });
  assert.deepEqual([breaks(alone.requests), breaks(ours.requests)], [[2], []]);
  assert.match(JSON.stringify(ours.requests[1].items), /"name":"grep"/);
});

Deno.test("under a virtual model keep stands down, and /system-pin says so", since("0.99.0"), async () => {
  const router = (pi) =>
    pi.registerVirtualModel({
      provider: "router",
      id: "auto",
      name: "Auto",
      route: (_request, ctx) => ({ model: ctx.modelRegistry.find("local", "one"), thinkingLevel: "off" }),
    });
  const { ours, alone } = await twins({ parts, extensions: [router] }, async (pi) => {
    await pi.switchModel("auto", "router");
    await changeSection(pi);
    if (pi.options.parts) assert.match(await pi.command("/system-pin"), /keep +stands down: a virtual model/);
  });
  assert.deepEqual([bytesOf(ours), ours.heads], [bytesOf(alone), []]);
});

Deno.test("a later handler that edits tools in place does not edit the ledger", async () => {
  const editor = (pi) =>
    pi.on("context_with_system", ({ messages: [head] }) => void (head.toolsAdded[0].description += " Edited."));
  const { ours, alone } = await twins({ parts, extensions: [editor] }, changeSection);
  assert.match(ours.requests[1].head, /Edited\./);
  assert.deepEqual([breaks(alone.requests), breaks(ours.requests)], [[2], []]);
});

Deno.test("a cache-warming replay warms what was really sent, also after a reload", async () => {
  const warm = (pi) => pi.on("cache_warming_decision", () => ({ action: "warm" }));
  // pi warms a cache ten seconds before its end.
  const model = { promptCache: { short: 10.3 } };
  await using pi = await start({ model, settings: { cacheWarming: "idle" }, extensions: [warm] });
  const replay = () =>
    new Promise((resolve, reject) => {
      pi.server.script.push(resolve);
      AbortSignal.timeout(30_000).onabort = () => reject(new Error("pi did not warm the cache"));
    });
  await pi.prompt();
  pi.order({ force: "$PROMPT\n\nForced." });
  const sent = await pi.prompt("Again.");
  assert.match(sent.newest, /<prompt_update>/);
  assert.equal((await replay()).bytes, sent.bytes);
  await pi.reload();
  assert.equal((await replay()).bytes, sent.bytes);
  assert.deepEqual([newHeads(pi.requests), pi.saved("break"), pi.notices], [[], [], []]);
});
