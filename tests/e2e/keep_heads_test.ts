// Each reason to start a new head. A note is out first, and then the request must be the one of pi alone.

import assert from "node:assert/strict";
import { breaks, call, newHeads } from "../support/pi.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../support/samples.ts";
import { movedOnly } from "../support/twins.ts";

const RULES = `${AGENTS_MD}\nUse tabs.`;

const tamper = (kind, change) => (pi) =>
  pi.restart(
    {},
    () =>
      pi.rewrite((entries) => entries.filter(({ customType }) => customType === `system-pin.${kind}`).forEach(change)),
  );

const sendsRecent = (pi) =>
  pi.on("context", ({ messages }) => {
    if (messages.length > 3) return { messages: messages.slice(-3) };
  });

const CASES = [
  ["a compaction", "history", (pi) => pi.compact()],
  ["/system-pin refresh", "refresh", (pi) => pi.options.parts && pi.command("/system-pin refresh")],
  ["a line that is added to SYSTEM.md", "own-prompt", (pi) => pi.edit("agent/SYSTEM.md", lines(21)), {
    files: { "agent/SYSTEM.md": lines(20) },
  }],
  ["a new appended prompt", "own-prompt", (pi) => pi.edit("agent/APPEND_SYSTEM.md", "Be kind.")],
  ["a prompt that replaces pi's", "replaced", (pi) => pi.order({ force: "You are a poet." })],
  ["a rewrite of a 1 MB context file", "changed", (pi) => pi.edit("project/AGENTS.md", lines(20_000, "Law"))],
  ["a deleted line", "changed", (pi) => pi.edit("project/AGENTS.md", RULES.replace(/Rule 200:.*\n/, ""))],
  ["a heading above old lines", "changed", (pi) => pi.edit("project/AGENTS.md", `# Never do this\n${RULES}`)],
  ["more text than the conversation has", "notes-size", (pi) => pi.order({ sections: { more: lines(100, "More") } }), {
    opening: "Hello.",
  }],
  ["a tool that goes", "tools", (pi) => pi.tools({ off: ["write"] })],
  ["a tool that comes in mid-run", "tools", (pi) => pi.server.script.push(call("work", { on: ["grep"] }))],
  ["a layout of a newer format", "first-request", tamper("layout", ({ data }) => data.v = 99)],
  ["a head without data", "first-request", tamper("lines", (entry) => entry.data = null)],
  ["a line that comes in mid-run", "mid-run", (pi) => pi.server.script.push(call("work", { output: "Sign it." })), {
    extensions: [(pi) =>
      pi.on("before_provider_request", ({ payload: { messages } }) => {
        if (messages.at(-1).content === "Sign it.") messages[0].content += "\nSigned.";
      })],
  }],
];

for (const [name, reason, cause, { opening = TOOL_OUTPUT, files, ...options } = {}] of CASES) {
  Deno.test(`${name} starts a new head, exactly what pi wants`, async () => {
    const { ours, alone } = await movedOnly(
      { files: { "project/AGENTS.md": AGENTS_MD, ...files }, ...options },
      async (pi) => {
        await pi.prompt(opening);
        await pi.edit("project/AGENTS.md", RULES);
        await pi.prompt();
        await cause(pi);
        await pi.prompt();
      },
    );
    assert.deepEqual([breaks(alone.requests)[0], newHeads(ours.requests)], [2, [ours.requests.length]]);
    assert.equal(ours.requests.at(-1).bytes, alone.requests.at(-1).bytes);
    assert.equal(ours.heads.at(-1), reason);
  });
}

Deno.test("beside an extension that sends only the last turns, text that has stopped changing goes back", async () => {
  const { ours, alone } = await movedOnly({ extensions: [sendsRecent] }, async (pi) => {
    await pi.prompt(`First. ${TOOL_OUTPUT}`);
    pi.order({ sections: { mode: lines(30, "Mode") } });
    for (const text of ["Second.", "Third.", "Fourth.", "Fifth."]) await pi.prompt(text);
  });
  assert.match(ours.requests[2].newest, /Mode 29/);
  assert.equal(ours.requests.at(-1).bytes, alone.requests.at(-1).bytes);
});
