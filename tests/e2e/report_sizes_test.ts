// These tests hold the sizes, prices and seconds in the report against what the server read.

import assert from "node:assert/strict";
import { analyzeSession } from "../../lib/core.ts";
import { assertNear, hosted } from "../support/hosted.ts";
import { APIS, asksForSummary, call, start, UNPRICED } from "../support/pi.ts";
import { afterWait, converse, readReport, viewOf, warnings } from "../support/report.ts";
import { AGENTS_MD, lines, PIXEL, TOOL_OUTPUT } from "../support/samples.ts";
import { EMBEDDED_ONLY, since } from "../support/versions.ts";

Deno.test("Esc during a re-read is in the report, as an estimate and without a warning", async () => {
  await using pi = await start({ parts: ["report"] });
  await converse(pi);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt("Be aborted.", () => pi.rpc.send("abort").then(() => {}));
  assert.match(
    await viewOf(pi),
    /~\d(\.\d)?k tokens .*"Be aborted\." aborted prompt, after system prompt changed: section clock/,
  );
  assert.deepEqual(warnings(pi), []);
});

Deno.test("compactions are in the report, summary and kept messages apart", async () => {
  await using pi = await start({
    parts: ["report"],
    settings: { compaction: { enabled: false, keepRecentTokens: 5000 } },
  });
  const after = [];
  for (let round = 0; round < 2; round++) {
    await pi.prompt(lines(100));
    await pi.prompt(TOOL_OUTPUT);
    await pi.compact();
    after.push(await pi.prompt("Go on.", afterWait(pi)));
  }
  const read = (requests) => requests.reduce((sum, request) => sum + pi.server.readings.get(request).read, 0);
  const { account, misses } = await readReport(pi);
  const [kept, summary] = ["kept", "summary"].map((kind) => account.find((line) => line.kind === kind));
  assert.equal(summary.count, 2);
  assert.equal(summary.tokens, read(pi.server.summaries));
  assert.equal(kept.count, 2);
  assert.equal(misses.count, 0);
  assert(kept.tokens <= read(after) && kept.tokens > read(after) - 100);
  assert.match(
    await viewOf(pi),
    /Remove "summary": false.*Halving compaction.keepRecentTokens \(now 5,000\)/,
  );
  assert.match(pi.statuses[0], /^~\$\S+ for ~7(\.\d)?k uncached tokens: compaction: kept messages$/);
});

Deno.test("a system prompt that another extension changes in the payload is not promised a note", async () => {
  const stamper = (pi) => {
    let count = 0;
    pi.on("before_provider_request", ({ payload }) => void (payload.messages[0].content += `\nRequest ${++count}.`));
  };
  await using pi = await start({ extensions: [stamper] });
  await pi.prompt(TOOL_OUTPUT, call("work"));
  assert.match(warnings(pi).join(), /prompt changed.*looks like an extension's work/);
  assert.match(await viewOf(pi), /prompt changed.*pi had not changed it, so an extension did/);
});

Deno.test("pi's renewals are in the report with what they were billed", async () => {
  await using pi = await start(hosted({ promptCache: { short: 10.3 } }));
  // pi may decide on a renewal while a request is still open, and none is wanted before a first reply.
  await pi.prompt(TOOL_OUTPUT);
  await pi.command("/system-pin keepalive");
  await pi.prompt();
  const renewals = () => pi.entries.filter(({ kind }) => kind === "cache_warm");
  await pi.until("a renewal", () => renewals().length > 0);
  await pi.restart(
    {},
    () => pi.rewrite((all) => all.forEach(({ message }) => message && (message.timestamp -= 60_000))),
  );
  await pi.command("/system-pin keepalive off");
  const { read } = pi.server.readings.get(await pi.prompt());
  const { account, savedByWarming, requests } = await readReport(pi);
  const billed = renewals().reduce((sum, { usage }) => sum + usage.cost.total, 0);
  assert.deepEqual(account.map(({ kind, cost }) => ({ kind, cost })), [{ kind: "cache-warming", cost: billed }]);
  assert.equal(savedByWarming.tokens, requests.at(-1).promptTokens - read);
  assert.match(await viewOf(pi), /Saved +~\d[\d.]*k tokens \(~\$0\.\d+\) by \d renewal.*which cost/);
});

Deno.test("a failed attempt, pi's summary and one from the cache each have their tokens and seconds", async () => {
  const replies = [{ text: "Sure, next I'll edit the file." }];
  await using pi = await start({
    model: UNPRICED,
    server: { intercept: (request) => asksForSummary(request) && replies.shift() },
    settings: { compaction: { enabled: false, keepRecentTokens: 1000 } },
  });
  for (let round = 0; round < 2; round++) {
    for (const word of "ABC") await pi.prompt(lines(400, word));
    await pi.compact();
  }
  const read = (requests) => requests.reduce((sum, request) => sum + pi.server.readings.get(request).read, 0);
  const [failed, used] = pi.requests.filter(asksForSummary);
  const { overheads } = await readReport(pi);
  const summaries = overheads.filter(({ kind }) => kind !== "kept");
  assert.deepEqual(summaries.map(({ kind, tokens, fromCache }) => ({ kind, tokens, fromCache })), [
    { kind: "summary-attempt", tokens: read([failed]), fromCache: "no-headings" },
    { kind: "summary", tokens: read(pi.server.summaries), fromCache: "no-headings" },
    { kind: "summary", tokens: read([used]), fromCache: true },
  ]);
  assert(summaries.every(({ seconds }) => seconds >= 0));
});

Deno.test("without its usage, a summary is estimated to within a tenth of pi's request", since("1.10.0"), async () => {
  await using pi = await start({ parts: false, settings: { compaction: { enabled: false, keepRecentTokens: 5000 } } });
  const sizes = [];
  for (let round = 0; round < 2; round++) {
    for (const word of "ABC") {
      await pi.prompt(lines(300, word), { thinking: TOOL_OUTPUT, ...call("work", { output: TOOL_OUTPUT }) });
    }
    await pi.prompt(TOOL_OUTPUT);
    await pi.compact();
    sizes.push(pi.entries.findLast(({ type }) => type === "compaction").usage.input);
  }
  const old = pi.entries.map((entry) => entry.type === "compaction" ? { ...entry, usage: undefined } : entry);
  const summaries = analyzeSession(old).overheads.filter(({ kind }) => kind === "summary");
  assert.equal(summaries.length, sizes.length);
  for (const [index, { tokens }] of summaries.entries()) {
    assert(Math.abs(tokens / sizes[index] - 1) < 0.1, `${tokens} were estimated, and ${sizes[index]} read`);
  }
});

Deno.test(
  "without prices, a re-read costs the seconds that it took, and a prefill is listed",
  EMBEDDED_ONLY,
  async () => {
    await using pi = await start({ model: UNPRICED, server: { name: "llama.cpp" } });
    await converse(pi);
    await pi.prompt("Slow.", () => {
      pi.skip(30);
      return { evicted: true };
    });
    const [slow] = (await readReport(pi)).findings;
    assert(slow.seconds > 29, `${slow.seconds} s`);
    await pi.restart({}, () => pi.server.restart());
    pi.type();
    await pi.until("the prefill", () => pi.saved("warm")[0]);
    assert.match(await viewOf(pi), /tokens \(\d+ s\) at [-\d]+ [:\d]+, "Slow\." #3 no change seen.*"Slow\." prefill/);
  },
);

Deno.test("a note that ends with a reload is shown as a wait, and is not taken for truncation", async () => {
  await using pi = await start({ files: { "project/AGENTS.md": AGENTS_MD } });
  await pi.prompt(TOOL_OUTPUT);
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
  for (const word of ["One", "Two"]) await pi.prompt(lines(800, word));
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse spaces.`);
  const { read } = pi.server.readings.get(await pi.prompt("Go on.", afterWait(pi)));
  const [, thousands] = pi.statuses.join().match(/~(\d+)k uncached tokens: added prompt text gone/);
  assertNear(1000 * thousands, read);
  assert.deepEqual(pi.saved("hazard"), []);
});

for (const api of APIS) {
  Deno.test(`${api}: an image does not count as text`, async () => {
    await using pi = await start({ api, parts: ["report"], model: { input: ["text", "image"] } });
    await pi.promptWithImage("Look.", btoa(atob(PIXEL) + "\0".repeat(300_000)));
    pi.order({ sections: { clock: "Noon." } });
    assert((await pi.prompt()).raw.length > 400_000);
    assert(pi.saved("break")[0].tokens < 4_000);
  });
}

Deno.test("back at a model that may still have the conversation, the wait gives only a bound", async () => {
  await using pi = await start(hosted());
  await converse(pi);
  await pi.switchModel("two");
  await pi.prompt();
  await pi.switchModel("one");
  await pi.prompt("Go on.", afterWait(pi));
  assert.match(pi.statuses.findLast(Boolean), /^up to ~\$\S+ for ~\S+ uncached tokens: model switched$/);
});

Deno.test("the wait after a change of the head gives only a bound, since the provider may have had that head", async () => {
  await using pi = await start({ parts: ["report"] });
  await converse(pi);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt("Go on.", afterWait(pi));
  assert.match(
    pi.statuses.findLast(Boolean),
    /^up to ~\$\S+ for ~\S+ uncached tokens: system prompt changed: section clock$/,
  );
});
