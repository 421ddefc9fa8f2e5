// These tests cover the causes of misses in sessions like those that users have, and the advice on them.

import assert from "node:assert/strict";
import {
  DEFAULTS,
  free,
  MINUTE,
  missAfter,
  NOT_INSTALLED,
  ours,
  PRICES,
  reportOn,
  sawBreak,
  sawNoBreak,
  STATED,
} from "../support/sessions.ts";
import { assistant, patch, result, user } from "../support/entries.ts";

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
    const { kind, words } = reportOn(free(missAfter(25, fields)), { model: { cost: { cacheRead: 0 }, baseUrl } });
    assert.equal(kind, "idle");
    assert.equal(/server/.test(words), isOwn, JSON.stringify(fields));
  }
  // llama.cpp keeps a prompt for as long as it has room, so a pause explains nothing there.
  for (const fields of [{ provider: "llama.cpp" }, { between: [header, user(1)] }]) {
    const { kind, last } = reportOn(free(missAfter(25, fields)));
    assert.equal(kind, "unknown");
    assert(last.ownServer);
  }
});

Deno.test("a shorter prompt is lost history only on the user's own server, and a tiny difference nowhere", () => {
  const shrink = (minutes, growth, provider, ...between) =>
    reportOn(free(missAfter(minutes, { tokens: 177_000, growth, provider, between: [user(1), ...between] })));
  assert.equal(shrink(57, -153, "zai").kind, "idle");
  assert.equal(shrink(1, -153, "zai").kind, "unknown");
  assert.equal(shrink(1, -1500, "zai").kind, "unknown");
  assert.equal(shrink(1, -153, "ollama").kind, "unknown");
  assert.match(shrink(1, -40_000, "zai").words, /^prompt got shorter\. An extension may have pruned/);
  assert.equal(shrink(1, -40_000, "zai", sawNoBreak).kind, "shrunk");
  assert.match(shrink(1, -40_000, "ollama").words, /^server truncates history\. Unless an extension pruned/);
  assert.match(shrink(1, -40_000, "ollama", sawNoBreak).words, /^server truncates history\. The model is losing/);
});

Deno.test("a cache whose lifetime is not stated has only probably expired, and not within five minutes", () => {
  assert.equal(reportOn(missAfter(4, { model: "gpt-5" })).kind, "unknown");
  assert.match(reportOn(missAfter(25, { model: "gpt-5" })).words, /^idle for 25 min; the cache probably expired/);
  assert.match(reportOn(missAfter(7, { model: "anthropic.claude-opus" })).words, /probably expired/);
  assert.match(reportOn(missAfter(7), { model: STATED }).words, /^idle for 7 min; the cache expired/);
  assert.equal(reportOn(missAfter(20), { model: { ...STATED, promptCache: { short: 1800 } } }).kind, "unknown");
});

Deno.test("a change after the cache has expired is not blamed, nor counted as preventable", () => {
  const between = [user(1), sawBreak({ kind: "forced-prompt", added: true })];
  const [early, late] = [1, 20].map((minutes) => reportOn(missAfter(minutes, { between }), { model: STATED }).last);
  assert.equal(early.preventedBy, "keep");
  assert.equal(late.preventedBy, undefined);
  assert.equal(late.cause.kind, "idle");
});

Deno.test("a pause that pi's timer cannot bridge gets other advice, with a smaller saving", () => {
  const adviceAfter = (minutes, fields, setup, ...before) => {
    const { adviseOn, last } = reportOn([...before, ...missAfter(minutes, fields)], { model: STATED, ...setup });
    const { text, share } = adviseOn(last);
    return `${share.toFixed(2)} ${text}`;
  };
  const large = { tokens: 250_000, api: "anthropic-messages" };
  const thinks = { type: "thinking_level_change", thinkingLevel: "high" };
  const adaptive = { model: { ...STATED, compat: { forceAdaptiveThinking: true } } };
  // Each line starts with the share that is saved. Four renewals cost $0.30, where the miss costs $0.93.
  assert.match(adviceAfter(20, large), /^0.68 Set pi's cacheWarming/);
  assert.match(adviceAfter(20, large, adaptive, thinks), /^0.68 Set pi's cacheWarming/);
  assert.match(adviceAfter(20, large, {}, thinks), /^0.35 With PI_CACHE_RETENTION/);
  assert.match(adviceAfter(20, large, { cacheWarming: "idle" }), /^0.68 \/system-pin keepalive/);
  assert.match(adviceAfter(45, large), /^0.35 With PI_CACHE_RETENTION/);
  assert.match(adviceAfter(600, large), /^0.90 \/compact before/);
  assert.match(adviceAfter(600, { tokens: 9000 }), /^0.00 /);
});

Deno.test("advice on a pause names the setting for it, unless that is on already or cannot work", () => {
  const adviceAfter = (minutes, setup) => {
    const items = missAfter(minutes, { tokens: 250_000, api: "anthropic-messages" });
    return reportOn(items, { model: STATED, cacheWarming: "idle", ...setup }).words;
  };
  assert.match(adviceAfter(20), /\/system-pin keepalive .*"keepalive": true} in your global settings/);
  assert.doesNotMatch(adviceAfter(20, { keepalive: true }), /keepalive/);
  assert.match(adviceAfter(20, { keepalive: true, cacheWarming: "off" }), /Set pi's cacheWarming to "idle"\.$/);

  assert.match(adviceAfter(600), /"compactWhenIdle": true} in your global settings/);
  assert.doesNotMatch(adviceAfter(600, { compactWhenIdle: true }), /compactWhenIdle/);
  const withoutLifetime = adviceAfter(600, { model: { cost: STATED.cost } });
  assert.match(withoutLifetime, /\/compact before a long pause makes the miss after it smaller\.$/);
});

Deno.test("an expiry inside a tool call names the slowest tool, and a quick tool is not blamed for a pause", () => {
  const after = (...between) => reportOn(missAfter(20, { between }), { model: STATED });
  assert.match(after(result(1000, "read"), result(20 * MINUTE, "bash")).words, /^bash ran for 20 min; the cache exp/);
  // pi saves the results of parallel calls together.
  const timed = (name, durationMs) => result(20 * MINUTE, name, "done", { durationMs });
  assert.equal(after(timed("read", 5), timed("subagent", 19 * MINUTE)).last.cause.tool, "subagent");
  assert.equal(after(result(1000, "bash"), user(20 * MINUTE)).kind, "idle");
});

Deno.test("a miss right after a tool search is a tool that was added, unless the request is known to extend", () => {
  const after = (...between) => reportOn(missAfter(1, { between }));
  const named = after(result(1, "load", "done", { addedToolNames: ["jira"] }));
  assert.deepEqual(named.last.cause, { kind: "tool-added", tool: "jira" });
  assert.equal(named.last.preventedBy, undefined);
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
    return reportOn(misses).findings.map(({ preventedBy }) => preventedBy);
  };
  const tagged = (name) => (text) => ({ [name]: `<${name}>\n${text}\n</${name}>` });
  assert.deepEqual(after(...["A", "A\nB", "C", "D"].map(tagged("rules"))), ["keep", undefined, undefined]);
  assert.deepEqual(after(...["A", "B", "C"].map(tagged("memory"))), [undefined, "keep"]);
});

Deno.test("a prompt that another extension changes on its way is not one that keep would hold", () => {
  const after = (parts, ...between) => reportOn([patch(0, { a: "A" }), ...missAfter(1, { between })], { parts });
  const edit = sawBreak({ kind: "section", section: "a" });
  for (const parts of [NOT_INSTALLED, DEFAULTS]) {
    for (const seen of [edit, sawBreak({ kind: "tool-added", tool: "jira" })]) {
      const { last, words } = after(parts, seen);
      assert.equal(last.preventedBy, undefined);
      assert.match(words, /an extension did/);
    }
  }
  assert.match(
    after(NOT_INSTALLED, user(1), patch(1, { a: "A\nB" }), sawBreak({ kind: "section", added: true })).words,
    /Install system-pin/,
  );
  assert.doesNotMatch(after(DEFAULTS, sawBreak({ kind: "forced-prompt" })).words, /note|Install|Remove/);
});

const uncached = (tokens, fields) => [1, 2, 3].map((at) => assistant(at, { input: tokens + 10 * at, ...fields }));

Deno.test("only Claude behind a gateway is told of cache breakpoints, and short prompts are not blamed", () => {
  const cases = [
    ["openai-completions", "claude-sonnet", {}, true],
    ["openai-completions", "claude-sonnet", { cacheControlFormat: "anthropic" }, false],
    ["openai-completions", "qwen", {}, false],
    ["anthropic-messages", "claude-sonnet", {}, false],
    ["mistral-conversations", "devstral", {}, false],
    ["google-generative-ai", "gemini", {}, false],
  ];
  for (const [api, model, compat, isTold] of cases) {
    const { kind, words } = reportOn(uncached(9000, { api, model }), { model: { cost: PRICES, compat } });
    assert.equal(kind, "no-caching");
    assert.equal(/Claude|gateway/.test(words), isTold, `${api} ${model}`);
  }
  assert.deepEqual(reportOn(uncached(3000, { api: "anthropic-messages", model: "claude-haiku" })).findings, []);
});

Deno.test("a model that reports no cache has no misses as facts, whatever another model reported", () => {
  const { findings, misses, unreported } = reportOn([
    assistant(0, { cacheWrite: 9000, model: "other" }),
    ...free(uncached(9000)),
  ]);
  assert.deepEqual(findings.map(({ cause }) => cause.kind), ["model-switch"]);
  assert(findings[0].estimated);
  assert.deepEqual(unreported, { count: 2, tokens: 18_030, cost: 0 });
  assert.equal(misses.count, 3);
});
