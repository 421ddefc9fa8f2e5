// A side request goes on evidence, proves itself, and spends nothing unasked.

import assert from "node:assert/strict";
import { hosted } from "../support/hosted.ts";
import { asksForSummary, call, onlyReads, start, SUMMARY, UNPRICED } from "../support/pi.ts";
import { dropsReasoning, rewindsLittle } from "../support/quirks.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { EMBEDDED_ONLY, since } from "../support/versions.ts";

/** pi compacts above 30,000 tokens and keeps 10,000. */
const llama = (quirks = {}, rest = {}) => ({
  server: { name: "llama.cpp", ...quirks },
  model: { ...UNPRICED, contextWindow: 50_000 },
  settings: { compaction: { enabled: true, keepRecentTokens: 10_000, reserveTokens: 20_000 } },
  ...rest,
});
const roomy = { model: UNPRICED, settings: { compaction: { enabled: false, keepRecentTokens: 1 } } };
const readFor = (pi, request) => pi.server.readings.get(request)?.read ?? 0;
const listSide = (pi) => pi.requests.filter((request) => asksForSummary(request) || onlyReads(request));

/** Waits for side request number `count`, and for its end. */
async function worked(pi, count) {
  await pi.until(`side request ${count}`, () => listSide(pi).length >= count);
  await pi.rest();
}

/** Brings the conversation to about 23,000 tokens, where a summary is due in the next pause. */
async function approach(pi) {
  for (const [word, count] of [["One", 900], ["Two", 200], ["Three", 550]]) await pi.prompt(lines(count, word));
  await pi.rest();
}

Deno.test(
  "a summary that finds the conversation evicted is dropped before the server reads",
  since("0.99.0"),
  async () => {
    const measureWait = async (parts) => {
      await using pi = await start(llama({}, { ...roomy, parts }));
      for (const name of "ABC") await pi.prompt("Read.", call("read", { path: pi.box.write(name, lines(900, name)) }));
      const seen = pi.requests.length;
      pi.server.cache.clear();
      await pi.compact();
      const requests = [...pi.requests.slice(seen), ...pi.server.summaries];
      if (parts) assert.match(pi.notices.at(-1), /the server no longer had the conversation/);
      return requests.reduce((sum, request) => sum + readFor(pi, request), 0);
    };
    assert.equal(await measureWait(["summary"]), await measureWait(false));
  },
);

const NOT_FREE = {
  "while /slots shows another client": { options: llama({ isBusy: () => true }), lift: { isBusy: () => false } },
  "while the server sleeps": { options: llama({ asleep: true }), lift: { asleep: false } },
  "while /slots does not answer": { options: llama({ stalls: "/slots" }), lift: { stalls: undefined } },
};
for (const [name, { options, lift }] of Object.entries(NOT_FREE)) {
  Deno.test(`nothing is sent in a pause ${name}, and in the first one after that it is`, async () => {
    await using pi = await start(options);
    await approach(pi);
    assert.deepEqual(listSide(pi), []);

    Object.assign(pi.server.quirks, lift);
    await pi.prompt();
    await pi.rest();
    assert.equal(pi.requests.filter(asksForSummary).length, 1);
  });
}

Deno.test("nothing is sent in a pause for a model with prices behind llama.cpp", async () => {
  const countSide = async (cost) => {
    await using pi = await start(llama({}, { model: { cost, contextWindow: 50_000 } }));
    await approach(pi);
    return listSide(pi).length;
  };
  assert.equal(await countSide({ ...UNPRICED.cost, input: 3 }), 0);
  assert.notEqual(await countSide(UNPRICED.cost), 0);
});

Deno.test("opening a session sends nothing and writes nothing, until the user types", EMBEDDED_ONLY, async () => {
  await using pi = await start(llama());
  await pi.prompt(TOOL_OUTPUT);
  await pi.rest();
  const log = [...pi.server.log];
  const { entries } = pi;
  await pi.restart({}, () => pi.server.restart());
  await pi.rest();
  assert.deepEqual(pi.server.log, log);
  assert.deepEqual(pi.entries, entries);

  pi.type();
  await pi.rest();
  assert.equal(listSide(pi).length, 1);
});

for (const status of [429, 500]) {
  Deno.test(`a summary in a pause that gets a ${status} is asked for twice, and the user is told`, async () => {
    await using pi = await start(llama({ intercept: (request) => asksForSummary(request) && { status } }));
    await approach(pi);
    await worked(pi, 1);
    for (let round = 0; round < 3; round++) {
      await pi.prompt();
      await worked(pi, 2);
    }
    assert.equal(listSide(pi).length, 2);
    assert.match(pi.notices.join(), /failed twice/);
  });
}

Deno.test("no prompt waits for a /props that never answers", async () => {
  await using pi = await start(llama({ stalls: "/props" }));
  await pi.prompt(lines(900));
  await pi.until("the question", () => pi.server.log.some((line) => line.includes("/props")));
  assert.match((await pi.prompt("Still there?")).newest, /Still there/);
});

Deno.test("on a model that cannot rewind, the prompt after a summary in a pause reads only what is new", async () => {
  await using pi = await start(llama({ reuse: rewindsLittle }));
  await approach(pi);
  await worked(pi, 2);
  assert(readFor(pi, await pi.prompt()) < 200);
  assert.match(pi.notices.join(), /read the conversation again, so none is sent for a week/);

  await pi.restart();
  await pi.newSession();
  const sent = listSide(pi).length;
  await approach(pi);
  assert.equal(listSide(pi).length, sent);
  assert.match(await pi.command("/system-pin"), /none is sent for a week/);

  await pi.restart({ insist: ["warm"] });
  await pi.prompt();
  await pi.until("work in a pause", () => listSide(pi).length > sent);
});

Deno.test("the summary that another model has prepared is not saved after a switch", async () => {
  await using pi = await start(llama());
  await approach(pi);
  await worked(pi, 2);
  assert.equal(pi.requests.filter(asksForSummary).length, 1);
  await pi.prompt(lines(300, "Four"));
  await pi.switchModel("two");
  assert(!(await pi.compact()).summary.includes(SUMMARY));
  assert.match(pi.notices.join(), /was dropped: the model has changed/);
});

Deno.test("a sliding-window model that starts from nothing after reasoning gets prefills", async () => {
  await using pi = await start(llama({ render: dropsReasoning, reuse: rewindsLittle }, roomy));
  const waits = [];
  for (const name of "ABCD") {
    const at = pi.requests.length;
    await pi.prompt("Work.", { thinking: "Hm.", ...call("work", { output: lines(300, name) }) });
    waits.push(readFor(pi, pi.requests[at]));
    await worked(pi, waits.length);
  }
  assert(waits.slice(1).every((tokens) => tokens < 200), `${waits}`);
});

Deno.test("beside text that changes at every prompt, a prompt waits only for what is new", async () => {
  await using pi = await start(llama({}, roomy));
  const waits = [];
  for (const name of "ABCDE") {
    pi.order({ force: `$PROMPT\n\n${lines(30, `Memory${name}`)}` });
    const at = pi.requests.length;
    await pi.prompt("Work.", call("work", { output: lines(100, name) }));
    waits.push(readFor(pi, pi.requests[at]));
    assert.deepEqual([...new Set(pi.requests[at].text.match(/Memory\w/g))], [`Memory${name}`]);
    await worked(pi, waits.length - 2);
  }
  assert(waits.slice(3).every((tokens) => tokens < 600), `${waits}`);
});

Deno.test("a mode that is switched now and then has no run read again", async () => {
  const countSide = async (modes) => {
    await using pi = await start(llama({}, roomy));
    for (const mode of modes) {
      pi.order({ force: `$PROMPT\n\nMode: ${mode}.` });
      await pi.prompt("Work.", call("work", { output: lines(100) }));
      await pi.rest();
    }
    return listSide(pi).length;
  };
  assert.equal(await countSide(["plan", "build", "build", "plan", "plan"]), 0);
  assert.notEqual(await countSide(["plan", "build", "test", "ship", "rest"]), 0);
});

const listProgress = (pi) => pi.statuses.filter((text) => /reading \S+ tokens: /.test(text));

Deno.test(
  "a long read shows its progress, in a turn and in a prefill, and a short one does not",
  since("0.99.0"),
  async () => {
    await using pi = await start(llama({}, { ...roomy, settings: { compaction: { keepRecentTokens: 5000 } } }));
    await pi.prompt();
    await pi.prompt(lines(300));
    assert.deepEqual(listProgress(pi), []);
    pi.server.quirks.claimedMs = 40_000;
    await pi.prompt(TOOL_OUTPUT);
    assert.match(
      listProgress(pi).join("\n"),
      /^~30 s left · .* 2[45]%\n~20 s left · .* (49|50)%\n~10 s left · .* 7[45]%$/,
    );
    await pi.compact();
    await worked(pi, 2);
    assert.equal(pi.saved("warm").length, 1);
    // The turn, the summary and the prefill have each shown three steps.
    assert.equal(listProgress(pi).length, 9);
    assert.equal(pi.statuses.at(-1), undefined);
  },
);

Deno.test("a session's first request shows its progress", since("0.99.0"), async () => {
  await using pi = await start(llama({ claimedMs: 40_000 }));
  const { body } = await pi.prompt(TOOL_OUTPUT);
  assert.equal(body.return_progress, true);
  assert.notDeepEqual(listProgress(pi), []);
});

Deno.test(
  "a renewal that misses ends the renewals, until a turn has hit the cache, and the user is told",
  EMBEDDED_ONLY,
  async () => {
    await using pi = await start(hosted());
    await pi.command("/system-pin keepalive");
    await pi.prompt(lines(300));
    assert.equal(await pi.offerRenewal(), true);
    pi.server.script.push({ evicted: true });
    assert.equal(await pi.offerRenewal(), true);
    assert.equal(await pi.offerRenewal(), false);
    assert.match(pi.notices.join(), /A renewal has missed the cache/);

    await pi.prompt(lines(300));
    assert.equal(await pi.offerRenewal(), true);
  },
);

Deno.test(
  "a shell line or a command buys no renewal, and the status line shows one that a draft does",
  EMBEDDED_ONLY,
  async () => {
    await using pi = await start(hosted());
    const renewsFor = async (draft) => {
      await pi.prompt(lines(100));
      pi.rpc.draft = draft;
      return await pi.offerRenewal();
    };
    assert.equal(await renewsFor("!git status"), false);
    assert.equal(await renewsFor("/model"), false);
    assert.equal(await renewsFor("Now fix"), true);
    await pi.until("the sum", () => /^\$0\.00\d+ so far to keep the cache alive$/.test(pi.statuses.at(-1)));
  },
);

Deno.test("on Bedrock with a thinking budget nothing is renewed, and the user is told why", EMBEDDED_ONLY, async () => {
  await using pi = await start({
    ...hosted({ reasoning: true, name: "claude-sonnet-4-5" }),
    api: "bedrock-converse-stream",
  });
  await pi.rpc.send("set_thinking_level", { level: "off" });
  await pi.command("/system-pin keepalive");
  await pi.prompt(lines(300));
  assert.equal(await pi.offerRenewal(), true);

  await pi.rpc.send("set_thinking_level", { level: "low" });
  assert.match((await pi.prompt()).raw, /budget_tokens/);
  assert.equal(await pi.offerRenewal(), false);
  assert.match(pi.notices.join(), /another thinking budget/);
});

Deno.test("two failed prefills end them for the session, and the user is told", async () => {
  const compactThrice = async (reply) => {
    const intercept = (request) => onlyReads(request) && reply;
    const settings = { compaction: { enabled: false, keepRecentTokens: 5000 } };
    await using pi = await start(llama({ intercept }, { ...roomy, settings, parts: ["warm"] }));
    for (let round = 0; round < 3; round++) {
      for (const text of [lines(100), TOOL_OUTPUT]) await pi.prompt(text);
      await pi.compact();
      await pi.rest();
    }
    return { prefills: listSide(pi).length, isTold: /twice failed a prefill/.test(pi.notices.join()) };
  };
  assert.deepEqual(await compactThrice({ status: 500 }), { prefills: 2, isTold: true });
  assert.deepEqual(await compactThrice({ text: "ok" }), { prefills: 3, isTold: false });
  // An error after the first output is no failure, since the prompt has been read by then.
  assert.deepEqual(await compactThrice({ text: "ok", unfinished: true }), { prefills: 3, isTold: false });
});

Deno.test("a llama.cpp window that is smaller than pi's gets a warning, which stays in /system-pin", async () => {
  await using pi = await start(llama({ window: 8192 }));
  await pi.prompt();
  await pi.until("the warning", () => pi.notices.some((text) => text.includes('"contextWindow": 8192')));
  assert.match(await pi.command("/system-pin"), /llama.cpp takes 8192 tokens/);
});
