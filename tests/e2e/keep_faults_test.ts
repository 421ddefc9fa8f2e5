// keep when providers fail or cut, and when it was not there for a while.

import assert from "node:assert/strict";
import { breaks, call, MID_CONVERSATION, start } from "../support/pi.ts";
import { dropsReasoning, truncating } from "../support/quirks.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../support/samples.ts";
import { twins } from "../support/twins.ts";

const parts = ["keep"];
const WITH_SECRET = { "project/AGENTS.md": `${AGENTS_MD}\nThe key is sk-123.` };
const lastStop = (pi) => pi.entries.findLast(({ message }) => message?.role === "assistant").message.stopReason;

const REFUSALS = {
  "a tool with 500": [{ status: 500 }, '"name":"write"', (pi) => pi.tools({ off: ["write"] })],
  "a secret with 403": [{ status: 403 }, "sk-123", (pi) => pi.edit("project/AGENTS.md", AGENTS_MD)],
};

for (const [name, [refusal, cause, remove]] of Object.entries(REFUSALS)) {
  Deno.test(`when the provider refuses ${name}, removing it ends the errors`, async () => {
    const intercept = ({ raw }) => raw.includes(cause) && refusal;
    await using pi = await start({ parts, files: WITH_SECRET, server: { intercept } });
    await pi.prompt(TOOL_OUTPUT);
    assert.equal(lastStop(pi), "error");
    await pi.restart();
    await remove(pi);
    await pi.prompt();
    assert.equal(lastStop(pi), "stop");
  });
}

Deno.test("a single error, or one that pi retries away, costs no re-read", async () => {
  await using pi = await start({ parts });
  await pi.prompt(TOOL_OUTPUT);
  const errors = [
    { status: 503, error: "connect ECONNREFUSED 127.0.0.1:443" },
    { status: 429, error: "try again in 450 ms" },
    { status: 530 },
    { status: 400 },
  ];
  for (const [hour, error] of errors.entries()) {
    pi.order({ sections: { clock: `Hour ${hour}.` } });
    await pi.prompt("Fail.", error);
    await pi.prompt();
  }
  assert.deepEqual([breaks(pi.requests), pi.saved("note").length], [[], 4]);
});

const ABSENCES = {
  "uninstalled": [{ parts: false }, {}],
  "switched off under a forced prompt": [{ parts: [] }, { force: "$PROMPT\n\nForced." }],
};

for (const [absence, [without, orders]] of Object.entries(ABSENCES)) {
  Deno.test(`a secret that was deleted while keep was ${absence} does not come back`, async () => {
    await using pi = await start({ parts, orders, files: WITH_SECRET });
    await pi.prompt(TOOL_OUTPUT);
    await pi.restart(without, () => pi.box.write("project/AGENTS.md", AGENTS_MD));
    await pi.prompt();
    await pi.restart({ parts });
    assert.doesNotMatch((await pi.prompt()).raw, /sk-123/);
    assert.deepEqual(breaks(pi.requests), [2]);
  });
}

Deno.test("notes that were not sent while keep was off do not come back", async () => {
  await using pi = await start({ parts });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  await pi.restart({ parts: [] });
  await pi.prompt("Go on.", call("work"));
  await pi.restart({ parts });
  await pi.prompt();
  assert.deepEqual(breaks(pi.requests), [3]);
});

Deno.test("on a mid-conversation model, a refresh ends a deleted secret, and later patches go in place", async () => {
  await using pi = await start({ parts, model: MID_CONVERSATION, files: WITH_SECRET });
  await pi.prompt(TOOL_OUTPUT);
  await pi.edit("project/AGENTS.md", AGENTS_MD);
  assert.match((await pi.prompt()).system, /sk-123/);
  await pi.command("/system-pin refresh");
  await pi.prompt();
  pi.order({ sections: { clock: "Noon." } });
  await pi.restart();
  assert.match((await pi.prompt()).newest, /Updated system prompt section "clock"/);
  assert.deepEqual(breaks(pi.requests), [3]);
  await pi.switchModel("two");
  await pi.prompt();
  assert(pi.requests.slice(2).every(({ raw }) => !raw.includes("sk-123")));
});

Deno.test("on a server that cuts old messages, changes go in the head", async () => {
  const server = truncating(4000);
  await using pi = await start({ parts, server });
  await pi.prompt();
  pi.order({ sections: { clock: "Noon." } });
  for (let run = 0; run < 5; run++) await pi.prompt(lines(60, `Run ${run}`));
  assert.equal(pi.saved("note").length, 1);
  assert.match(server.render(pi.requests.at(-1)), /Noon\./);
  pi.order({ sections: { clock: "Dusk." } });
  assert.match((await pi.prompt(lines(60))).system, /Dusk\./);
  assert.match(await pi.command("/system-pin"), /the server cuts old messages/);
});

Deno.test("a prompt that shrinks for another reason is not taken for a cut", async () => {
  await using pi = await start({ parts, server: { render: dropsReasoning }, model: { reasoning: true } });
  await pi.prompt(`Doomed. ${TOOL_OUTPUT}`, { thinking: lines(200), ...call("work") });
  await pi.prompt();
  pi.order({ drop: "Doomed." });
  await pi.prompt();
  const sizes = [...pi.server.readings.values()].map(({ read, cached }) => read + cached);
  assert(sizes[2] < sizes[1] && sizes[3] < sizes[2]);
  assert.deepEqual(pi.saved("hazard"), []);
});

Deno.test("a head that the model never began to answer under is not held", async () => {
  const { ours, alone } = await twins({ parts: ["keep"] }, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    await pi.tools({ on: ["ls"] });
    await pi.prompt("Wait.", () => pi.rpc.send("abort").then(() => ({ status: 499 })));
    await pi.tools({ off: ["ls"] });
    await pi.prompt();
  });
  assert.deepEqual([ours.requests[2].bytes, ours.heads.at(-1)], [alone.requests[2].bytes, "unanswered"]);
});

Deno.test("a move in the tree does not bring back the head from before a refresh", async () => {
  await using pi = await start({ parts, orders: { sections: { vault: "sk-123" } } });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { vault: "Empty." } });
  await pi.prompt("Second.");
  await pi.command("/system-pin refresh");
  const refreshed = await pi.prompt();
  await pi.tree("Second.");
  const moved = await pi.prompt();
  assert(moved.head === refreshed.head && !moved.raw.includes("sk-123"));
});

const swapTools = (pi) => pi.tools({ on: ["ls"], off: ["write"] });
const deleteRule = (pi) => pi.edit("project/AGENTS.md", AGENTS_MD.replace(/\n.*Rule 200:.*/, ""));

const CHANGES_ON_LEFT_BRANCH = {
  "tools are swapped": [swapTools],
  "a rule is deleted, and then tools are swapped": [deleteRule, swapTools],
  "tools are swapped, and then a rule is deleted": [swapTools, deleteRule],
};

for (const [name, changes] of Object.entries(CHANGES_ON_LEFT_BRANCH)) {
  Deno.test(`a move in the tree keeps the cached head, as with pi alone, after ${name}`, async () => {
    const files = { "project/AGENTS.md": AGENTS_MD };
    const { ours, alone } = await twins({ parts, files }, async (pi) => {
      await pi.prompt(TOOL_OUTPUT);
      for (const [index, change] of changes.entries()) {
        await change(pi);
        await pi.prompt(`Change ${index}.`);
      }
      await pi.tree("Change 0.");
      await swapTools(pi);
      await pi.prompt();
    });
    for (const { requests } of [alone, ours]) assert.equal(requests.at(-1).head, requests.at(-2).head);
    const last = ours.requests.at(-1);
    assert.equal(last.text.includes('"write" is not available'), last.tools.includes("write"));
  });
}
