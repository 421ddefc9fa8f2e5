// Keep-alive answers pi's own timer. Most of these tests have that timer go off when they choose.

import assert from "node:assert/strict";
import { assertNear, hosted } from "../support/hosted.ts";
import { start, UNPRICED } from "../support/pi.ts";
import { readFooter } from "../support/report.ts";
import { lines } from "../support/samples.ts";
import { EMBEDDED_ONLY } from "../support/versions.ts";

/** This prompt is too short for pi to renew its cache of its own accord. */
const PROMPT = lines(300);

const listRenewals = (pi) => pi.entries.filter(({ kind }) => kind === "cache_warm");
const switchOn = (pi) => pi.command("/system-pin keepalive");
const writeDraft = (pi) => void (pi.rpc.draft = "Now");
const veto = (pi) => pi.on("cache_warming_decision", () => ({ action: "stop" }));

/** Returns whether pi renews the cache after a prompt and the `actions`. */
async function renewsAfter(options, ...actions) {
  await using pi = await start({ ...hosted(), ...options });
  await pi.prompt(PROMPT);
  for (const action of actions) await action(pi);
  return await pi.offerRenewal();
}

Deno.test("with the command, pi's own timer renews the cache again and again, at the stated price", async () => {
  // With a lifetime of 10.3 s, the timer goes off every 0.3 s.
  await using pi = await start(hosted({ promptCache: { short: 10.3 } }));
  await pi.prompt(PROMPT);
  const answer = await switchOn(pi);
  await pi.prompt();
  await pi.until("three renewals", () => listRenewals(pi).length >= 3);
  assertNear(Number(answer.match(/a renewal costs ~\$([\d.]+\d)/)[1]), listRenewals(pi).at(-1).usage.cost.total);
});

Deno.test("with neither a draft nor the command, nothing is spent", EMBEDDED_ONLY, async () => {
  assert.equal(await renewsAfter({}), false);
  assert.equal(await renewsAfter({}, writeDraft), true);
  assert.equal(await renewsAfter({}, switchOn), true);
});

Deno.test("a draft keeps the cache alive for as long as it changes", EMBEDDED_ONLY, async () => {
  await using pi = await start(hosted());
  const request = await pi.prompt(PROMPT);
  for (const draft of ["Now", "Now fix"]) {
    pi.rpc.draft = draft;
    assert.equal(await pi.offerRenewal(), true);
    assert.equal(pi.requests.at(-1).bytes, request.bytes);
    assert.equal(pi.requests.at(-1).outputLimit, 1);
  }
  assert.equal(await pi.offerRenewal(), false);
  assert.equal(listRenewals(pi).length, 2);
});

Deno.test("the command outlasts /new and /reload, and can be undone", EMBEDDED_ONLY, async () => {
  await using pi = await start(hosted());
  await pi.prompt(PROMPT);
  await switchOn(pi);
  await pi.newSession();
  await pi.reload();
  assert.match(await pi.command("/system-pin"), /keep-alive on/);
  await pi.prompt(PROMPT);
  assert.equal(await pi.offerRenewal(), true);

  assert.match(await pi.command("/system-pin keepalive  off"), /Keep-alive is off/);
  assert.equal(await pi.offerRenewal(), false);
  await pi.prompt();
  assert.equal(await pi.offerRenewal(), false);
});

Deno.test("pi's own renewals go on, and another extension's veto of one stands", EMBEDDED_ONLY, async () => {
  const dear = { ...hosted({ cost: { input: 500, output: 1, cacheRead: 1, cacheWrite: 625 } }), last: true };
  assert.equal(await renewsAfter(dear), true);
  assert.equal(await renewsAfter({ ...dear, extensions: [veto] }, switchOn), false);
});

for (const last of [false, true]) {
  Deno.test(`a veto that loads ${last ? "earlier" : "later"} stands against the command`, EMBEDDED_ONLY, async () => {
    assert.equal(await renewsAfter({ last, extensions: [veto] }, switchOn), false);
    assert.equal(await renewsAfter({ last }, switchOn), true);
  });
}

Deno.test("a draft pays for no renewal that costs more than the miss", EMBEDDED_ONLY, async () => {
  const priced = (cacheRead) => hosted({ cost: { input: 5, output: 25, cacheRead, cacheWrite: 0 } });
  assert.equal(await renewsAfter(priced(3), writeDraft), false);
  assert.equal(await renewsAfter(priced(2), writeDraft), true);
});

Deno.test("a draft pays for no renewal with warm off", EMBEDDED_ONLY, async () => {
  assert.equal(await renewsAfter({ parts: ["keep", "report"] }, writeDraft), false);
  assert.equal(await renewsAfter({ parts: ["keep", "report", "warm"] }, writeDraft), true);
});

Deno.test("a cache that the next prompt will not use is not kept alive", EMBEDDED_ONLY, async () => {
  const sendNote = (pi) => {
    pi.order({ sections: { clock: "Noon." } });
    return pi.prompt();
  };
  const refresh = (pi) => pi.command("/system-pin refresh");
  assert.equal(await renewsAfter({}, switchOn, sendNote, refresh), false);
  assert.equal(await renewsAfter({}, switchOn, sendNote), true);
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

Deno.test("after a /reload, a request that may hold deleted text is not sent again", EMBEDDED_ONLY, async () => {
  assert.equal(await renewsAfter({}, switchOn, (pi) => pi.reload()), false);
  assert.equal(await renewsAfter({}, switchOn), true);
});

const warming = (cacheWarming) => ({ ...hosted(), settings: { cacheWarming } });
const thinking = (defaultThinkingLevel) => ({
  ...hosted({ reasoning: true }),
  settings: { ...hosted().settings, defaultThinkingLevel },
});
const capping = (supportsMaxOutputTokens) => ({
  ...hosted({ compat: { supportsMaxOutputTokens } }),
  api: "openai-responses",
});

/** `lifted` is the same set-up without the obstacle. */
const OBSTACLES = {
  "no stated lifetime": {
    options: hosted({ promptCache: undefined }),
    lifted: hosted(),
    reason: /Set promptCache\.short in models\.json/,
  },
  "a long lifetime": {
    options: hosted({ promptCache: { short: 3600 } }),
    lifted: hosted({ promptCache: { short: 1800 } }),
    reason: /lasts longer already/,
  },
  "pi's renewals off": { options: warming("off"), lifted: warming("idle"), reason: /set "cacheWarming": "idle"/ },
  "pi's renewals only in a run": {
    options: warming("streaming"),
    lifted: warming("idle"),
    reason: /set "cacheWarming": "idle"/,
  },
  "a thinking budget": { options: thinking("low"), lifted: thinking("off"), reason: /thinking budget/ },
  "no cap on the reply": { options: capping(false), lifted: capping(true), reason: /takes no cap on the reply/ },
  "no prices": { options: hosted(UNPRICED), lifted: hosted(), reason: /a renewal saves nothing/ },
  "warm off": {
    options: { ...hosted(), parts: ["report"] },
    lifted: { ...hosted(), parts: ["report", "warm"] },
    reason: /with "warm": false/,
  },
};

for (const [name, { options, lifted, reason }] of Object.entries(OBSTACLES)) {
  Deno.test(`with ${name}, the command says why it cannot work, and switches nothing on`, EMBEDDED_ONLY, async () => {
    await using pi = await start(options);
    await pi.prompt(PROMPT);
    assert.match(await switchOn(pi), reason);
    assert.doesNotMatch(await pi.command("/system-pin"), /keep-alive on/);
    assert.equal(await pi.offerRenewal(), false);
    assert.equal(await renewsAfter(lifted, switchOn), true);
  });
}

for (const [name, leave] of Object.entries({ "/tree": (pi) => pi.tree("Second."), "/compact": (pi) => pi.compact() })) {
  Deno.test(
    `after ${name}, which stops pi's renewals, the status line no longer shows them`,
    EMBEDDED_ONLY,
    async () => {
      const settings = { ...hosted().settings, compaction: { keepRecentTokens: 10 } };
      await using pi = await start({ ...hosted(), settings });
      await pi.prompt(PROMPT);
      await switchOn(pi);
      await pi.prompt("Second.", { text: lines(5) });
      assert.equal(await pi.offerRenewal(), true);
      assert.match(readFooter(pi), /so far to keep the cache alive/);
      await leave(pi);
      assert.equal(await pi.offerRenewal(), false);
      assert.equal(readFooter(pi), undefined);
    },
  );
}
