// These tests go row by row through summary's pure decisions.

import assert from "node:assert/strict";
import { isCostlier } from "../../lib/summary/cost.ts";
import { checkCoverage } from "../../lib/summary/coverage.ts";
import { findFlaw } from "../../lib/summary/reply.ts";
import { describeStart } from "../../lib/summary/tail.ts";
import { assistant, user } from "../support/entries.ts";

const text = (text) => [{ type: "text", text }];
const usage = (input, cacheRead) => ({ input, cacheRead, cacheWrite: 0 });

const FREE = { input: 0 };
const CLAUDE = { input: 3, cacheRead: 0.3, cacheWrite: 3.75 };
const LONG = { sent: 90_000, reread: 0, tail: 500 };
const REREAD = { sent: 10_000, reread: 10_000, tail: 0, alone: 12_000 };

const COSTS = {
  "without prices, one miss in twenty": { cost: FREE, sizes: { ...LONG, alone: 5_100 }, isCostlier: false },
  "without prices, a small request of pi's": { cost: FREE, sizes: { ...LONG, alone: 4_900 }, isCostlier: true },
  "a server that checks first": { cost: FREE, sizes: { ...LONG, alone: 600 }, isChecked: true, isCostlier: false },
  "what is read again": { cost: FREE, sizes: { ...LONG, reread: 200, alone: 600 }, isChecked: true, isCostlier: true },
  "with prices, one miss in twenty": { cost: CLAUDE, sizes: { ...LONG, alone: 15_000 }, isCostlier: false },
  "with prices, a small request of pi's": { cost: CLAUDE, sizes: { ...LONG, alone: 14_000 }, isCostlier: true },
  "the price of cache writes": { cost: CLAUDE, sizes: REREAD, isCostlier: true },
  "free cache writes": { cost: { ...CLAUDE, cacheWrite: 0 }, sizes: REREAD, isCostlier: false },
};

for (const [name, row] of Object.entries(COSTS)) {
  Deno.test(`the cost of a request for a summary allows for ${name}`, () => {
    assert.equal(isCostlier({ cost: { output: 0, ...row.cost } }, {}, row.sizes, row.isChecked), row.isCostlier);
  });
}

Deno.test("a reply is a summary if it is complete, calls nothing, has two headings and saw the whole request", () => {
  const instruction = "Use:\n## Goal\n## Progress\n### In Progress\n## Next Steps";
  const ROWS = [
    [{ content: text("## Goal\nA\n## Next Steps\nB") }, undefined],
    [{ content: text("**Goal:**\r\nA\r\n# NEXT STEPS\r\nB") }, undefined],
    [{ content: text("## Goal\nA\n## Goal\nB") }, "no-headings"],
    [{ content: text("The goal is progress.") }, "no-headings"],
    [{ content: text('<tool_call>{"name": "edit"}</tool_call>') }, "no-headings"],
    [{ content: [{ type: "thinking", thinking: "## Goal\n## Progress" }] }, "empty"],
    [{ content: [...text("## Goal\n## Progress"), { type: "toolCall" }] }, "tool-call"],
    [{ content: text("## Goal\n## Progress"), stopReason: "length" }, "cut-off"],
    [{ content: text("## Goal\n## Progress"), usage: usage(8_000, 1_000) }, "server-cuts"],
    [{ content: text("## Goal\n## Progress"), usage: usage(0, 0) }, undefined],
  ];
  const sizes = { sent: 10_000, reread: 0, tail: 500 };
  for (const [reply, flaw] of ROWS) {
    const found = findFlaw({ stopReason: "stop", usage: usage(500, 10_000), ...reply }, instruction, sizes);
    assert.equal(found, flaw, `${JSON.stringify(reply)} gave ${found}.`);
  }
});

Deno.test("a message counts as sent if it is whole or redacted, and not if it is gone or a stub", () => {
  const prompt = "Rename the parser, and use the key sk-123 for the tests.";
  const call = { type: "toolCall", name: "write", arguments: { path: "a.ts", content: "one\ntwo\nthree" } };
  const reply = assistant(5, { content: text("Done.") });
  const result = { role: "toolResult", content: text("Wrote three lines."), timestamp: 3 };
  const messages = [
    user(1, prompt),
    assistant(2, { content: [call] }),
    result,
    user(4, "Go on."),
    reply,
    user(6, "More."),
  ];
  const whole = [prompt, JSON.stringify(call.arguments), "Wrote three lines.", "Go on."];
  const check = (sent) => checkCoverage({ messages, summarized: new Set(messages) }, sent, { reply, omitted: [] });
  const unsent = messages.at(-1);
  assert.deepEqual(check(whole).missing, [unsent]);
  assert.deepEqual(check(whole.with(0, prompt.replace("sk-123", "[x]"))).missing, [unsent]);
  assert.deepEqual(check(whole.with(1, call.arguments)).missing, [unsent]);
  assert.deepEqual(check(whole.with(2, "(Gone.)")).missing, [result, unsent]);
  assert.equal(check(whole.with(0, "(An old prompt.)")).kind, "pruned");
  assert.equal(check(whole.with(1, { path: "a.ts", content: "(Gone.)" })).kind, "pruned");
  assert.equal(check(whole.slice(3)).kind, "pruned");
});

Deno.test("a short result that is gone cannot hide among the words of a long prompt, redacted or not", () => {
  const prompt = `sk-123 ${"The build has passed on this machine. ".repeat(40)}`;
  const result = { role: "toolResult", content: text("The build has failed on this machine."), timestamp: 2 };
  const reply = assistant(3, { content: text("Done.") });
  const messages = [user(1, prompt), result, reply];
  for (const sent of [prompt, prompt.replace("sk-123", "[x]")]) {
    const { missing } = checkCoverage({ messages, summarized: new Set(messages) }, [sent], { reply, omitted: [] });
    assert.deepEqual(missing, [result]);
  }
});

Deno.test("the words of a pruned message do not count where later reasoning repeats them", () => {
  const thinking = "They said: Leave the billing table alone.";
  const reply = assistant(3, { content: text("Done.") });
  const messages = [
    user(1, "Leave the billing table alone."),
    assistant(2, { content: [{ type: "thinking", thinking }] }),
    reply,
  ];
  const check = (sent, omitted) =>
    checkCoverage({ messages, summarized: new Set(messages) }, sent, { reply, omitted }).kind;
  const whole = [messages[0].content, thinking];
  assert.equal(check(whole, []), "whole");
  assert.equal(check([thinking], []), "pruned");
  assert.equal(check(whole, ["user 1"]), "pruned");
});

Deno.test("the first kept message is quoted only in words that were sent", () => {
  const kept = [user(1, "The key is sk-123."), assistant(2, {})];
  assert.equal(
    describeStart(kept, ["The key is sk-123."]),
    'your last reply, from the message that begins "The key is sk-123."',
  );
  assert.equal(describeStart(kept, ["The key is [x]."]), "your last reply");
  assert.equal(describeStart(kept, ["The key is sk-123.", "The key is sk-123."]), "your last reply");
  assert.equal(describeStart(kept.slice(0, 1), []), undefined);
});
