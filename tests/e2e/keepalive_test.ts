// Keep-alive through pi's own timer. With a lifetime of 10.3 s, pi decides on a refresh every 0.3 s.

import assert from "node:assert/strict";
import { assertNear, hosted } from "../support/hosted.ts";
import { start, UNPRICED } from "../support/pi.ts";
import { lines } from "../support/samples.ts";
import { EMBEDDED_ONLY } from "../support/versions.ts";

/** Shows each decision that pi comes to. */
function witness(pi) {
  pi.on("cache_warming_decision", (_event, ctx) => ctx.ui.notify("decision"));
}

const BRIEF = { ...hosted({ promptCache: { short: 10.3 } }), extensions: [witness] };
/** Too short for pi to refresh it of its own accord, also while the model is still answering. */
const PROMPT = lines(300);

const decisions = (pi) => pi.notices.filter((text) => text === "decision").length;
const refreshes = (pi) => pi.entries.filter(({ kind }) => kind === "cache_warm");

/** Waits for pi's decision number `count`, and for the time in which another would have come. */
async function settle(pi, count) {
  await pi.until(`decision ${count}`, () => decisions(pi) >= count);
  await new Promise((resolve) => setTimeout(resolve, 600));
}

Deno.test("with neither a draft nor the command, nothing is spent", async () => {
  await using pi = await start(BRIEF);
  await pi.prompt(PROMPT);
  await settle(pi, 1);
  assert.deepEqual([decisions(pi), pi.requests.length], [1, 1]);
});

Deno.test("a draft keeps the cache alive for as long as it changes", EMBEDDED_ONLY, async () => {
  const drafts = ["", "Now", "Now fix", "Now fix"];
  const intercept = () => void (pi.rpc.draft = drafts.shift());
  await using pi = await start({ ...BRIEF, server: { ...BRIEF.server, intercept } });
  await pi.prompt(PROMPT);
  await settle(pi, 1);
  const request = await pi.prompt();
  await settle(pi, 4);
  assert.deepEqual([decisions(pi), refreshes(pi).length], [4, 2]);
  assert(pi.requests.slice(2).every(({ bytes, outputLimit }) => bytes === request.bytes && outputLimit === 1));
});

Deno.test("the command states the price of a refresh, outlasts /new and /reload, and can be undone", async () => {
  await using pi = await start(BRIEF);
  await pi.prompt(PROMPT);
  const answer = await pi.command("/system-pin keepalive");
  await pi.newSession();
  await pi.reload();
  assert.match(await pi.command("/system-pin"), /keep-alive on/);
  await pi.prompt(PROMPT);
  const before = refreshes(pi).length;
  await pi.until("three refreshes", () => refreshes(pi).length >= before + 3);
  assertNear(Number(answer.match(/a renewal costs ~\$([\d.]+\d)/)[1]), refreshes(pi).at(-1).usage.cost.total);

  assert.match(await pi.command("/system-pin keepalive  off"), /Keep-alive is off/);
  await settle(pi, decisions(pi) + 1);
  const sent = pi.requests.length;
  await pi.prompt();
  await settle(pi, decisions(pi) + 1);
  assert.equal(pi.requests.length, sent + 1);
});

Deno.test("pi's own refreshes go on, and another extension's veto of one stands", async () => {
  const veto = (pi) => pi.on("cache_warming_decision", () => ({ action: "stop" }));
  const dear = hosted({ promptCache: { short: 10.3 }, cost: { input: 500, output: 1, cacheRead: 1, cacheWrite: 625 } });
  await using pi = await start(dear);
  await pi.prompt(PROMPT);
  await pi.prompt();
  await pi.until("two refreshes", () => refreshes(pi).length >= 2);

  await using vetoed = await start({ ...dear, extensions: [veto, witness], last: true });
  await vetoed.command("/system-pin keepalive");
  await vetoed.prompt(PROMPT);
  await settle(vetoed, 1);
  assert.equal(vetoed.requests.length, 1);
});

Deno.test("a draft pays for no refresh that costs more than the miss, nor with warm off", EMBEDDED_ONLY, async () => {
  const cost = { input: 5, output: 25, cacheRead: 3, cacheWrite: 0 };
  for (const change of [{ model: { ...BRIEF.model, cost } }, { parts: ["keep", "report"] }]) {
    await using pi = await start({ ...BRIEF, ...change });
    await pi.prompt(PROMPT, () => void (pi.rpc.draft = "Now"));
    await settle(pi, 1);
    assert.equal(pi.requests.length, 1);
  }
});

Deno.test("a cache that the next prompt will not use is not kept alive", async () => {
  await using pi = await start(BRIEF);
  await pi.prompt(PROMPT);
  await pi.command("/system-pin keepalive");
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  await pi.until("a refresh", () => refreshes(pi).length > 0);
  await pi.command("/system-pin refresh");
  await settle(pi, decisions(pi));
  const sent = pi.requests.length;
  await settle(pi, decisions(pi));
  assert.equal(pi.requests.length, sent);
});

Deno.test("a veto stands against the command too, whichever extension loads first", async () => {
  const veto = (pi) => pi.on("cache_warming_decision", () => ({ action: "stop" }));
  for (const last of [false, true]) {
    await using pi = await start({ ...BRIEF, extensions: [veto, witness], last });
    await pi.command("/system-pin keepalive");
    await pi.prompt(PROMPT);
    await settle(pi, 1);
    assert.equal(pi.requests.length, 1);
  }
});

Deno.test("a fork does not bring back a keep-alive that was switched off", async () => {
  await using pi = await start(hosted());
  await pi.prompt(PROMPT);
  await pi.command("/system-pin keepalive");
  await pi.prompt("Second.");
  await pi.command("/system-pin keepalive off");
  await pi.fork("Second.");
  assert.doesNotMatch(await pi.command("/system-pin"), /keep-alive on/);
});

Deno.test("after a /reload, a request that may hold deleted text is not sent again", async () => {
  await using pi = await start({ ...BRIEF, model: { ...BRIEF.model, promptCache: { short: 13 } } });
  await pi.command("/system-pin keepalive");
  await pi.prompt(PROMPT);
  await pi.reload();
  await settle(pi, 1);
  assert.equal(pi.requests.length, 1);
});

const OBSTACLES = [
  [hosted({ promptCache: undefined }), /Set promptCache\.short in models\.json/],
  [hosted({ promptCache: { short: 3600 } }), /lasts longer already/],
  [{ ...hosted(), settings: { cacheWarming: "off" } }, /set "cacheWarming": "idle"/],
  [{ ...hosted(), settings: { cacheWarming: "streaming" } }, /set "cacheWarming": "idle"/],
  [hosted({ reasoning: true }), /thinking budget/],
  [{ ...hosted({ compat: { supportsMaxOutputTokens: false } }), api: "openai-responses" }, /takes no cap on the reply/],
  [hosted(UNPRICED), /a renewal saves nothing/],
  [{ ...hosted(), parts: ["report"] }, /with "warm": false/],
];

Deno.test("where pi's timer cannot work, the command says why and switches nothing on", async () => {
  for (const [options, reason] of OBSTACLES) {
    await using pi = await start(options);
    await pi.prompt();
    assert.match(await pi.command("/system-pin keepalive"), reason);
    assert.doesNotMatch(await pi.command("/system-pin"), /keep-alive on/);
  }
});

for (const [name, leave] of Object.entries({ "/tree": (pi) => pi.tree("Second."), "/compact": (pi) => pi.compact() })) {
  Deno.test(`after ${name}, which stops pi's renewals, the footer no longer shows them`, async () => {
    await using pi = await start({ ...BRIEF, settings: { ...BRIEF.settings, compaction: { keepRecentTokens: 10 } } });
    const footer = () => pi.events.findLast(({ statusKey }) => statusKey === "system-pin")?.statusText;
    await pi.prompt(PROMPT);
    await pi.command("/system-pin keepalive");
    await pi.prompt("Second.", { text: lines(5) });
    await pi.until("a renewal", () => refreshes(pi).length > 0 && footer());
    await leave(pi);
    await settle(pi, 0);
    assert.equal(footer(), undefined);
  });
}
