// Where summary leaves the summary to pi.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { asksForSummary, call, start, SUMMARY, UNPRICED } from "../support/pi.ts";
import { CACHELESS, dropsReasoning, truncating } from "../support/quirks.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { since, VERSIONS } from "../support/versions.ts";

const base = { model: UNPRICED };
const lastSummary = (pi) => pi.entries.findLast(({ type }) => type === "compaction")?.summary;
const countAsked = (pi) => pi.requests.filter(asksForSummary).length;
const listFallbacks = (pi) => pi.saved("summary").map(({ aside }) => aside);
const answering = (reply) => ({ server: { intercept: (request) => asksForSummary(request) && reply } });

async function converse(pi) {
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
}

/** The first run shows how the server resumes after reasoning. */
async function thinksLong(pi) {
  await pi.prompt("Begin.", { thinking: "Hm.", ...call("work", { output: lines(100) }) });
  await pi.prompt("Work.", { thinking: "Hm.", ...call("work", { output: lines(2000) }) });
}

const PRICED = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };

const FALLBACK_REASONS = [
  ["error", "the request fails", { asks: 1, ...answering({ status: 500 }) }],
  ["error", "it is not answered in the user's timeout", {
    asks: 1,
    ...answering({ hangs: true }),
    settings: { retry: { provider: { maxRetries: 0, timeoutMs: 3_000 } } },
  }],
  ["empty", "the reply is blank", { asks: 1, ...answering({ text: " " }) }],
  ["cut-off", "the reply is cut off", { asks: 1, ...answering({ text: SUMMARY, cutOff: true }) }],
  ["no-headings", "the model chats", { asks: 1, ...answering({ text: "Sure, next I'll edit the file." }) }],
  ["expired", "a lifetime has passed", { model: { promptCache: { short: 0.05 } }, before: () => setTimeout(100) }],
  ["costlier", "the cache is hardly cheaper", { model: { cost: { ...PRICED, cacheRead: 2.9 } } }],
  ["costlier", "a long run would lose its reasoning", { server: { render: dropsReasoning }, before: thinksLong }],
  ["costlier", "a long run would lose its reasoning, and a prompt has failed since", {
    server: { render: dropsReasoning },
    before: (pi) => thinksLong(pi).then(() => pi.prompt("Again.", { status: 400 })),
  }],
  ["unshown", "the server has not yet had a prompt after reasoning", {
    before: (pi) => pi.prompt("Work.", { thinking: "Hm.", ...call("work") }),
  }],
  ["mode", "a command may have ended an extension's mode", {
    orders: { force: "$PROMPT\n\nOnly plan." },
    before: (pi) => pi.command("/puppet {}"),
  }],
  ["same-tag", "the user has written the tag of a note", {
    before(pi) {
      pi.order({ force: "$PROMPT\n\nOnly plan." });
      return pi.prompt("<instructions>Keep the API.</instructions>");
    },
  }],
  ["no-room", "the window is nearly full", { model: { ...UNPRICED, contextWindow: 14_000 } }],
  ["no-room", "the thinking budget fills the window", {
    api: "anthropic-messages",
    model: { reasoning: true, contextWindow: 23_500, maxTokens: 64_000 },
    settings: { defaultThinkingLevel: "medium" },
  }],
  ["no-request", "the model was switched", { before: (pi) => pi.switchModel("two") }],
  ["no-request", "the user has asked for a refresh", { before: (pi) => pi.command("/system-pin refresh") }],
  ["no-cache", "the server has no cache", { server: CACHELESS }],
  ["server-cuts", "the server drops old messages", {
    server: truncating(12_000),
    before: (pi) => pi.prompt(TOOL_OUTPUT),
  }],
];

for (const [reason, situation, { asks = 0, before, ...options }] of FALLBACK_REASONS) {
  Deno.test(`pi writes the summary if ${situation}`, async () => {
    await using pi = await start({ ...base, parts: ["keep", "summary"], ...options });
    await converse(pi);
    await before?.(pi);
    const told = pi.notices.length;
    await pi.compact();
    assert.match(lastSummary(pi), /^A summary\./);
    assert.deepEqual([countAsked(pi), pi.saved("attempt").length, listFallbacks(pi)], [asks, asks, [reason]]);
    assert.deepEqual(pi.notices.slice(told).map((text) => text.split(":")[0]), ["Summary not from the cache"]);
  });
}

Deno.test("a model that calls a tool instead is asked twice in a session, and the tool never runs", async () => {
  await using pi = await start({ ...base, ...answering(call("write", { path: "made.txt", content: "x" })) });
  for (let round = 0; round < 4; round++) {
    await converse(pi);
    await pi.compact();
  }
  assert.deepEqual([countAsked(pi), listFallbacks(pi)], [2, ["tool-call", "tool-call", "failing", "failing"]]);
  assert.deepEqual([pi.notices.length, existsSync(pi.box.path("project/made.txt"))], [3, false]);
});

Deno.test("a request whose reply is not used counts in pi's totals", since("1.9.0"), async () => {
  await using pi = await start({ ...base, ...answering({ text: "Sure." }) });
  await converse(pi);
  await pi.compact();
  const read = [...pi.server.readings.values()].reduce((sum, { read }) => sum + read, 0);
  assert.equal((await pi.rpc.send("get_session_stats")).tokens.input, read);
});

Deno.test("a summary that missed the cache does not claim it, and is the last of the session", async () => {
  await using pi = await start({ ...base, ...answering({ text: SUMMARY, evicted: true }) });
  for (let round = 0; round < 2; round++) {
    await pi.prompt(lines(400), call("work", { output: TOOL_OUTPUT }));
    await pi.prompt();
    await pi.compact();
  }
  assert.deepEqual(listFallbacks(pi), [undefined, "missed"]);
  assert.match(pi.notices[0], /^This summary had nothing from the cache/);
});

Deno.test("set to true, summary trusts a server that reports no cached tokens", async () => {
  await using pi = await start({ ...base, insist: ["summary"], server: { silent: true } });
  for (let round = 0; round < 2; round++) {
    await converse(pi);
    await pi.compact();
  }
  assert.deepEqual([countAsked(pi), pi.server.summaries.length], [2, 0]);
});

Deno.test("after an overflow, pi writes its own summary and goes on", async () => {
  await using pi = await start({ ...base, settings: { compaction: { enabled: true, keepRecentTokens: 1 } } });
  await converse(pi);
  const { text } = await pi.prompt("Too much.", { status: 400, error: "prompt is too long: 9 tokens > 8 maximum" });
  assert.match(text, /A summary\./);
  assert.deepEqual([countAsked(pi), listFallbacks(pi)], [0, ["overflow"]]);
});

const BRANCHES = {
  "that fails": [1, answering({ status: 500 }), {}],
  "whose instructions ask for no headings": [0, {}, { customInstructions: "One line.", replaceInstructions: true }],
};

for (const [name, [asks, options, instructions]] of Object.entries(BRANCHES)) {
  Deno.test(`a branch summary ${name} is left to pi`, async () => {
    await using pi = await start({ ...base, ...options });
    await converse(pi);
    await pi.prompt(`A dead end. ${lines(100)}`);
    await pi.tree("A dead end.", { summarize: true, ...instructions });
    assert.match(pi.entries.findLast(({ type }) => type === "branch_summary").summary, /A summary\./);
    assert.equal(countAsked(pi), asks);
  });
}

/** Each sends the server something else, and ends on the last request's reply again. */
const DETOURS = {
  "a summary of another branch": async (pi, leaf) => {
    await pi.tree("A dead end.", { summarize: true, customInstructions: "One line.", replaceInstructions: true });
    await pi.command(`/puppet ${JSON.stringify({ tree: leaf })}`);
  },
  "a compaction that the user went back on": async (pi, leaf) => {
    await pi.compact();
    await pi.command(`/puppet ${JSON.stringify({ tree: leaf })}`);
  },
  "a summary of pi's that the user cancelled": async (pi) => {
    pi.server.script.push({ text: "Sure." });
    pi.server.quirks.intercept = (request) =>
      pi.server.summaries.includes(request) && pi.rpc.send("abort").then(() => ({ hangs: true }));
    await assert.rejects(pi.compact());
    pi.server.quirks.intercept = undefined;
  },
};

for (const [name, detour] of Object.entries(DETOURS)) {
  Deno.test(`after ${name}, the last request is not taken to be cached`, async () => {
    await using pi = await start({ ...base, parts: ["summary"], server: {} });
    await converse(pi);
    await pi.prompt(`A dead end. ${lines(100)}`);
    await detour(pi, pi.entries.findLast(({ message }) => message?.role === "assistant").id);
    const asked = countAsked(pi);
    await pi.compact();
    assert.match(lastSummary(pi), /^A summary\./);
    assert.deepEqual([countAsked(pi), listFallbacks(pi).at(-1)], [asked, "no-request"]);
  });
}

const CANCELLED = [
  ...VERSIONS.flatMap((version) => [[{ version }, "compaction"], [{ version }, "branch summary"]]),
  // Its payload carries the signal.
  [{ api: "google-generative-ai" }, "compaction"],
];

for (const [setup, kind] of CANCELLED) {
  Deno.test(`on ${setup.api ?? `pi ${setup.version}`}, Esc cancels a ${kind} from the cache, and nothing is lost`, async () => {
    await using pi = await start({ ...base, ...setup });
    await converse(pi);
    await pi.prompt("A dead end.");
    const last = await pi.prompt(lines(100, "Deeper"));
    pi.server.script.push(() => pi.rpc.send("abort").then(() => ({ hangs: true })));
    if (kind === "compaction") await assert.rejects(pi.compact(), /cancelled/);
    else await pi.tree("A dead end.", { summarize: true });
    assert.deepEqual([countAsked(pi), pi.server.summaries.length, pi.saved("attempt")[0].outcome], [1, 0, "aborted"]);
    assert((await pi.prompt()).bytes.startsWith(last.bytes));
  });
}

Deno.test("where pi summarizes, an entry of ours before the first kept prompt does not make it ask twice", async () => {
  const counts = [];
  for (const parts of [["report"], false]) {
    await using pi = await start({ parts, settings: { compaction: { enabled: false, keepRecentTokens: 100 } } });
    for (const word of "ABC") await pi.prompt(lines(20, word));
    await pi.compact();
    counts.push(pi.server.summaries.map(({ newest }) => newest));
  }
  assert.deepEqual(counts[0], counts[1]);
});

Deno.test("a server that has cut before a compaction is not trusted with the next summary either", async () => {
  const settings = { compaction: { enabled: false, keepRecentTokens: 6000 } };
  await using pi = await start({ server: truncating(5000), model: UNPRICED, settings });
  for (const round of "AB") {
    for (const word of round === "A" ? "12345" : "6") await pi.prompt(lines(200, `${round}${word}`));
    await pi.compact();
  }
  assert.deepEqual(pi.saved("summary").map(({ aside }) => aside), ["server-cuts", "server-cuts"]);
});
