// keep on models that take system messages mid-conversation.

import assert from "node:assert/strict";
import { breaks, call, example, MID_CONVERSATION, newHeads, start, TAKES_TOOLS } from "../support/pi.ts";
import { AGENTS_MD, TOOL_OUTPUT } from "../support/samples.ts";
import { twins } from "../support/twins.ts";

for (const last of [false, true]) {
  Deno.test(`toggling pi's pirate example, loaded ${last ? "first" : "last"}, breaks nothing`, async () => {
    const options = { api: "anthropic-messages", last, model: TAKES_TOOLS, extensions: [example("pirate.ts")] };
    const { ours, alone } = await twins(options, async (pi) => {
      await pi.prompt(TOOL_OUTPUT);
      for (let toggles = 0; toggles < 4; toggles++) {
        await pi.command("/pirate");
        await pi.prompt();
      }
    });
    assert.deepEqual([breaks(alone.requests), breaks(ours.requests), ours.notices], [[2, 3, 4, 5], [], []]);
    for (const { newest } of ours.requests.slice(1)) assert(newest.includes("PIRATE MODE") && newest.length < 1000);
  });
}

for (const [level, model] of Object.entries({ "only additions": TAKES_TOOLS, "no tools": MID_CONVERSATION })) {
  Deno.test(`where ${level} go in place, a removed tool is held and pi's patches stay`, async () => {
    const { ours, alone } = await twins({ parts: ["keep"], model }, async (pi) => {
      await pi.prompt(TOOL_OUTPUT);
      pi.order({ sections: { clock: "Noon." } });
      await pi.prompt();
      await pi.tools({ off: ["write"] });
      await pi.prompt();
      await pi.tools({ on: ["write"] });
      pi.order({ sections: { clock: "Dusk." } });
      await pi.prompt();
    });
    assert.deepEqual([newHeads(alone.requests)[0], breaks(ours.requests)], [3, []]);
    assert.match(ours.requests[2].newest, /"write" is not available/);
    assert.match(ours.requests[3].newest, /Updated system prompt section "clock"[^]*"write" is available again/);
  });
}

function quietTool(pi) {
  pi.registerTool({ name: "quiet", description: "Has no prompt line", parameters: { type: "object" }, execute() {} });
  pi.on("session_start", () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "quiet")));
}

Deno.test("in a folded request, a tool that comes in mid-run is declared after the result", async () => {
  await using pi = await start({
    parts: ["keep"],
    model: TAKES_TOOLS,
    orders: { copy: true },
    extensions: [quietTool],
  });
  const { items } = await pi.prompt("Go on.", call("work", { on: ["quiet"] }));
  assert.deepEqual([items.at(-2).role, items.at(-1).tools[0].function.name], ["tool", "quiet"]);
  await pi.prompt();
  assert.deepEqual(breaks(pi.requests), []);
});

Deno.test("under a forced prompt, a new tool cannot go in place", async () => {
  const orders = { force: "$PROMPT\n\nForced." };
  await using pi = await start({ parts: ["keep"], model: TAKES_TOOLS, orders, extensions: [quietTool] });
  await pi.prompt();
  await pi.tools({ on: ["quiet"] });
  assert((await pi.prompt()).tools.includes("quiet"));
  assert.deepEqual([pi.saved("head").at(-1).reason, pi.saved("note")], ["new-tool", []]);
});

Deno.test("a new head for deleted lines lacks them, also where it would be pi's first system message", async () => {
  const files = { "project/AGENTS.md": `${AGENTS_MD}\nThe key is sk-123.` };
  await using pi = await start({ parts: ["keep"], model: MID_CONVERSATION, files });
  for (const orders of [{}, { force: "$PROMPT\n\nCalm." }, {}]) {
    pi.order(orders);
    await pi.prompt(TOOL_OUTPUT);
  }
  await pi.edit("project/AGENTS.md", AGENTS_MD);
  assert(!(await pi.prompt()).raw.includes("sk-123"));
  assert.equal(pi.saved("head").at(-1).reason, "lost-lines");
});
