// These tests cover what summaries and renewals cost in the report, and what they saved.

import assert from "node:assert/strict";
import { renderSavings, renderSize } from "../../lib/report/text/render.ts";
import { MINUTE, ours, reportOn, STATED, words } from "../support/sessions.ts";
import { assistant, result, unpriced, user } from "../support/entries.ts";

const compaction = (timestamp, firstKeptEntryId, rest) => ({
  type: "compaction",
  summary: words(300),
  firstKeptEntryId,
  timestamp: new Date(timestamp).toISOString(),
  ...rest,
});
const summariesOf = ({ overheads }) => overheads.filter(({ kind }) => kind.includes("summary"));

Deno.test("a summary without usage is estimated from what pi sends for it", () => {
  const content = [{ type: "thinking", thinking: words(9000) }, { type: "text", text: words(1000) }];
  const analysis = reportOn([
    user(0, words(4000)),
    assistant(0, { input: 10, cacheRead: 4000, content }),
    result(0, "read", words(9000)),
    user(0, words(2000)),
    compaction(1, "e3"),
    user(0, words(7000)),
    compaction(2, "e5"),
    user(0, words(6000)),
    { type: "branch_summary", summary: "", parentId: "e6", timestamp: new Date(3).toISOString() },
  ]);
  const toHundreds = ({ tokens }) => Math.round(tokens / 100) * 100;
  const [first, second, ofBranch] = summariesOf(analysis);
  assert.equal(toHundreds(first), 5500);
  assert.equal(toHundreds(second), 2300);
  assert.equal(toHundreds(ofBranch), 6000);
  assert(summariesOf(analysis).every(({ estimated }) => estimated));
  assert.equal(first.preventedBy, "summary");
  assert.equal(renderSize(first), "~5.5k tokens (~$0.02)");
  assert.equal(analysis.adviseOn(first).share.toFixed(2), "0.93");
});

Deno.test("a summary is not called preventable after an overflow, a switch of model or a move in the tree", () => {
  const preventedBy = (...between) => {
    const start = [user(0, words(4000)), assistant(0, { input: 10, cacheRead: 4000 })];
    return summariesOf(reportOn([...start, ...between, compaction(1, "e1")]))[0].preventedBy;
  };
  const detours = [assistant(0, { stopReason: "error" }), { type: "model_change" }, { type: "label", parentId: "e0" }];
  assert.equal(preventedBy(), "summary");
  for (const detour of detours) assert.equal(preventedBy(detour), undefined);
});

Deno.test("a summary is not called preventable where the cache would not have helped", () => {
  const preventedBy = (usage, at, rest) =>
    summariesOf(reportOn([user(0, words(4000)), assistant(0, usage), compaction(at, "e1", rest)]))[0].preventedBy;
  const cached = { input: 10, cacheRead: 4000 };
  assert.equal(preventedBy(cached, 1), "summary");
  assert.equal(preventedBy(cached, 60 * MINUTE), undefined);
  assert.equal(preventedBy(cached, 1, { fromHook: true }), undefined);
  assert.equal(preventedBy({ input: 4000 }, 1), undefined);
  assert.equal(preventedBy({ input: 10, cacheRead: 90_000 }, 1), undefined);
});

Deno.test("a summary from the cache is shown with what it saved against pi's", () => {
  const { usage } = assistant(0, { input: 1000, cacheRead: 50_000 });
  const analysis = reportOn([
    assistant(0, { input: 10, cacheRead: 50_000 }),
    compaction(1, "e0", { fromHook: true, usage }),
    ours("summary", { kind: "compaction", aloneTokens: 43_000, read: { tokens: 1000, cost: 0.018 } }),
  ]);
  assert.deepEqual(renderSavings([analysis]), ["~42k tokens (~$0.11) by 1 summary from the cache"]);
});

Deno.test("attempts count against what summaries saved, and only those that the user waited for have seconds", () => {
  const read = { tokens: 2000, cost: 0 };
  const attempt = (outcome, ahead) => ours("attempt", { outcome, ahead, read, ms: 30_000 });
  const { usage } = unpriced(assistant(0, { input: 20_000 }));
  const analysis = reportOn([
    unpriced(assistant(0, { cacheRead: 50_000 })),
    attempt("aborted", true),
    attempt("ahead", true),
    compaction(0, "e0", { fromHook: true }),
    ours("summary", { aloneTokens: 40_000, ahead: true }),
    attempt("tool-call"),
    compaction(0, "e0", { usage }),
    ours("summary", { aside: "tool-call", aloneTokens: 20_000, ms: 50_000 }),
  ]);
  assert.deepEqual(analysis.overheads.map((item) => `${renderSize(item)}: ${analysis.adviseOn(item).text}`), [
    "2k tokens: It was not used: it was interrupted.",
    "2k tokens: The next compaction's summary was written while you were away.",
    "no miss counted: It was written from the cached conversation.",
    "2k tokens (30 s): It was not used: the model called a tool, which did not run.",
    "20k tokens (50 s): Not from the cache: the model called a tool, which did not run.",
  ]);
  assert.deepEqual(analysis.savedBySummary, { count: 1, tokens: 34_000, cost: 0 });
});

Deno.test("renewals are in the report, against the expiries that they prevented", () => {
  const refresh = (minutes) => ({
    type: "usage",
    kind: "cache_warm",
    usage: assistant(0, { cacheRead: 100_000 }).usage,
    timestamp: new Date(minutes * MINUTE).toISOString(),
  });
  const after = (minutes, usage) =>
    reportOn([assistant(0, { cacheWrite: 100_000 }), refresh(4.5), assistant(minutes * MINUTE, usage)], {
      model: STATED,
    });
  const hit = { cacheRead: 100_000, cacheWrite: 100 };
  assert.deepEqual(after(8, hit).account.map((line) => [line.label, renderSize(line)]), [["cache warming", "$0.03"]]);
  assert.deepEqual(renderSavings([after(8, hit)]), ["~100k tokens (~$0.37) by 1 renewal, which cost $0.03"]);
  for (const wasted of [after(4.8, hit), after(40, { cacheWrite: 100_100 })]) {
    assert.deepEqual(renderSavings([wasted]), ["nothing by 1 renewal, which cost $0.03"]);
  }
});

Deno.test("one token is not plural", () => {
  assert.deepEqual([1, 2].map((tokens) => renderSize({ tokens, cost: 0 })), ["1 token", "2 tokens"]);
});

Deno.test("without prices, a saving is in seconds once a read has been timed", () => {
  const saving = (...watch) =>
    renderSavings([reportOn([
      ...watch,
      unpriced(assistant(0, { input: 50_000 })),
      compaction(0, "e0", { fromHook: true }),
      ours("summary", { aloneTokens: 40_000, ahead: true }),
    ])]);
  assert.deepEqual(saving(), ["~40k tokens by 1 summary from the cache"]);
  assert.deepEqual(saving(ours("watch", { waitMs: 100_000 })), ["~40k tokens (80 s) by 1 summary from the cache"]);
});
