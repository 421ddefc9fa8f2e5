// A note is outstanding, and then the user pauses.

import assert from "node:assert/strict";
import { start } from "../support/pi.ts";
import { TOOL_OUTPUT } from "../support/samples.ts";

const STATED = { promptCache: { short: 300, long: 3600 } };

/** Makes the session so much older, and has the provider forget it. `more` may add entries afterwards. */
function pause(pi, minutes, more = () => {}) {
  const ms = minutes * 60_000;
  pi.server.cache.clear();
  return pi.restart({}, () =>
    pi.rewrite((entries) => {
      for (const entry of entries) {
        entry.timestamp = new Date(Date.parse(entry.timestamp) - ms).toISOString();
        if (entry.message?.role === "assistant") entry.message.timestamp -= ms;
      }
      more(entries);
    }));
}

function addRefresh(entries) {
  const { provider, model, usage } = entries.findLast(({ message }) => message?.usage).message;
  const place = { id: "refresh", parentId: entries.at(-1).id, timestamp: new Date().toISOString() };
  entries.push({ type: "usage", kind: "cache_warm", provider, model, usage, ...place });
}

async function startWithNote(options) {
  const pi = await start({ parts: ["keep", "report"], model: STATED, ...options });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt("Noted.");
  return pi;
}

Deno.test("after the stated lifetime the request has the current prompt, and the account blames the pause", async () => {
  await using pi = await startWithNote();
  await pause(pi, 6);
  const { system, text } = await pi.prompt();
  assert(system.includes("Noon.") && !text.includes("prompt_update"));
  assert.deepEqual(pi.saved("head").map(({ reason }) => reason), ["first-request", "expired"]);
  const { findings } = JSON.parse(await pi.command("/system-pin json"));
  assert.deepEqual(findings.map(({ cause }) => cause.kind), ["idle"]);
});

const leave = (move) => async (pi) => {
  await pause(pi, 4);
  await pi.prompt("A dead end.");
  await pause(pi, 4);
  await pi[move]("A dead end.");
};

const HELD = {
  "a shorter pause": [(pi) => pause(pi, 4)],
  "a long pause on a model that states no lifetime": [(pi) => pause(pi, 600), { model: {} }],
  "a pause within the long retention": [(pi) => pause(pi, 30), { env: { PI_CACHE_RETENTION: "long" } }],
  "a pause in which pi has refreshed the cache": [(pi) => pause(pi, 6, addRefresh)],
  "/tree back to an old message": [leave("tree")],
  "a fork from an old message": [leave("fork")],
};

for (const [name, [wait, options]] of Object.entries(HELD)) {
  Deno.test(`the head outlasts ${name}`, async () => {
    await using pi = await startWithNote(options);
    await wait(pi);
    assert((await pi.prompt()).bytes.startsWith(pi.requests[1].bytes));
  });
}
