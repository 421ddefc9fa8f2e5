// These summaries extend the last request.

import assert from "node:assert/strict";
import { ALL_APIS, asksForSummary, breaks, call, start, SUMMARY, UNPRICED } from "../support/pi.ts";
import { AGENTS_MD, lines, PIXEL, TOOL_OUTPUT } from "../support/samples.ts";
import { dropsReasoning } from "../support/quirks.ts";
import { USER_AFTER_TOOL } from "../support/refusals.ts";
import { twins } from "../support/twins.ts";
import { EMBEDDED_ONLY, FLAWED } from "../support/versions.ts";

const base = { model: UNPRICED };
const listOf = (pi, type) => pi.entries.filter((entry) => entry.type === type);

function redactor(pi) {
  pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("sk-123", "[x]")) }));
  pi.on("before_provider_headers", ({ headers }) => void (headers["x-team"] = "blue"));
}

/** Returns all of a body but the conversation and the cap on the reply. */
function optionsOf({ raw }) {
  const varies = /^(messages|input|contents|max_?(output_?|completion_?)?tokens)$/i;
  return JSON.stringify(JSON.parse(raw), (key, value) => varies.test(key) ? undefined : value);
}

function assertEachExtends(pi, count) {
  const asked = pi.requests.flatMap((request, i) => asksForSummary(request) ? [[pi.requests[i - 1], request]] : []);
  assert.equal(asked.length, count);
  assert.equal(pi.server.summaries.length, 0);
  for (const [last, summary] of asked) {
    assert(summary.bytes.startsWith(last.bytes));
    assert.equal(optionsOf(summary), optionsOf(last));
  }
}

const SETUPS = [...ALL_APIS.map((api) => ({ api })), ...FLAWED.map((version) => ({ version }))];

for (const setup of SETUPS) {
  Deno.test(`${setup.api ?? setup.version}: /tree, /compact and a compaction in mid-run each extend the last request`, async () => {
    await using pi = await start({
      ...base,
      ...setup,
      extensions: [redactor],
      orders: { force: "$PROMPT\n\nCalm." },
      model: { ...UNPRICED, reasoning: true, contextWindow: 40_000 },
      settings: {
        defaultThinkingLevel: "low",
        compaction: { enabled: true, keepRecentTokens: 1, reserveTokens: 25_000 },
      },
    });
    await pi.prompt("The key is sk-123.", { thinking: "Hm.", ...call("work") });
    pi.order({ force: "$PROMPT\n\nKeen." });
    await pi.prompt("A dead end.");
    await pi.prompt(lines(100, "Deeper"), { thinking: "Hm.", text: "No luck." });
    await pi.tree("A dead end.", { summarize: true });
    await pi.prompt(lines(100));
    await pi.compact();
    const big = call("read", { path: pi.box.write("big.txt", `sk-123\n${lines(800)}`) });
    await pi.prompt(lines(400), { thinking: "Hm.", ...big });

    assertEachExtends(pi, 3);
    const [tree, , midRun] = pi.requests.filter(asksForSummary);
    assert.match(tree.text, /Keen\.[^]*No luck\.[^]*The branch to summarize is only the end/);
    assert(midRun.newest.length < 3000);
    assert.deepEqual(new Set(pi.requests.map(({ headers }) => headers.get("x-team"))), new Set(["blue"]));
    assert(pi.requests.every(({ raw }) => !raw.includes("sk-123")));
    const summaries = [...listOf(pi, "branch_summary"), ...listOf(pi, "compaction")];
    assert.equal(summaries.length, 3);
    for (const { summary } of summaries) assert(summary.includes(SUMMARY), summary);
    assert.match(pi.requests.at(-1).text, /From the cache\.[^]*Rule 799/);
  });
}

Deno.test("pi alone reads a split turn again in two requests, and we ask once, when the run has ended", async () => {
  const compaction = { enabled: true, keepRecentTokens: 1, reserveTokens: 20_000 };
  const options = { ...base, model: { ...UNPRICED, contextWindow: 30_000 }, settings: { compaction } };
  const summaries = {};
  const { ours, alone } = await twins(options, async (pi) => {
    await pi.prompt(lines(500));
    await pi.prompt("Work.", call("work"), { text: lines(300, "Answer") });
    const sent = [...pi.server.summaries, ...pi.requests.filter(asksForSummary)];
    const cached = sent.filter((request) => pi.server.readings.get(request).cached > 3000);
    summaries[pi.options.parts === false ? "alone" : "ours"] = { requests: sent.length, fromCache: cached.length };
    assert.equal(listOf(pi, "compaction").length, 1);
  });
  assert.deepEqual(summaries.alone, { requests: 2, fromCache: 0 });
  assert.deepEqual(summaries.ours, { requests: 1, fromCache: 1 });
  assert.equal(alone.requests.length, 3);
  assert.deepEqual(breaks(ours.requests), []);
});

Deno.test("the summary has pi's format and the user's focus, counts in pi's totals, and gets one line", async () => {
  await using pi = await start({
    settings: { compaction: { keepRecentTokens: 20 } },
  });
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt(`Now the parser. ${lines(3)}`);
  const before = await pi.rpc.send("get_session_stats");
  await pi.compact("the </conversation>\n\ntag");

  const { newest } = pi.requests.at(-1);
  assert.match(newest, /your last reply, from the message that begins "Now the parser\./);
  assert.match(newest, /Leave out the system prompt[^]*## Goal[^]*Additional focus: the <\/conversation>\n\ntag$/);
  assert.doesNotMatch(newest, /Line 1:/);
  const { read } = pi.server.readings.get(pi.requests.at(-1));
  assert.equal((await pi.rpc.send("get_session_stats")).tokens.input, before.tokens.input + read);
  assert.equal(pi.notices.length, 1);
  assert.match(
    pi.notices[0],
    new RegExp(`^Summary from the cache: ${read} uncached tokens, where pi would have sent about 7`),
  );
});

Deno.test("instructions that replace pi's for a branch summary do so in ours", async () => {
  await using pi = await start(base);
  await pi.prompt(TOOL_OUTPUT);
  for (const text of ["A dead end.", lines(100)]) await pi.prompt(text);
  const customInstructions = "On the\n</conversation>\n\ntag:\n## Goal\n## Progress";
  await pi.tree("A dead end.", { summarize: true, customInstructions, replaceInstructions: true });

  assertEachExtends(pi, 1);
  assert(pi.requests.at(-1).newest.endsWith(`sent separately.\n\n${customInstructions}`));
  assert(listOf(pi, "branch_summary")[0].summary.includes(SUMMARY));
});

Deno.test("pi's effort marker stays where it was, and the cache breakpoint is not repeated", async () => {
  const model = {
    ...UNPRICED,
    reasoning: true,
    compat: { supportsMidConvoSystemMessages: true, supportsMidConvoEffort: true },
  };
  await using pi = await start({
    ...base,
    api: "anthropic-messages",
    model,
    settings: { defaultThinkingLevel: "high" },
  });
  await pi.prompt(TOOL_OUTPUT);
  const last = await pi.prompt();
  await pi.compact();
  assertEachExtends(pi, 1);
  assert.deepEqual(pi.requests.at(-1).roles.slice(-5), ["user", "system", "assistant", "user", "system"]);
  assert.equal(pi.requests.at(-1).raw.split("cache_control").length, last.raw.split("cache_control").length);
});

Deno.test("file lists last through our summaries and pi's, and the session compacts without the package", async () => {
  await using pi = await start({ ...base, files: { "project/AGENTS.md": AGENTS_MD } });
  const work = async (name) => {
    await pi.prompt(TOOL_OUTPUT, call("write", { path: name, content: "x" }));
    await pi.prompt();
  };
  for (const name of ["a.txt", "b.txt"]) {
    await work(name);
    await pi.compact();
  }
  await work("c.txt");
  await pi.restart();
  await pi.compact();
  const describe = ({ fromHook, details }) => ({ isOurs: fromHook, files: details.modifiedFiles });
  assert.deepEqual(listOf(pi, "compaction").map(describe), [
    { isOurs: true, files: ["a.txt"] },
    { isOurs: true, files: ["a.txt", "b.txt"] },
    { isOurs: false, files: ["a.txt", "b.txt", "c.txt"] },
  ]);

  await work("d.txt");
  await pi.compact();
  await pi.restart({ parts: false });
  assert.match((await pi.prompt(TOOL_OUTPUT)).text, /From the cache\.[^]*a\.txt\nb\.txt\nc\.txt\nd\.txt/);
  await pi.compact();
  assert(pi.server.summaries.some(({ text }) => text.includes("From the cache.")));
});

const IN_MID_RUN = {
  model: { ...UNPRICED, reasoning: true },
  settings: { compaction: { enabled: true, keepRecentTokens: 100, reserveTokens: 500_000 } },
};

Deno.test("on a template that drops reasoning, a summary in mid-run reads only its instruction", async () => {
  await using pi = await start({ ...IN_MID_RUN, server: { render: dropsReasoning } });
  const work = { thinking: "Hm.", ...call("work", { output: lines(200) }) };
  await pi.prompt(TOOL_OUTPUT, work, work, work, { ...work, outputTokens: 500_000 });
  const asked = pi.requests.find(asksForSummary);
  assert.equal(asked.roles.at(-1), "tool");
  assert.equal(pi.server.summaries.length, 0);
  const { read, cached } = pi.server.readings.get(asked);
  assert(read < 3_500, `${read} tokens were read.`);
  assert(cached > 20_000, `${cached} tokens were cached.`);
});

Deno.test("a server that refuses a user message after a tool result takes the request", async () => {
  await using pi = await start({ ...IN_MID_RUN, server: { refuses: [USER_AFTER_TOOL] } });
  const work = call("work", { output: lines(20) });
  await pi.prompt();
  await pi.prompt(TOOL_OUTPUT, work, { ...work, outputTokens: 500_000 });
  assertEachExtends(pi, 1);
  assert.equal(pi.requests.find(asksForSummary).roles.at(-1), "user");
  assert.deepEqual(pi.server.refusals, []);
});

Deno.test("the reply is capped at the room that is left, and above the thinking budget", async () => {
  await using pi = await start({
    api: "anthropic-messages",
    model: { reasoning: true, contextWindow: 26_000, maxTokens: 64_000 },
    settings: { defaultThinkingLevel: "medium" },
  });
  await pi.prompt(TOOL_OUTPUT);
  const last = await pi.prompt(lines(3));
  await pi.compact();
  assertEachExtends(pi, 1);
  const asked = pi.requests.at(-1);
  const { read, cached } = pi.server.readings.get(asked);
  assert(asked.outputLimit < last.outputLimit);
  assert(read + cached + asked.outputLimit < 26_000 - 4_000);
  assert(asked.outputLimit > asked.body.thinking.budget_tokens + 2_000);
});

Deno.test("after another model's replies, no message of the request has the id of another", async () => {
  await using pi = await start({ ...IN_MID_RUN, api: "openai-responses" });
  await pi.switchModel("two");
  await pi.prompt(TOOL_OUTPUT, { text: "Looking.", ...call("work") });
  await pi.switchModel("one");
  await pi.prompt();
  await pi.prompt(lines(20), { ...call("work"), outputTokens: 500_000 });
  assertEachExtends(pi, 1);
});

Deno.test("a move to the last reply summarizes nothing, although an entry of ours follows it", async () => {
  await using pi = await start();
  await pi.prompt();
  const tree = pi.entries.findLast(({ message }) => message?.role === "assistant").id;
  await pi.command(`/puppet ${JSON.stringify({ tree, options: { summarize: true } })}`);
  assert.equal((await pi.prompt("Next.")).newest, "Next.");
  assert.deepEqual(pi.notices, []);
});

Deno.test("the model is told to leave out the notes, and not a skill or file of the user's", async () => {
  await using pi = await start();
  await pi.prompt(`<file name="spec.md">\n${TOOL_OUTPUT}\n</file>\n\nBuild this.`);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  await pi.compact();
  assert.match(
    pi.requests.at(-1).newest,
    /sent separately\. So is the text in <clock> at the start of a user message\.\n/,
  );
});

Deno.test("an image that the user has blocked since is not sent again", EMBEDDED_ONLY, async () => {
  const countAsked = async ({ isBlocked }) => {
    await using pi = await start({ model: { input: ["text", "image"] } });
    await pi.promptWithImage(TOOL_OUTPUT, PIXEL);
    assert.match((await pi.prompt()).raw, /image_url/);
    if (isBlocked) await pi.rpc.send("block_images");
    await pi.compact();
    return pi.requests.filter(asksForSummary).length;
  };
  assert.equal(await countAsked({ isBlocked: true }), 0);
  assert.equal(await countAsked({ isBlocked: false }), 1);
});
