import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { analyzeSession } from "../../lib/core.ts";
import { toStored } from "../../lib/session/entries.ts";
import { registerCommand } from "../../lib/report/command.ts";
import { findBreak, markAdded } from "../../lib/analysis/compare.ts";
import { fingerprintHead } from "../../lib/analysis/fingerprint.ts";
import { wireOf } from "../../lib/wire/apis.ts";
import { takeSnapshot } from "../../lib/wire/read.ts";
import { seeded } from "../support/seed.ts";
import { renderAnalysis } from "../../lib/report/text/screen.ts";
import { CAUSES } from "../../lib/report/text/kinds.ts";
import { assistant, branchOf, custom, deepFreeze, patch, user } from "../support/entries.ts";
import { fileOfPi } from "../support/launch.ts";
import { CURRENT } from "../support/versions.ts";

const CLUES = {
  wasAnswered: true,
  customs: [],
  listSaved: () => ["a", "b", "c", "ok"].map((content) => ({ content })),
};
const SETUP = { parts: { keep: "working" }, findModel() {} };
const render = (analysis) => renderAnalysis(analysis, SETUP, { width: 78, height: 15 });

function causeOf(a, b, api = "openai-completions") {
  const [before, after] = [a, b].map((payload) => takeSnapshot(wireOf(api), payload))
    .map((sent) => ({ wanted: sent, sent, head: fingerprintHead(sent, sent.text) }));
  return findBreak(before, after, CLUES)?.cause;
}

const chat = (...texts) => ({ messages: texts.map((content, i) => ({ role: i % 2 ? "assistant" : "user", content })) });

Deno.test("a removed or inserted message is told from a rewritten one", () => {
  const before = chat("a", "ok", "b", "ok", "c");
  assert.equal(causeOf(before, chat("a", "ok", "b", "ok", "c", "ok")), undefined);
  assert.deepEqual(causeOf(before, chat("a", "ok", "c")).kind, "message-removed");
  assert.deepEqual(causeOf(before, chat("a", "ok", "B", "ok", "c")).kind, "message-rewritten");
  const messages = before.messages.toSpliced(2, 0, { role: "system", content: "new" });
  assert.deepEqual(causeOf(before, { messages }), {
    kind: "message-inserted",
    role: "system",
    position: 3,
    customType: undefined,
  });
  const beforeLonePrompt = [{ role: "user", content: "new" }, ...chat("a", "ok", "b").messages];
  assert.equal(causeOf(chat("a"), { messages: beforeLonePrompt }).kind, "message-inserted");
});

Deno.test("a prompt counts as added to only if all its blocks are still there, whole and in order", () => {
  const isAdded = (before, after) => markAdded({}, before, after).added === true;
  const paragraphs = "A.\n\nB.\n";
  assert(isAdded(paragraphs, "A.\n\nC.\n\nB."), "a new paragraph");
  assert(isAdded(paragraphs, "A.\r\n\r\nB.\r\nC."), "an appended line, with CRLF");
  assert(!isAdded(paragraphs, "A.\nC.\nB."), "a line that joins two paragraphs");
  assert(!isAdded(paragraphs, "B.\n\nA."), "another order");
  assert(!isAdded(paragraphs, "A.\n\nB. C."), "a longer line");
  assert(!isAdded("```\nmake\n```", "```\nmake\nmake test\n```"), "a line inside a code block");
});

Deno.test("removed and reordered tools are named, also in Google's and Bedrock's shapes", () => {
  const shapes = {
    "openai-completions": (names) => ({ ...chat("a"), tools: names.map((name) => ({ function: { name } })) }),
    "google-vertex": (names) => ({
      contents: [],
      config: { tools: [{ functionDeclarations: names.map((name) => ({ name })) }] },
    }),
    "bedrock-converse-stream": (names) => ({
      ...chat("a"),
      toolConfig: { tools: names.map((name) => ({ toolSpec: { name } })) },
    }),
  };
  for (const [api, shape] of Object.entries(shapes)) {
    assert.deepEqual(causeOf(shape(["a", "b"]), shape(["a"]), api), { kind: "tool-removed", tool: "b" });
    assert.deepEqual(causeOf(shape(["a", "b"]), shape(["b", "a"]), api), { kind: "tools-reordered" });
  }
});

Deno.test("miss totals equal pi's on random sessions, which stay as they are", async () => {
  const { computeCacheWaste } = await import(pathToFileURL(fileOfPi(CURRENT, "dist/core/cache-stats.js")));
  const tokens = fc.oneof(fc.constant(0), fc.nat(9000));
  const stopReason = fc.constantFrom("stop", "error", "aborted");
  const reply = fc.record({ input: tokens, cacheRead: tokens, cacheWrite: tokens, stopReason })
    .map((fields) => assistant(1, fields));
  const item = fc.oneof(
    { weight: 6, arbitrary: reply },
    reply.map(({ usage }) => ({ type: "usage", kind: "cache_warm", provider: "p", model: "m", usage })),
    fc.constantFrom({ type: "compaction", summary: "" }, { type: "branch_summary" }, user(1)),
  );
  const findModel = () => ({ cost: { cacheRead: 0.3 } });
  const property = fc.property(fc.array(item, { maxLength: 20 }), (items) => {
    const entries = deepFreeze(branchOf(...items));
    const { missCount: count, missedTokens, missedCost: cost } = computeCacheWaste(entries, { getModel: findModel });
    assert.deepEqual(analyzeSession(entries, { findModel }).misses, { count, tokens: missedTokens, cost });
  });
  fc.assert(property, seeded(500));
});

/** Builds a session with one miss for each cause. */
function sessionWith(causes) {
  const miss = assistant(1, { input: 123_000, cacheRead: 10 });
  const entry = (cause) => custom("break", toStored({ cause, tokens: 1, inferred: false, noticed: false }));
  return branchOf(patch(1, { a: "A" }), miss, ...causes.flatMap((cause) => [entry(cause), miss]));
}

Deno.test("damaged entries are skipped, and counted", () => {
  const entries = sessionWith([{ kind: "tool-added", tool: "grep" }]);
  const reply = { role: "assistant", usage: { input: "many" } };
  const junk = [null, 7, {}, { type: "message" }, { type: "message", message: reply }, custom("break", { v: 1 })];
  let count = 0;
  const analysis = analyzeSession(entries.flatMap((entry) => [entry, ...junk]), { onDamaged: () => count++ });
  assert.deepEqual(analysis, analyzeSession(entries));
  assert.equal(count, entries.length * junk.length);
});

Deno.test("control characters in a tool or file name show as text", () => {
  const causes = [{ kind: "tool-added", tool: "a\x1b[2Jb" }, { kind: "section", section: "s", file: "/x/\n\u202e.md" }];
  const view = renderAnalysis(analyzeSession(sessionWith(causes)), SETUP, { width: 200, height: Infinity }).join("");
  assert(view.includes("a\\u001b[2Jb") && view.includes("\\u000a\\u202e.md"));
  assert.doesNotMatch(view, /\p{Cc}/u);
});

Deno.test("a long session with many causes fits one screen", () => {
  const where = { role: "tool", tool: "read", position: 1234 };
  const causes = [
    { kind: "message-rewritten", ...where },
    { kind: "message-reverted", role: "user", position: 12 },
    { kind: "section", section: "project_context", file: "/p/AGENTS.md" },
    ...["tool-added", "tool-removed", "tool-redefined"].map((kind) => ({ kind, tool: "mcp__tickets__find" })),
  ];
  const lines = render(analyzeSession(sessionWith(Array(200).fill(causes).flat())));
  assert(lines.length <= 15);
  assert.deepEqual(lines.filter((line) => line.length > 78), []);
});

Deno.test("the view has the hit rate, a bar for each of the last 24 requests, and money only if priced", () => {
  const view = (cachedTokens, cost) =>
    render({
      ...analyzeSession([]),
      requests: cachedTokens.map((cachedTokens) => ({ promptTokens: 7000, cachedTokens })),
      misses: { count: 1, tokens: 4000, cost },
    }).slice(1, 3);
  assert.deepEqual(view([0, 7000, 3000], 0.25), [
    "Hits    48% of prompt tokens in 3 requests  ▁█▄",
    "Misses  1, with 4k tokens ($0.25) uncached",
  ]);
  assert.deepEqual(view([0, ...Array(24).fill(7000)], 0), [
    `Hits    96% of prompt tokens in 25 requests  …${"█".repeat(24)}`,
    "Misses  1, with 4k tokens uncached",
  ]);
});

Deno.test("subcommands complete", () => {
  let complete;
  registerCommand({ registerCommand: (_name, command) => complete = command.getArgumentCompletions }, {});
  const offeredFor = (typed) => complete(typed).map(({ value }) => value);
  assert.deepEqual(offeredFor(""), ["all", "diff", "help", "json", "keepalive", "keepalive off", "refresh"]);
  assert.deepEqual(offeredFor("r"), ["refresh"]);
  assert.deepEqual(offeredFor("keepalive o"), ["keepalive off"]);
  for (const typed of ["x", "refresh", "keepalive"]) assert.deepEqual(offeredFor(typed), []);
});

Deno.test("a change of a cached option is named on each API that has it", () => {
  const changes = [
    ["openai-completions", { chat_template_kwargs: { a: 1 } }, "template-arguments"],
    ["openai-completions", { tool_choice: "none" }, "tool-choice"],
    ["mistral-conversations", { promptCacheKey: "b" }, "cache-key"],
    ["openai-responses", { reasoning: { effort: "low" } }, "thinking-level"],
    ["google-vertex", { config: { thinkingConfig: { thinkingBudget: 1 } } }, "thinking-level"],
    ["bedrock-converse-stream", { additionalModelRequestFields: { thinking: {} } }, "thinking-level"],
    ["openai-completions", { temperature: 1, max_tokens: 5 }, undefined],
  ];
  for (const [api, change, kind] of changes) assert.equal(causeOf({}, change, api)?.kind, kind);
});

Deno.test("every cause, and one from a later release, is shown with advice that fits the screen", () => {
  const kinds = [...Object.keys(CAUSES), "from-the-future"];
  const analysis = analyzeSession(sessionWith(kinds.map((kind) => ({ kind }))));
  const lines = renderAnalysis(analysis, { ...SETUP, parts: { keep: "off", warm: "off" } }, {
    width: 78,
    height: Infinity,
  });
  assert.equal(analysis.account.length, kinds.length);
  assert.deepEqual(lines.filter((line) => /undefined|NaN/.test(line) || line.length > 78), []);
});
