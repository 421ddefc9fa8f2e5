// Each reason to start a new head. A note is outstanding first, and then the request must be the one of pi alone.

import assert from "node:assert/strict";
import { breaks, call, newHeads } from "../support/pi.ts";
import { AGENTS_MD, lines, skill, TOOL_OUTPUT } from "../support/samples.ts";
import { twins } from "../support/twins.ts";
import { since } from "../support/versions.ts";

const sections = { clock: "Noon." };
const SPARE_TOOLS = Array.from({ length: 17 }, (_, i) => `spare${i}`);

function spareTools(pi) {
  const common = { description: "A spare", parameters: { type: "object" }, execute() {} };
  for (let i = 0; i < 17; i++) pi.registerTool({ name: `spare${i}`, ...common });
  pi.registerTool({ name: "hider", ...common, prepareLoadout: () => ({ hiddenDeclarations: ["edit"] }) });
  pi.on("session_start", () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "hider")));
}

const tamper = (kind, change) => (pi) =>
  pi.restart({}, () =>
    pi.rewrite((entries) => {
      const entry = entries.find(({ customType }) => customType === `system-pin.${kind}`);
      if (entry) change(entry);
    }));

const CASES = [
  ["compaction", "compaction", (pi) => pi.compact()],
  ["/system-pin refresh", "refresh", (pi) => pi.options.parts && pi.command("/system-pin refresh")],
  ["an edited SYSTEM.md", "own-prompt", (pi) => pi.edit("agent/SYSTEM.md", `${lines(20)}\nB`), {
    files: { "agent/SYSTEM.md": `${lines(20)}\nA` },
  }],
  ["a new appended prompt", "own-prompt", (pi) => pi.restart({ args: ["--append-system-prompt", "Be kind."] })],
  ["a prompt that is mostly gone", "rewritten", (pi) => pi.order({ force: "You are a poet." })],
  ["a rewrite of a 1 MB context file", "rewritten", (pi) => pi.edit("project/AGENTS.md", lines(20_000, "Law")), {
    files: { "project/AGENTS.md": lines(20_000) },
  }],
  ["a deleted line of AGENTS.md", "lost-lines", (pi) => pi.edit("project/AGENTS.md", lines(399)), {
    files: { "project/AGENTS.md": lines(400) },
  }],
  ["a deleted AGENTS.md", "lost-lines", (pi) => pi.restart({}, () => Deno.removeSync(pi.box.path("agent/AGENTS.md"))), {
    files: { "agent/AGENTS.md": "Sign each commit.", "project/AGENTS.md": AGENTS_MD },
  }],
  ["notes past the cap", "notes-size", (pi) => pi.order({ sections: { ...sections, more: lines(500, "More") } }), {
    files: { "project/AGENTS.md": lines(800) },
  }],
  ["notes longer than the conversation", "notes-size", (pi) => pi.order({ sections: { more: lines(100, "More") } }), {
    files: { "project/AGENTS.md": AGENTS_MD },
    opening: "Hello.",
  }],
  ["the last tool going", "no-tools", (pi) => pi.tools({ off: ["read", "bash", "edit", "write", "work"] })],
  ["17 dropped tools", "dropped-tools", (pi) => pi.tools({ off: SPARE_TOOLS }), { extensions: [spareTools] }],
  ["a newly hidden tool", "hidden-tools", (pi) => pi.tools({ on: ["hider"] }), {
    extensions: [spareTools],
    needs: "1.3.0",
  }],
  ["a new tool", "new-tool", (pi) => pi.tools({ on: ["grep"] })],
  ["a second failed run", "rejected", async (pi) => {
    await pi.prompt("Fail.", { status: 400 });
    await pi.prompt("Fail again.", { status: 403 });
  }],
  ["a damaged note", "damaged", tamper("note", ({ data }) => data.text = data.text.replace("Noon", "Nine"))],
  ["a head without data", "damaged", tamper("head", (entry) => entry.data = null)],
  ["an entry of a newer format", "damaged", tamper("note", ({ data }) => data.v = 99)],
  ["a change in the middle of a run, beyond the tools' own lines", "mid-run", (pi) => {
    pi.server.script.push(call("work", { off: ["read", "bash"] }));
  }, { files: { "agent/skills/deploy/SKILL.md": skill("deploy") } }],
];

for (const [name, reason, cause, { opening = TOOL_OUTPUT, needs = "0.87.0", ...options } = {}] of CASES) {
  Deno.test(`${name} starts a new head, exactly what pi wants`, since(needs), async () => {
    const { ours, alone } = await twins({ parts: ["keep"], ...options }, async (pi) => {
      await pi.prompt(opening);
      pi.order({ sections });
      await pi.prompt();
      await cause(pi);
      await pi.prompt();
    });
    assert.deepEqual([breaks(alone.requests)[0], newHeads(ours.requests)], [2, [ours.requests.length]]);
    assert.equal(ours.requests.at(-1).bytes, alone.requests.at(-1).bytes);
    assert.equal(ours.heads.at(-1), reason);
  });
}
