// Each test has one reason for a new head. A note is sent first, and then the request must be the one of pi alone.

import assert from "node:assert/strict";
import { breaks, call, newHeads, start } from "../support/pi.ts";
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
    assert.equal(breaks(alone.requests)[0], 2);
    assert.deepEqual(newHeads(ours.requests), [ours.requests.length]);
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

const DETOURS = {
  "an edit that is undone": async (pi) => {
    await pi.edit("project/AGENTS.md", RULES.replace("Rule 3:", "Law 3:"));
    await pi.prompt();
    await pi.edit("project/AGENTS.md", RULES);
  },
  "a tool that goes off and on": async (pi) => {
    await pi.tools({ off: ["work"] });
    await pi.prompt();
    await pi.tools({ on: ["work"] });
  },
  "/tree to the first prompt and back": async (pi) => {
    await pi.tree("First.");
    await pi.prompt();
    await pi.tree("Last.");
  },
  "a compaction that /tree undoes": async (pi) => {
    await pi.compact();
    await pi.prompt();
    await pi.tree("Last.");
  },
};

for (const [name, detour] of Object.entries(DETOURS)) {
  Deno.test(`after ${name}, the conversation is found under its old head, as with pi alone`, async () => {
    const options = { api: "anthropic-messages", server: { marked: true }, files: { "project/AGENTS.md": AGENTS_MD } };
    const runs = await movedOnly(options, async (pi) => {
      await pi.prompt("First.");
      await pi.edit("project/AGENTS.md", RULES);
      for (const text of [TOOL_OUTPUT, TOOL_OUTPUT, "Last."]) await pi.prompt(text);
      await detour(pi);
      await pi.prompt();
    });
    const reads = [runs.ours, runs.alone].map(({ readings }) => readings.at(-1).read);
    assert(reads.every((read) => read < 200), `${reads}`);
  });
}

Deno.test("a head from before a refresh does not come back", async () => {
  const { ours, alone } = await movedOnly({ files: { "project/AGENTS.md": AGENTS_MD } }, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    await pi.edit("project/AGENTS.md", RULES);
    await pi.prompt();
    if (pi.options.parts) await pi.command("/system-pin refresh");
    await pi.prompt();
    await DETOURS["a tool that goes off and on"](pi);
    await pi.prompt();
  });
  assert.equal(ours.requests.at(-1).bytes, alone.requests.at(-1).bytes);
});

const UNCLOSED = "Always run:\n```sh\nmake test";
const addClock = (pi) => {
  pi.order({ sections: { clock: "Noon." } });
  return pi.switchModel("two");
};
const OWN_TEXTS = {
  "a code block that APPEND_SYSTEM.md leaves open": [{ "agent/APPEND_SYSTEM.md": UNCLOSED }, addClock, "<cwd>"],
  "a code block that SYSTEM.md leaves open": [{ "agent/SYSTEM.md": `${lines(5)}\n${UNCLOSED}` }, addClock, "<cwd>"],
  "a skills section that has only trim's skill": [{}, (pi) => pi.tools({ off: ["read"] }), "<skills>"],
};

for (const [name, [files, change, tag]] of Object.entries(OWN_TEXTS)) {
  Deno.test(`a new head has all of pi's own text, despite ${name}`, async () => {
    await using pi = await start({ files });
    await pi.prompt(TOOL_OUTPUT);
    await change(pi);
    assert((await pi.prompt()).system.includes(tag));
  });
}

Deno.test("on a server that holds one prompt, undoing edits in a short conversation costs no system prompt", async () => {
  const noted = `Use tabs.\n${AGENTS_MD}`;
  const { ours } = await movedOnly(
    { server: { name: "llama.cpp" }, files: { "project/AGENTS.md": AGENTS_MD } },
    async (pi) => {
      await pi.prompt();
      for (const text of [noted, noted.replace("Rule 399:", "Law 399:"), noted]) {
        await pi.edit("project/AGENTS.md", text);
        await pi.prompt();
      }
    },
  );
  assert(ours.readings.at(-1).read < 500);
});
