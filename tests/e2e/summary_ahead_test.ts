// These tests cover the summary that is written in a pause.

import assert from "node:assert/strict";
import { asksForSummary, call, onlyReads, Pi, start, SUMMARY, UNPRICED } from "../support/pi.ts";
import { lines } from "../support/samples.ts";
import { EMBEDDED_ONLY, since } from "../support/versions.ts";

/** pi compacts above 30,000 tokens and keeps 10,000. */
const base = {
  server: { name: "llama.cpp" },
  model: { ...UNPRICED, contextWindow: 50_000 },
  settings: { compaction: { enabled: true, keepRecentTokens: 10_000, reserveTokens: 20_000 } },
};
const countAsked = (pi) => pi.requests.filter(asksForSummary).length;
const countSummaries = (pi) => ({ ours: countAsked(pi), pis: pi.server.summaries.length });
const listOutcomes = (pi) => pi.saved("attempt").map(({ outcome }) => outcome);
const written = (pi) => pi.until("the summary was written", () => listOutcomes(pi).includes("ahead"));
const findCompaction = (pi) => pi.entries.findLast(({ type }) => type === "compaction");
/** A chapter has about 2,600 tokens. */
const chapter = (name) => lines(200, name);

/** Brings the conversation to about 23,000 tokens, with no pause on the way. */
async function approach(pi) {
  await pi.prompt(lines(900, "Start"));
  await pi.prompt(chapter("Two"));
  await pi.prompt(lines(550, "Three"));
}

Deno.test("after a pause near the threshold, a compaction in mid-run asks for nothing, and leaves no gap", async () => {
  const runs = [];
  for (const parts of [undefined, false]) {
    await using pi = await start({ ...base, parts });
    await approach(pi);
    if (parts !== false) await written(pi);
    const work = (name) => call("read", { path: pi.box.write(`${name}.txt`, chapter(name)) });
    const { text } = await pi.prompt("Work.", work("Four"), work("Five"), work("Six"), work("Seven"));
    const { firstKeptEntryId, summary } = findCompaction(pi);
    const kept = pi.entries.slice(pi.entries.findIndex(({ id }) => id === firstKeptEntryId));
    runs.push({ text, summary, kept: kept.filter(({ type }) => type === "message").length });
    if (parts === false) continue;

    assert.deepEqual(countSummaries(pi), { ours: 1, pis: 0 });
    assert.equal(pi.saved("summary")[0].ahead, true);
    assert(pi.statuses.includes("writing the next compaction's summary"));
    assert.match(pi.notices.at(-1), /^Summary written in an earlier pause/);
  }
  const [ours, alone] = runs;
  assert(ours.summary.startsWith(SUMMARY));
  assert.equal(ours.kept, alone.kept);
  assert.match(ours.text, /From the cache\.[^]*Work\.[^]*Four 199[^]*Seven 199/);
});

Deno.test("a prefill after it that is stopped before its token counts come is not taken for a miss", async () => {
  // llama-server sometimes streams two tokens as three pieces.
  const overrun = { thinking: "a", text: "b", ...call("c"), unfinished: true };
  const intercept = (request) => onlyReads(request) ? overrun : undefined;
  await using pi = await start({ ...base, server: { ...base.server, intercept } });
  await approach(pi);
  await pi.until("the prefill", () => pi.requests.some(onlyReads));
  await pi.rest();
  assert.doesNotMatch(await pi.command("/system-pin all"), /for a week/);
});

Deno.test("it is written once, and booked once whether it is used or not", since("1.9.0"), async () => {
  await using pi = await start(base);
  const assertBooked = async () => {
    const read = [...pi.server.readings.values()].reduce((sum, { read }) => sum + read, 0);
    assert.equal((await pi.rpc.send("get_session_stats")).tokens.input, read);
  };
  await approach(pi);
  await written(pi);
  await pi.prompt();
  await pi.rest();
  await assertBooked();
  await pi.prompt(lines(600, "Four"));
  await pi.until("the prefill", () => pi.saved("warm").length === 1);
  await assertBooked();
  assert.equal(countAsked(pi), 1);
  assert.equal(findCompaction(pi).fromHook, true);
});

const DROPPED = {
  "the user gives instructions": async (pi) => {
    await pi.prompt(lines(400, "Four"));
    await pi.compact("Mind the parser.");
  },
  "far more than pi keeps has come since": (pi) => {
    const work = (name) => ({ calls: [1, 2, 3].map(() => ({ name: "work", args: { output: chapter(name) } })) });
    return pi.prompt(lines(400, "Four"), { ...work("Five"), text: "On it." });
  },
  "the user has gone back in the tree": async (pi) => {
    await pi.tree("Three 0");
    await pi.prompt(lines(1200, "Other"));
  },
};

for (const [name, goOn] of Object.entries(DROPPED)) {
  Deno.test(`it is dropped if ${name}`, async () => {
    await using pi = await start(base);
    await approach(pi);
    await written(pi);
    await goOn(pi);
    assert.equal(pi.saved("summary").length, 1);
    assert.equal(pi.saved("summary")[0].ahead, undefined);
  });
}

Deno.test("a prompt ends the writing, and goes once the slot is free", async () => {
  const busy = [];
  const intercept = (request) => asksForSummary(request) ? { hangs: true } : void busy.push(pi.server.open.size - 1);
  await using pi = await start({ ...base, server: { ...base.server, intercept } });
  await approach(pi);
  for (let round = 1; round <= 3; round++) {
    await pi.until("the writing", () => countAsked(pi) === round);
    await pi.prompt();
  }
  assert.deepEqual(listOutcomes(pi), ["aborted", "aborted", "aborted"]);
  assert.equal(Math.max(...busy), 0);
  assert(pi.server.log.some((line) => line.startsWith("GET /slots")));
});

Deno.test("the writing has ended before another extension calls the model for a prompt", async () => {
  const busy = [];
  const planner = (api) => api.on("before_agent_start", () => void busy.push(pi.server.open.size));
  const intercept = (request) => asksForSummary(request) && { hangs: true };
  await using pi = await start({ ...base, extensions: [planner], last: true, server: { ...base.server, intercept } });
  await approach(pi);
  await pi.until("the writing", () => countAsked(pi) === 1);
  await pi.prompt();
  assert.equal(busy.at(-1), 0);
});

Deno.test("an unfinished reply, which no handler has seen on its way out, is not sent in a pause, nor lost", async () => {
  await using pi = await start(base);
  await pi.prompt("Hello.", { text: "The key is sk-123." });
  await pi.restart(
    {},
    () => pi.rewrite((entries) => entries.findLast(({ message }) => message).message.stopReason = "aborted"),
  );
  await approach(pi);
  await written(pi);
  assert(pi.requests.every(({ raw }) => !raw.includes("sk-123")));
  await pi.prompt(lines(600, "Four"));
  assert.equal(pi.saved("summary")[0].ahead, true);
  assert.match(findCompaction(pi).summary, /The key is sk-123\./);
});

Deno.test("a server that sleeps through pauses does not make the model count as failing", since("0.99.0"), async () => {
  await using pi = await start({ ...base, server: { ...base.server, asleep: true } });
  await approach(pi);
  for (const name of ["Four", "Five"]) {
    await pi.rest();
    await pi.prompt(lines(100, name));
  }
  await pi.rest();
  pi.server.quirks.asleep = false;
  await pi.restart({ parts: ["summary"] });
  await pi.prompt();
  await pi.compact();
  assert.equal(countAsked(pi), 1);
  assert.equal(findCompaction(pi).fromHook, true);
});

/** Each case has a summary with its `setup` alone, and none once its `condition` is added. */
const SILENCES = {
  "another server": { condition: { server: {} } },
  "warm switched off": { setup: { parts: ["keep", "summary", "warm"] }, condition: { parts: ["keep", "summary"] } },
  "a threshold that is far off": { condition: { model: UNPRICED } },
  "automatic compaction off": {
    condition: { settings: { compaction: { ...base.settings.compaction, enabled: false } } },
  },
  "a message that a handler keeps out of requests": {
    setup: { orders: { drop: "No message has this." } },
    condition: { orders: { drop: "Two 0" } },
  },
};

async function pauseNearThreshold(options) {
  await using pi = await start({ ...base, ...options });
  await approach(pi);
  await pi.rest();
  return { requests: pi.requests.length, summaries: countAsked(pi) };
}

for (const [name, { setup, condition }] of Object.entries(SILENCES)) {
  Deno.test(`nothing is written in a pause with ${name}`, async () => {
    assert.deepEqual(await pauseNearThreshold({ ...setup, ...condition }), { requests: 3, summaries: 0 });
    // The fifth request rewinds the server's cache.
    assert.deepEqual(await pauseNearThreshold(setup), { requests: 5, summaries: 1 });
  });
}

Deno.test("nothing is written in print mode", async () => {
  const options = { ...base, insist: ["summary"], orders: { linger: true } };
  const run = [
    lines(1100, "Start"),
    call("work", { output: chapter("Two") }),
    call("work", { output: chapter("Three") }),
  ];
  await using printing = new Pi(options);
  await printing.print(...run);
  assert.equal(printing.requests.length, 3);

  await using interactive = await start(options);
  await interactive.prompt(...run);
  assert.equal(countAsked(interactive), 1);
});

Deno.test(
  "nothing is begun between a prompt and its run, however slow another extension is",
  EMBEDDED_ONLY,
  async () => {
    let hasBegun;
    // It holds the prompt until the package has either begun its work or given it up.
    const hold = async () => {
      await pi.until("the package decided", () => pi.idleWork !== "planned");
      hasBegun = pi.isWorkingAhead();
    };
    const slow = (api) => api.on("input", ({ text }) => text === "Now." ? hold() : undefined);
    const intercept = (request) => asksForSummary(request) && { hangs: true };
    await using pi = await start({ ...base, extensions: [slow], server: { ...base.server, intercept } });
    await approach(pi);
    await pi.prompt("Now.");
    assert.equal(hasBegun, false);

    await pi.rest(true);
    assert(pi.isWorkingAhead());
  },
);

/** Does what Esc does, once a reply has begun with "Loop". */
function interrupter(pi) {
  pi.on("message_update", ({ message }, ctx) => void (message.content?.[0]?.text?.startsWith("Loop") && ctx.abort()));
}

for (const [count, isWritten] of [[10, true], [300, false]]) {
  Deno.test(`an interrupted reply of ${count} lines ${isWritten ? "joins" : "rules out"} a summary in a pause`, async () => {
    await using pi = await start({ ...base, extensions: [interrupter] });
    await pi.prompt("Hello.", { text: lines(count, "Loop") });
    await approach(pi);
    await (isWritten ? written(pi) : pi.rest());
    await pi.prompt(lines(600, "Four"));
    await pi.until("the compaction", () => pi.saved("summary").length > 0);
    assert.equal(listOutcomes(pi).includes("ahead"), isWritten);
    assert.equal(findCompaction(pi).summary.includes("Loop 0"), isWritten);
  });
}

Deno.test("pi summarizes a branch that has no finished reply", async () => {
  const leaveBranch = async (reply) => {
    await using pi = await start({ model: UNPRICED, extensions: [interrupter] });
    await pi.prompt(chapter("One"));
    await pi.prompt();
    for (const prompt of ["A dead end.", chapter("Two")]) await pi.prompt(prompt, reply);
    await pi.tree("A dead end.", { summarize: true });
    return countSummaries(pi);
  };
  assert.deepEqual(await leaveBranch({ text: "Loop.", unfinished: true }), { ours: 0, pis: 1 });
  assert.deepEqual(await leaveBranch({ text: "Done." }), { ours: 1, pis: 0 });
});
