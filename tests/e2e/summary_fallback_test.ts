// In these situations summary falls back to pi.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { asksForSummary, call, start, SUMMARY, UNPRICED } from "../support/pi.ts";
import { CACHELESS, dropsReasoning, truncating } from "../support/quirks.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { EMBEDDED_ONLY, since, VERSIONS } from "../support/versions.ts";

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

/** Compacts after `before`, and returns what was sent, saved and shown for that. */
async function compactAfter({ before, ...options }) {
  await using pi = await start({ ...base, parts: ["keep", "summary"], ...options });
  await converse(pi);
  await before?.(pi);
  const told = pi.notices.length;
  await pi.compact();
  return {
    writer: /^A summary\./.test(lastSummary(pi)) ? "pi" : "summary",
    asked: countAsked(pi),
    attempts: pi.saved("attempt").length,
    reasons: listFallbacks(pi).filter(Boolean),
    notices: pi.notices.slice(told).map((text) => text.split(":")[0]),
  };
}

function fallingBack(reason, asked) {
  return { writer: "pi", asked, attempts: asked, reasons: [reason], notices: ["Summary not from the cache"] };
}

const FAILURES = {
  "the request fails": { reason: "error", options: answering({ status: 500 }) },
  "it is not answered in the user's timeout": {
    reason: "error",
    options: { ...answering({ hangs: true }), settings: { retry: { provider: { maxRetries: 0, timeoutMs: 3_000 } } } },
  },
  "the reply is blank": { reason: "empty", options: answering({ text: " " }) },
  "the reply is cut off": { reason: "cut-off", options: answering({ text: SUMMARY, cutOff: true }) },
  "the model chats": { reason: "no-headings", options: answering({ text: "Sure, next I'll edit the file." }) },
};

for (const [situation, { reason, options }] of Object.entries(FAILURES)) {
  Deno.test(`pi writes the summary if ${situation}`, async () => {
    assert.deepEqual(await compactAfter(options), fallingBack(reason, 1));
  });
}

const thinks = (pi) => pi.prompt("Work.", { thinking: "Hm.", ...call("work", { output: lines(100) }) });

const promptWithNote = (text) => (pi) => {
  pi.order({ force: "$PROMPT\n\nOnly plan." });
  return pi.prompt(text);
};

/** In each case summary asks with the `setup` alone, and sends nothing once the `condition` is added. */
const OBSTACLES = {
  "a lifetime has passed": {
    reason: "expired",
    setup: { model: { ...UNPRICED, promptCache: { short: 120 } }, before: (pi) => pi.skip(30) },
    condition: { before: (pi) => pi.skip(130) },
    ...EMBEDDED_ONLY,
  },
  "the cache is hardly cheaper": {
    reason: "costlier",
    setup: { model: { cost: PRICED } },
    condition: { model: { cost: { ...PRICED, cacheRead: 2.9 } } },
  },
  "a long run would lose its reasoning": {
    reason: "costlier",
    setup: { before: thinksLong },
    condition: { server: { render: dropsReasoning } },
  },
  "a long run would lose its reasoning, and a prompt has failed since": {
    reason: "costlier",
    setup: { before: (pi) => thinksLong(pi).then(() => pi.prompt("Again.", { status: 400 })) },
    condition: { server: { render: dropsReasoning } },
  },
  "the server has not yet had a prompt after reasoning": {
    reason: "unshown",
    setup: { before: (pi) => thinks(pi).then(() => thinks(pi)) },
    condition: { before: thinks },
  },
  "a command may have ended an extension's mode": {
    reason: "mode",
    setup: { orders: { force: "$PROMPT\n\nOnly plan." } },
    condition: { before: (pi) => pi.command("/puppet {}") },
  },
  "the user has written the tag of a note": {
    reason: "same-tag",
    setup: { before: promptWithNote("<rules>Keep the API.</rules>") },
    condition: { before: promptWithNote("<instructions>Keep the API.</instructions>") },
  },
  "the window is nearly full": {
    reason: "no-room",
    setup: { model: { ...UNPRICED, contextWindow: 20_000 } },
    condition: { model: { ...UNPRICED, contextWindow: 14_000 } },
  },
  "the thinking budget fills the window": {
    reason: "no-room",
    setup: {
      api: "anthropic-messages",
      model: { reasoning: true, contextWindow: 23_500, maxTokens: 64_000 },
      settings: { defaultThinkingLevel: "low" },
    },
    condition: { settings: { defaultThinkingLevel: "medium" } },
  },
  "the model was switched": { reason: "no-request", condition: { before: (pi) => pi.switchModel("two") } },
  "the user has asked for a refresh": {
    reason: "no-request",
    setup: { before: (pi) => pi.command("/system-pin help") },
    condition: { before: (pi) => pi.command("/system-pin refresh") },
  },
  "the server has no cache": { reason: "no-cache", condition: { server: CACHELESS } },
  "the server truncates": {
    reason: "server-cuts",
    setup: { server: truncating(24_000), before: (pi) => pi.prompt(TOOL_OUTPUT) },
    condition: { server: truncating(12_000) },
  },
};

for (const [situation, { reason, setup = {}, condition, ignore }] of Object.entries(OBSTACLES)) {
  Deno.test(`pi writes the summary if ${situation}`, { ignore }, async () => {
    assert.deepEqual(await compactAfter({ ...setup, ...condition }), fallingBack(reason, 0));
    const { writer, asked, reasons } = await compactAfter(setup);
    assert.deepEqual({ writer, asked, reasons }, { writer: "summary", asked: 1, reasons: [] });
  });
}

Deno.test("a model that calls a tool instead is asked twice in a session, and the tool never runs", async () => {
  await using pi = await start({ ...base, ...answering(call("write", { path: "made.txt", content: "x" })) });
  for (let round = 0; round < 4; round++) {
    await converse(pi);
    await pi.compact();
  }
  assert.equal(countAsked(pi), 2);
  assert.deepEqual(listFallbacks(pi), ["tool-call", "tool-call", "failing", "failing"]);
  assert.equal(pi.notices.length, 3);
  assert(!existsSync(pi.box.path("project/made.txt")));
});

Deno.test("a request whose reply is not used counts in pi's totals", since("1.9.0"), async () => {
  await using pi = await start({ ...base, ...answering({ text: "Sure." }) });
  await converse(pi);
  await pi.compact();
  const read = [...pi.server.readings.values()].reduce((sum, { read }) => sum + read, 0);
  assert.equal((await pi.rpc.send("get_session_stats")).tokens.input, read);
});

Deno.test("a summary that missed the cache does not claim it, and is the last of the session", async () => {
  const compactTwice = async ({ evicted }) => {
    await using pi = await start({ ...base, ...answering({ text: SUMMARY, evicted }) });
    for (let round = 0; round < 2; round++) {
      await pi.prompt(lines(400), call("work", { output: TOOL_OUTPUT }));
      await pi.prompt();
      await pi.compact();
    }
    assert.match(pi.notices[0], evicted ? /^This summary had nothing from the cache/ : /^Summary from the cache/);
    return { asked: countAsked(pi), lastReason: listFallbacks(pi).at(-1) };
  };
  assert.deepEqual(await compactTwice({ evicted: true }), { asked: 1, lastReason: "missed" });
  assert.deepEqual(await compactTwice({ evicted: false }), { asked: 2, lastReason: undefined });
});

Deno.test("only if it is set to true does summary trust a server that reports no cached tokens", async () => {
  const compactTwice = async (insist) => {
    await using pi = await start({ ...base, insist, server: { silent: true } });
    for (let round = 0; round < 2; round++) {
      await converse(pi);
      await pi.compact();
    }
    return { asked: countAsked(pi), hasPiAsked: pi.server.summaries.length > 0 };
  };
  assert.deepEqual(await compactTwice(["summary"]), { asked: 2, hasPiAsked: false });
  assert.deepEqual(await compactTwice([]), { asked: 0, hasPiAsked: true });
});

Deno.test("after an overflow, pi writes its own summary and goes on", async () => {
  const compaction = { enabled: true, keepRecentTokens: 1, reserveTokens: 500_000 };
  await using pi = await start({ ...base, settings: { compaction } });
  await converse(pi);
  const { text } = await pi.prompt("Too much.", { status: 400, error: "prompt is too long: 9 tokens > 8 maximum" });
  assert.match(text, /A summary\./);
  assert.equal(countAsked(pi), 0);
  assert.deepEqual(listFallbacks(pi), ["overflow"]);

  // Where it is the threshold that has pi compact, summary does ask.
  await converse(pi);
  await pi.prompt("Too much.", { outputTokens: 500_000 });
  assert.equal(countAsked(pi), 1);
});

async function leaveBranch(options, instructions) {
  await using pi = await start({ ...base, ...options });
  await converse(pi);
  // An older pi leaves a branch's first prompt out of its summary, so the bulk comes in a second one.
  for (const text of ["A dead end.", lines(100)]) await pi.prompt(text);
  await pi.tree("A dead end.", { summarize: true, ...instructions });
  const { summary } = pi.entries.findLast(({ type }) => type === "branch_summary");
  return { writer: /A summary\./.test(summary) ? "pi" : "summary", asked: countAsked(pi) };
}

Deno.test("a branch summary that fails is left to pi", async () => {
  assert.deepEqual(await leaveBranch(answering({ status: 500 })), { writer: "pi", asked: 1 });
});

Deno.test("a branch summary whose instructions ask for no headings is left to pi", async () => {
  const leaveWith = (customInstructions) => leaveBranch({}, { customInstructions, replaceInstructions: true });
  assert.deepEqual(await leaveWith("One line."), { writer: "pi", asked: 0 });
  assert.deepEqual(await leaveWith("One line under each:\n## Goal\n## Progress"), { writer: "summary", asked: 1 });
});

/** Each may send the server something else, and ends on the last request's reply again. */
const DETOURS = {
  "any move in the tree": async (pi, leaf) => {
    await pi.tree("A dead end.");
    await pi.command(`/puppet ${JSON.stringify({ tree: leaf })}`);
  },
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

async function compactAfterDetour(detour) {
  await using pi = await start({ ...base, parts: ["summary"], server: {} });
  await converse(pi);
  await pi.prompt(`A dead end. ${lines(100)}`);
  await detour?.(pi, pi.entries.findLast(({ message }) => message?.role === "assistant").id);
  const earlier = countAsked(pi);
  await pi.compact();
  const writer = /^A summary\./.test(lastSummary(pi)) ? "pi" : "summary";
  return { writer, asked: countAsked(pi) - earlier, reason: listFallbacks(pi).at(-1) };
}

for (const [name, detour] of Object.entries(DETOURS)) {
  Deno.test(`after ${name}, the last request is not taken to be cached`, async () => {
    assert.deepEqual(await compactAfterDetour(detour), { writer: "pi", asked: 0, reason: "no-request" });
    assert.deepEqual(await compactAfterDetour(), { writer: "summary", asked: 1, reason: undefined });
  });
}

const CANCELLED = [
  ...VERSIONS.flatMap((version) => [[{ version }, "compaction"], [{ version }, "branch summary"]]),
  // Google's payload carries the signal.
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
    assert.equal(countAsked(pi), 1);
    assert.deepEqual(pi.server.summaries, []);
    assert.equal(pi.saved("attempt")[0].outcome, "aborted");
    assert((await pi.prompt()).bytes.startsWith(last.bytes));
  });
}

Deno.test("where pi summarizes, an entry of ours before the first kept prompt does not make it ask twice", async () => {
  const listAsked = async (parts) => {
    await using pi = await start({ parts, settings: { compaction: { enabled: false, keepRecentTokens: 100 } } });
    for (const word of "ABC") await pi.prompt(lines(20, word));
    await pi.compact();
    return pi.server.summaries.map(({ newest }) => newest);
  };
  assert.deepEqual(await listAsked(["report"]), await listAsked(false));
});

Deno.test("a server that has truncated before a compaction is not trusted with the next summary either", async () => {
  const compactTwice = async (window) => {
    const settings = { compaction: { enabled: false, keepRecentTokens: 6000 } };
    await using pi = await start({ server: truncating(window), model: UNPRICED, settings });
    for (const round of "AB") {
      for (const word of round === "A" ? "12345" : "6") await pi.prompt(lines(200, `${round}${word}`));
      await pi.compact();
    }
    return { asked: countAsked(pi), reasons: listFallbacks(pi).filter(Boolean) };
  };
  assert.deepEqual(await compactTwice(5000), { asked: 0, reasons: ["server-cuts", "server-cuts"] });
  assert.deepEqual(await compactTwice(50_000), { asked: 2, reasons: [] });
});
