// Where summary leaves the summary to pi, or to another extension.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { asksForSummary, call, example, Pi, start, UNPRICED } from "../support/pi.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { ROOT } from "../support/sandbox.ts";
import { VERSIONS } from "../support/versions.ts";

const base = { insist: ["summary"], model: UNPRICED };
const lastSummary = (pi) => pi.entries.findLast(({ type }) => type === "compaction")?.summary;
const countAsked = (pi) => pi.requests.filter(asksForSummary).length;
const answering = (reply) => ({ server: { intercept: (request) => asksForSummary(request) && reply } });

async function converse(pi) {
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
}

const ASIDES = {
  "error": { asks: 1, ...answering({ status: 500 }) },
  "empty": { asks: 1, ...answering({ text: " " }) },
  "cut-off": { asks: 1, ...answering({ text: "## Goal", cutOff: true }) },
  "tool-call": { asks: 1, ...answering(call("write", { path: "made.txt", content: "x" })) },
  "expired": { model: { ...UNPRICED, promptCache: { short: 0.05 } }, before: () => setTimeout(100) },
  "costlier": { model: { cost: { input: 3, output: 15, cacheRead: 2.9, cacheWrite: 0 } } },
  "no-room": { model: { ...UNPRICED, contextWindow: 11_000 } },
  "no-request": { before: (pi) => pi.switchModel("two") },
};

for (const [reason, { asks = 0, before, ...options }] of Object.entries(ASIDES)) {
  Deno.test(`summary steps aside for "${reason}", and pi writes its own`, async () => {
    await using pi = await start({ ...base, ...options });
    await converse(pi);
    await before?.(pi);
    await pi.compact();
    assert.match(lastSummary(pi), /^A summary\./);
    assert.deepEqual([countAsked(pi), pi.saved("summary").map(({ aside }) => aside)], [asks, [reason]]);
    assert.equal(pi.notices.length, 1);
    assert.match(pi.notices[0], /^Summary not from the cache: /);
    assert(!existsSync(pi.box.path("project/made.txt")));
  });
}

Deno.test("after an overflow, pi writes its own summary and goes on", async () => {
  await using pi = await start({ ...base, settings: { compaction: { enabled: true, keepRecentTokens: 1 } } });
  await converse(pi);
  const { text } = await pi.prompt("Too much.", { status: 400, error: "prompt is too long: 9 tokens > 8 maximum" });
  assert.match(text, /A summary\./);
  assert.deepEqual([countAsked(pi), pi.saved("summary")[0].aside], [0, "overflow"]);
});

Deno.test("a branch summary that fails is left to pi", async () => {
  await using pi = await start({ ...base, ...answering({ status: 500 }) });
  await converse(pi);
  await pi.prompt(`A dead end. ${lines(100)}`);
  await pi.tree("A dead end.", { summarize: true });
  assert.match(pi.entries.findLast(({ type }) => type === "branch_summary").summary, /A summary\./);
  assert.equal(countAsked(pi), 1);
});

const CANCELLED = VERSIONS.flatMap((version) => [[version, "compaction"], [version, "branch summary"]]);

for (const [version, kind] of CANCELLED) {
  Deno.test(`on pi ${version}, Esc cancels a ${kind} from the cache, and nothing is lost`, async () => {
    await using pi = await start({ ...base, version });
    await converse(pi);
    const last = await pi.prompt(`A dead end. ${lines(100)}`);
    const entries = pi.entries.length;
    pi.server.script.push(() => pi.rpc.send("abort").then(() => {}));
    if (kind === "compaction") await assert.rejects(pi.compact(), /cancelled/);
    else await pi.tree("A dead end.", { summarize: true });
    assert.deepEqual([countAsked(pi), pi.server.summaries.length, pi.entries.length], [1, 0, entries]);
    assert((await pi.prompt()).bytes.startsWith(last.bytes));
  });
}

/** Its source does not show what it does. */
function disguised(pi) {
  pi.on(
    ["session", "before", "compact"].join("_"),
    ({ preparation }) => ({ compaction: { ...preparation, summary: "Theirs." } }),
  );
}

for (const last of [false, true]) {
  const order = last ? "before" : "after";
  Deno.test(`the summary of pi's custom-compaction example, loaded ${order} us, stands`, async () => {
    await using pi = new Pi({ model: UNPRICED, last, extensions: [example("custom-compaction.ts")] });
    const { providers: { local } } = JSON.parse(pi.box.read("agent/models.json"));
    const google = { ...local, models: [{ id: "gemini-2.5-flash", api: local.api, baseUrl: local.baseUrl }] };
    pi.box.write("agent/models.json", { providers: { local, google } });
    await pi.open();
    // It leaves the first summary to pi, as it does whenever its own model fails.
    for (const [reply, summary] of [[{ text: " " }, /^A summary\./], [{ text: "Theirs." }, /^Theirs\./]]) {
      await converse(pi);
      pi.server.script.push(reply);
      await pi.compact();
      assert.match(lastSummary(pi), summary);
    }
    assert.equal(countAsked(pi), 0);
  });

  Deno.test(`so does that of any other extension loaded ${order} us, in later sessions too`, async () => {
    await using pi = await start({ model: UNPRICED, last, extensions: [disguised] });
    for (let session = 0; session < 2; session++) {
      await converse(pi);
      await pi.compact();
      assert.deepEqual([lastSummary(pi), countAsked(pi)], ["Theirs.", 0]);
      await pi.restart();
    }
    assert.match(await pi.command("/system-pin"), /steps aside: another extension writes summaries/);
  });
}

Deno.test("beside other extensions pi compacts once, and again only when they change", async () => {
  await using pi = await start({ model: UNPRICED });
  const asides = [];
  for (const extensions of [[], [], [() => {}], [() => {}]]) {
    pi.sessionFile = undefined;
    await pi.restart({ extensions });
    await converse(pi);
    await pi.compact();
    asides.push(pi.saved("summary")[0].aside);
  }
  assert.deepEqual(asides, ["probe", undefined, "probe", undefined]);
});

Deno.test("with no other extension installed, the first summary is from the cache", async () => {
  await using pi = await start({ parts: false, puppet: false, model: UNPRICED, settings: { packages: [ROOT] } });
  await converse(pi);
  await pi.compact();
  assert.deepEqual([countAsked(pi), pi.server.summaries.length], [1, 0]);
});

Deno.test("what a later extension may redact from payloads is not sent around it", async () => {
  const redactor = (pi) =>
    pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("sk-123", "[x]")));
  await using pi = await start({ model: UNPRICED, extensions: [redactor], files: { "project/AGENTS.md": "sk-123" } });
  for (let round = 0; round < 2; round++) {
    await converse(pi);
    await pi.compact();
  }
  assert.deepEqual([countAsked(pi), pi.saved("summary").at(-1).aside], [0, "unseen"]);
});
