// These tests cover misses in which the request is not known to have changed.

import assert from "node:assert/strict";
import { renderSize } from "../../lib/report/text/render.ts";
import { assistant, patch, result, user } from "../support/entries.ts";
import { free, missAfter, ours, PRICES, reportOn, sawBreak, sawNoBreak, words } from "../support/sessions.ts";

const THINKING = [{ type: "thinking", thinking: "Hm." }];
const LLAMA = { provider: "llama.cpp", model: "gpt-oss" };
const VLLM = { provider: "vllm" };

/** Builds a reply to a request of `total` tokens, which was compared with the one before and had not changed. */
const reply = (total, cached, fields) => [
  sawNoBreak,
  assistant(1, { input: total - cached, cacheRead: cached, ...fields }),
];

/** Builds two healthy runs. The second starts at 20,000 tokens and ends at 30,000. */
const twoRuns = (fields) => [
  patch(0, { rules: words(2_000) }),
  user(0),
  ...reply(5_000, 2_001, fields),
  result(1, "read"),
  ...reply(12_000, 5_000, fields),
  user(1),
  ...reply(20_000, 12_000, fields),
  result(1, "read"),
  ...reply(30_000, 20_000, fields),
];

const missAtPrompt = (cached, fields) => [...twoRuns(fields), user(1), ...reply(30_100, cached, fields)];
const missAfterTool = (tool, cached, fields) => [...twoRuns(fields), result(1, tool), ...reply(30_100, cached, fields)];

Deno.test("a miss without a cause says when it came, and where the cache ended", () => {
  const cases = [
    [missAtPrompt(0), "at a new prompt, with nothing cached"],
    [missAfterTool("subagent", 2_100), "after subagent, with only the tools and system prompt cached"],
    [missAtPrompt(20_000), "at a new prompt, with the cache ending at the previous prompt"],
    [missAfterTool("read", 12_000), "after read, with the cache ending a few requests back"],
    [missAfterTool("read", 16_000), "after read, with only 16k tokens cached"],
  ];
  for (const [session, shape] of cases) assert(reportOn(session).words.startsWith(`no change seen, ${shape}.`), shape);
});

Deno.test("only the suspects that fit the shape, the server and the tool are named", () => {
  const cases = [
    ["a paid provider", missAfterTool("subagent", 0), ["routing", "eviction"]],
    ["a subagent", free(missAfterTool("subagent", 0, LLAMA)), ["subagent", "other-client", "restart"]],
    ["a tool that calls no model", free(missAfterTool("read", 0, LLAMA)), ["other-client", "restart"]],
    ["a head that outlasts no restart", free(missAfterTool("read", 2_100, LLAMA)), ["other-client"]],
    ["replicas", free(missAfterTool("subagent", 12_000, VLLM)), ["routing"]],
    ["llama.cpp's slots", free(missAfterTool("subagent", 12_000, LLAMA)), ["other-slot"]],
    ["the last run, without reasoning", free(missAtPrompt(20_000, LLAMA)), ["template"]],
    ["a request that was not compared", missAfter(1), ["change", "routing", "eviction"]],
  ];
  for (const [name, session, suspects] of cases) assert.deepEqual(reportOn(session).last.suspects, suspects, name);
});

Deno.test("reasoning is the cause only if the cache ended at it, and did not trail in mid-run as well", () => {
  const fields = { ...VLLM, content: THINKING };
  const atPrompt = free(missAtPrompt(20_000, fields));
  assert.equal(reportOn(atPrompt).kind, "reasoning-dropped");

  const trailing = reportOn([...atPrompt, result(1, "read"), ...free(reply(36_000, 12_000, fields))]);
  assert.deepEqual(trailing.findings.map(({ suspects }) => suspects), [["routing"], ["routing"]]);
});

Deno.test("nothing cached after reasoning does not prove that a model cannot rewind", () => {
  const { kind, last, words } = reportOn(free(missAtPrompt(0, { ...LLAMA, content: THINKING })));
  assert.equal(kind, "unknown");
  assert.deepEqual(last.suspects, ["no-rewind", "other-client", "restart"]);
  assert.match(words, /--swa-full/);
});

Deno.test("a cache that ends at its last whole block is healthy, whatever the size of a block", () => {
  for (const block of [2_048, 1_568]) {
    const sizes = [2, 4, 7, 9, 12].map((blocks) => blocks * block + 1_500);
    const requests = sizes.flatMap((size, index) => [user(1), ...reply(size, index && sizes[index - 1] - 1_500)]);
    const { findings, misses } = reportOn(requests);
    assert.equal(misses.count, 4);
    assert.equal(findings.length, 4);
    assert(findings.every(({ cause, expected }) => cause.kind === "partial-block" && expected), `blocks of ${block}`);
  }
});

const serverSaid = (word) => ours("watch", { compared: true, waitMs: 1, serverSaid: word });

Deno.test("the server's own word is the cause, and no suspect is named", () => {
  const kinds = {
    rewrite: "template-rewrite",
    restart: "server-restart",
    sleep: "server-sleep",
    unload: "model-unloaded",
  };
  for (const [word, expected] of Object.entries(kinds)) {
    const { kind, words } = reportOn(free(missAfter(25, { between: [user(1), serverSaid(word)] })));
    assert.equal(kind, expected);
    assert.doesNotMatch(words, /Suspect|idle for/);
  }
});

Deno.test("a change is blamed beside a template that rewrites, but not after a restart", () => {
  const kindAfter = (word) => {
    const between = [user(1), sawBreak({ kind: "tool-added", tool: "grep" }), serverSaid(word)];
    return reportOn(free(missAfter(1, { between }))).kind;
  };
  assert.equal(kindAfter("rewrite"), "tool-added");
  assert.equal(kindAfter("restart"), "server-restart");
});

Deno.test("the server's word makes no miss of a hit, and gives an estimate where no cache is reported", () => {
  const after = (first, second) =>
    reportOn(free([assistant(0, first), user(1), serverSaid("unload"), assistant(1, second)])).findings;
  assert.deepEqual(after({ cacheRead: 9_000 }, { cacheRead: 9_000, input: 2_000 }), []);
  assert.equal(renderSize(after({ input: 9_000 }, { input: 9_100 })[0]), "~9k tokens");
});

Deno.test("a prompt that gets shorter is not said to be truncated on llama.cpp, or on a model with prices", () => {
  const shrinks = (provider) => missAfter(1, { growth: -40_000, provider, between: [user(1), sawNoBreak] });
  assert.equal(reportOn(free(shrinks("vllm"))).kind, "truncated");
  assert.equal(reportOn(free(shrinks("anthropic"))).kind, "shrunk");
  assert.equal(reportOn(free(shrinks("llama.cpp"))).kind, "unknown");
  assert.equal(reportOn(shrinks("vllm")).kind, "unknown");
  assert.equal(reportOn(shrinks("anthropic")).kind, "unknown");
});

Deno.test("a miss costs the input price where the price of a cache write is only a storage fee", () => {
  const session = missAfter(1, { growth: 0 });
  session.at(-1).usage.cost.cacheWrite = 0.015;
  const { last } = reportOn(session, { model: { cost: { ...PRICES, cacheWrite: 0.15 } } });
  assert.equal(renderSize(last), "100k tokens ($0.27)");
});

Deno.test("a cost that is no number counts as none", () => {
  const miss = assistant(1, { cacheWrite: 20_000 });
  miss.usage.cost.cacheWrite = NaN;
  const { requests, last } = reportOn([assistant(0, { cacheWrite: 20_000 }), miss]);
  assert.equal(requests[1].cost, 0);
  assert.equal(renderSize(last), "20k tokens");
});
