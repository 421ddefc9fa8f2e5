// The causes, advice and savings of sessions like those that users have.

import assert from "node:assert/strict";
import { analyzeSession } from "../../lib/core.ts";
import { seal } from "../../lib/session/entries.ts";
import { renderSavings, renderSize } from "../../lib/view/render.ts";
import { advise, describe } from "../../lib/view/wording.ts";
import { assistant, branchOf, custom, patch, result, unpriced, user } from "../support/entries.ts";

const MINUTE = 60_000;
const PRICES = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 4 };
const STATED = { cost: PRICES, promptCache: { short: 300, long: 3600 } };
const NOT_INSTALLED = { keep: "unknown", summary: "unknown", warm: "unknown" };
const DEFAULTS = { keep: "working", summary: "working", warm: "idle" };

/** The analysis, and its last finding with the words for it. */
function account(items, { model, ...setup } = {}) {
  const findModel = () => model;
  const analysis = analyzeSession(branchOf(...items), { findModel, onDamaged: (entry) => assert.fail(entry.id) });
  const adviseOn = (item) => advise(item, { parts: NOT_INSTALLED, cacheWarming: "streaming", findModel, ...setup });
  const last = analysis.findings.at(-1);
  const words = last ? `${describe(last)}. ${adviseOn(last).text}` : "";
  return { ...analysis, adviseOn, last, kind: last?.cause.kind, words };
}

const ours = (kind, data) => custom(kind, seal(data));
const sawBreak = (cause) => ours("break", { cause, tokens: 1, inferred: false, noticed: false });
const sawNoBreak = ours("watch", { compared: true, waitMs: 1 });
const words = (tokens) => "four".repeat(tokens);

/** A hit, then `between`, then a miss of `tokens` whose prompt is `growth` longer. */
function missAfter(minutes, { tokens = 100_000, growth = 100, between = [user(1)], ...fields } = {}) {
  const reply = (at, usage) => assistant(at, { ...usage, ...fields });
  return [
    user(0),
    reply(0, { cacheRead: tokens }),
    ...between,
    reply(minutes * MINUTE, { cacheWrite: tokens + growth }),
  ];
}

const free = (items) => items.map((item) => item.role === "assistant" ? unpriced(item) : item);

Deno.test("advice on running a server needs evidence that it is the user's, which a price of zero is not", () => {
  const header = ours("sent", { model: "p/m", server: "llama.cpp" });
  const cases = [
    [{ provider: "zai" }, undefined, false],
    [{ provider: "proxy" }, "http://127.0.0.1:8080/v1", false],
    [{ provider: "ollama-cloud" }, undefined, false],
    [{ provider: "groq", model: "llama-3" }, undefined, false],
    [{ provider: "ollama" }, undefined, true],
    [{ provider: "home" }, "http://localhost:11434/v1", true],
  ];
  for (const [fields, baseUrl, isOwn] of cases) {
    const { kind, words } = account(free(missAfter(25, fields)), { model: { cost: { cacheRead: 0 }, baseUrl } });
    assert.deepEqual([kind, /server/.test(words)], ["idle", isOwn], JSON.stringify(fields));
  }
  // llama.cpp keeps a prompt for as long as it has room, so a pause explains nothing there.
  for (const fields of [{ provider: "llama.cpp" }, { between: [header, user(1)] }]) {
    const { kind, last } = account(free(missAfter(25, fields)));
    assert.deepEqual([kind, last.ownServer], ["unknown", true]);
  }
});

Deno.test("a shorter prompt is lost history only on the user's own server, and a tiny difference nowhere", () => {
  const shrink = (minutes, growth, provider, ...between) =>
    account(free(missAfter(minutes, { tokens: 177_000, growth, provider, between: [user(1), ...between] })));
  assert.equal(shrink(57, -153, "zai").kind, "idle");
  assert.equal(shrink(1, -153, "zai").kind, "unknown");
  assert.equal(shrink(1, -1500, "zai").kind, "unknown");
  assert.equal(shrink(1, -153, "ollama").kind, "unknown");
  assert.match(shrink(1, -40_000, "zai").words, /^prompt got shorter\. An extension may have pruned/);
  assert.equal(shrink(1, -40_000, "zai", sawNoBreak).kind, "shrunk");
  assert.match(shrink(1, -40_000, "ollama").words, /^server cuts old messages\. Unless an extension pruned/);
  assert.match(shrink(1, -40_000, "ollama", sawNoBreak).words, /^server cuts old messages\. The model is losing/);
});

Deno.test("a lifetime that is not stated is not taken to be five minutes, except for Claude", () => {
  assert.equal(account(missAfter(7, { model: "gpt-5" })).kind, "unknown");
  assert.match(account(missAfter(25, { model: "gpt-5" })).words, /^idle for 25 min; the cache probably expired/);
  assert.match(account(missAfter(7, { model: "anthropic.claude-opus" })).words, /probably expired/);
  assert.match(account(missAfter(7), { model: STATED }).words, /^idle for 7 min; the cache expired/);
  assert.equal(account(missAfter(20), { model: { ...STATED, promptCache: { short: 1800 } } }).kind, "unknown");
});

Deno.test("a change after the cache has expired is not blamed, nor counted as preventable", () => {
  const between = [user(1), sawBreak({ kind: "forced-prompt", added: true })];
  const [early, late] = [1, 20].map((minutes) => account(missAfter(minutes, { between }), { model: STATED }).last);
  assert.deepEqual([early.preventedBy, late.preventedBy, late.cause.kind], ["keep", undefined, "idle"]);
});

Deno.test("a pause that pi's timer cannot bridge gets other advice, with a smaller saving", () => {
  const adviceAfter = (minutes, fields, setup, ...before) => {
    const { adviseOn, last } = account([...before, ...missAfter(minutes, fields)], { model: STATED, ...setup });
    const { text, share } = adviseOn(last);
    return `${share.toFixed(2)} ${text}`;
  };
  const large = { tokens: 250_000, api: "anthropic-messages" };
  const thinks = { type: "thinking_level_change", thinkingLevel: "high" };
  const adaptive = { model: { ...STATED, compat: { forceAdaptiveThinking: true } } };
  // Four refreshes at $0.30 against a miss at $3.70.
  assert.match(adviceAfter(20, large), /^0.68 With pi's cacheWarming/);
  assert.match(adviceAfter(20, large, adaptive, thinks), /^0.68 With pi's cacheWarming/);
  assert.match(adviceAfter(20, large, {}, thinks), /^0.35 With PI_CACHE_RETENTION/);
  assert.match(adviceAfter(20, large, { cacheWarming: "idle" }), /^0.68 \/system-pin keepalive/);
  assert.match(adviceAfter(45, large), /^0.35 With PI_CACHE_RETENTION/);
  assert.match(adviceAfter(600, large), /^0.90 \/compact before/);
  assert.match(adviceAfter(600, { tokens: 9000 }), /^0.00 /);
});

Deno.test("an expiry inside a tool call names the slowest tool, and a quick tool is not blamed for a pause", () => {
  const after = (...between) => account(missAfter(20, { between }), { model: STATED });
  assert.match(after(result(1000, "read"), result(20 * MINUTE, "bash")).words, /^bash ran for 20 min; the cache exp/);
  // pi saves the results of parallel calls together.
  const timed = (name, durationMs) => result(20 * MINUTE, name, "done", { durationMs });
  assert.equal(after(timed("read", 5), timed("subagent", 19 * MINUTE)).last.cause.tool, "subagent");
  assert.equal(after(result(1000, "bash"), user(20 * MINUTE)).kind, "idle");
});

Deno.test("a miss right after a tool search is a tool that was added, unless the request is known to extend", () => {
  const after = (...between) => account(missAfter(1, { between }));
  const named = after(result(1, "load", "done", { addedToolNames: ["jira"] }));
  assert.deepEqual([named.last.cause, named.last.preventedBy], [{ kind: "tool-added", tool: "jira" }, undefined]);
  assert.deepEqual(
    ["tool_search", "ToolSearch", "search_tools"].map((name) => after(result(1, name)).kind),
    Array(3).fill("tool-added"),
  );
  assert.equal(after(result(1, "web_search")).kind, "unknown");
  assert.equal(after(result(1, "tool_search"), sawNoBreak).kind, "unknown");
});

Deno.test("keep is credited with new lines, and with an extension's text from its second change on", () => {
  const after = (...sections) => {
    const misses = sections.flatMap((one, at) => [user(at), patch(at + 1, one), assistant(at, { cacheWrite: 9000 })]);
    return account(misses).findings.map(({ preventedBy }) => preventedBy);
  };
  const tagged = (name) => (text) => ({ [name]: `<${name}>\n${text}\n</${name}>` });
  assert.deepEqual(after(...["A", "A\nB", "C", "D"].map(tagged("rules"))), ["keep", undefined, undefined]);
  assert.deepEqual(after(...["A", "B", "C"].map(tagged("memory"))), [undefined, "keep"]);
});

Deno.test("a prompt that another extension changes on its way is not one that keep would hold", () => {
  const after = (parts, ...between) => account([patch(0, { a: "A" }), ...missAfter(1, { between })], { parts });
  const edit = sawBreak({ kind: "section", section: "a" });
  for (const parts of [NOT_INSTALLED, DEFAULTS]) {
    for (const seen of [edit, sawBreak({ kind: "tool-added", tool: "jira" })]) {
      const { last, words } = after(parts, seen);
      assert.deepEqual([last.preventedBy, /an extension did/.test(words)], [undefined, true]);
    }
  }
  assert.match(
    after(NOT_INSTALLED, user(1), patch(1, { a: "A\nB" }), sawBreak({ kind: "section", added: true })).words,
    /Install system-pin/,
  );
  assert.doesNotMatch(after(DEFAULTS, sawBreak({ kind: "forced-prompt" })).words, /note|Install|Switch/);
});

const uncached = (tokens, fields) => [1, 2, 3].map((at) => assistant(at, { input: tokens + 10 * at, ...fields }));

Deno.test("only Claude behind a gateway is told of cache markers, and short prompts are not blamed", () => {
  const cases = [
    ["openai-completions", "claude-sonnet", {}, true],
    ["openai-completions", "claude-sonnet", { cacheControlFormat: "anthropic" }, false],
    ["openai-completions", "qwen", {}, false],
    ["anthropic-messages", "claude-sonnet", {}, false],
    ["mistral-conversations", "devstral", {}, false],
    ["google-generative-ai", "gemini", {}, false],
  ];
  for (const [api, model, compat, isTold] of cases) {
    const { kind, words } = account(uncached(9000, { api, model }), { model: { cost: PRICES, compat } });
    assert.deepEqual([kind, /Claude|gateway/.test(words)], ["no-caching", isTold], `${api} ${model}`);
  }
  assert.deepEqual(account(uncached(3000, { api: "anthropic-messages", model: "claude-haiku" })).findings, []);
});

Deno.test("a model that reports no cache has no misses as facts, whatever another model reported", () => {
  const { findings, misses, unreported } = account([
    assistant(0, { cacheWrite: 9000, model: "other" }),
    ...free(uncached(9000)),
  ]);
  assert.deepEqual(findings.map(({ cause, estimated }) => [cause.kind, estimated]), [["model-switch", true]]);
  assert.deepEqual([unreported, misses.count], [{ count: 2, tokens: 18_030, cost: 0 }, 3]);
});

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
  const analysis = account([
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
  const rounded = ({ tokens, estimated }) => [Math.round(tokens / 100) * 100, estimated];
  assert.deepEqual(summariesOf(analysis).map(rounded), [[5500, true], [2300, true], [6000, true]]);
  const [first] = summariesOf(analysis);
  assert.deepEqual([first.preventedBy, renderSize(first)], ["summary", "~5.5k tokens (~$0.02)"]);
  assert.equal(analysis.adviseOn(first).share.toFixed(2), "0.93");
});

Deno.test("a summary is not called preventable after an overflow, a switch of model or a move in the tree", () => {
  const preventedBy = (...between) => {
    const start = [user(0, words(4000)), assistant(0, { input: 10, cacheRead: 4000 })];
    return summariesOf(account([...start, ...between, compaction(1, "e1")]))[0].preventedBy;
  };
  const detours = [assistant(0, { stopReason: "error" }), { type: "model_change" }, { type: "label", parentId: "e0" }];
  assert.deepEqual([preventedBy(), ...detours.map((one) => preventedBy(one))], [
    "summary",
    ...Array(3).fill(undefined),
  ]);
});

Deno.test("a summary is not called preventable where the cache would not have helped", () => {
  const preventedBy = (usage, at, rest) =>
    summariesOf(account([user(0, words(4000)), assistant(0, usage), compaction(at, "e1", rest)]))[0].preventedBy;
  const cached = { input: 10, cacheRead: 4000 };
  assert.equal(preventedBy(cached, 1), "summary");
  assert.equal(preventedBy(cached, 60 * MINUTE), undefined);
  assert.equal(preventedBy(cached, 1, { fromHook: true }), undefined);
  assert.equal(preventedBy({ input: 4000 }, 1), undefined);
  assert.equal(preventedBy({ input: 10, cacheRead: 90_000 }, 1), undefined);
});

Deno.test("a summary from the cache is shown with what it saved against pi's", () => {
  const { usage } = assistant(0, { input: 1000, cacheRead: 50_000 });
  const analysis = account([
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
  const analysis = account([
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
    "no miss counted: It was asked for at the end of the cached conversation.",
    "2k tokens (30 s): It was not used: the model called a tool, which did not run.",
    "20k tokens (50 s): Not from the cache: the model called a tool, which did not run.",
  ]);
  assert.deepEqual(analysis.savedBySummary, { count: 1, tokens: 34_000, cost: 0 });
});

Deno.test("renewals are in the account, against the expiries that they prevented", () => {
  const refresh = (minutes) => ({
    type: "usage",
    kind: "cache_warm",
    usage: assistant(0, { cacheRead: 100_000 }).usage,
    timestamp: new Date(minutes * MINUTE).toISOString(),
  });
  const after = (minutes, usage) =>
    account([assistant(0, { cacheWrite: 100_000 }), refresh(4.5), assistant(minutes * MINUTE, usage)], {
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
    renderSavings([account([
      ...watch,
      unpriced(assistant(0, { input: 50_000 })),
      compaction(0, "e0", { fromHook: true }),
      ours("summary", { aloneTokens: 40_000, ahead: true }),
    ])]);
  assert.deepEqual(saving(), ["~40k tokens by 1 summary from the cache"]);
  assert.deepEqual(saving(ours("watch", { waitMs: 100_000 })), ["~40k tokens (80 s) by 1 summary from the cache"]);
});
