// The two settings that spend money in a pause.

import assert from "node:assert/strict";
import { assertNear, hosted, skip } from "../support/hosted.ts";
import { asksForSummary, start, SUMMARY } from "../support/pi.ts";
import { lines } from "../support/samples.ts";
import { EMBEDDED_ONLY } from "../support/versions.ts";

const listRenewals = (pi) => pi.entries.filter(({ kind }) => kind === "cache_warm");
const listCompactions = (pi) => pi.entries.filter(({ type }) => type === "compaction");
const isKeptAlive = async (pi) => (await pi.command("/system-pin")).includes("keep-alive on");

function configure(provider, systemPin, rest = {}) {
  return { ...provider, settings: { ...provider.settings, systemPin, ...rest } };
}

Deno.test('"keepalive": true renews in every session, and the command can switch it off', EMBEDDED_ONLY, async () => {
  await using pi = await start(configure(hosted(), { keepalive: true }));
  for (const leave of [() => pi.restart(), () => pi.newSession(), () => {}]) {
    const request = await pi.prompt(lines(300));
    const before = listRenewals(pi).length;
    assert(await pi.offerRenewal());
    assert(await pi.offerRenewal());
    assert.equal(listRenewals(pi).length, before + 2);
    assert.equal(pi.requests.at(-1).bytes, request.bytes);
    await leave();
  }
  await pi.command("/system-pin keepalive off");
  await pi.newSession();
  assert.equal(await isKeptAlive(pi), false);
});

Deno.test("the command ends when pi quits", async () => {
  await using pi = await start(hosted());
  await pi.prompt();
  await pi.command("/system-pin keepalive");
  assert.equal(await isKeptAlive(pi), true);
  await pi.restart();
  assert.equal(await isKeptAlive(pi), false);
});

Deno.test('with "keepalive": true, the user is told once where pi cannot renew', async () => {
  await using pi = await start(configure(hosted({ promptCache: undefined }), { keepalive: true }));
  await pi.prompt();
  await pi.prompt();
  assert.equal(pi.notices.length, 1);
  assert.match(pi.notices[0], /Cannot keep the cache alive: pi needs its lifetime/);
});

function withProject(own, project) {
  const files = { "project/.pi/settings.json": { systemPin: project } };
  return { ...configure(hosted(), own, { defaultProjectTrust: "always" }), files };
}

Deno.test("a project's settings cannot switch on what spends money, and can switch it off", async () => {
  await using tempted = await start(withProject({}, { keepalive: true, compactWhenIdle: true }));
  assert.match(tempted.notices[0], /"systemPin.keepalive": it spends money/);
  assert.match(tempted.notices[1], /"systemPin.compactWhenIdle": it spends money/);
  assert.equal(await isKeptAlive(tempted), false);

  await using agreed = await start(withProject({ keepalive: true }, { keepalive: true }));
  assert.equal(await isKeptAlive(agreed), true);
  await using spared = await start(withProject({ keepalive: true }, { keepalive: false }));
  assert.equal(await isKeptAlive(spared), false);
});

const compacting = (systemPin) => configure(hosted(), systemPin, { compaction: { keepRecentTokens: 2_000 } });

async function converse(pi, count = 10) {
  for (let turn = 0; turn < count; turn++) await pi.prompt(lines(200, `Turn ${turn}`));
}

/** Goes to the last seconds of the cache's five minutes. The status line's next text shows that the timers have run. */
async function nearExpiry(pi) {
  for (const [seconds, shown] of [[281, "20 s until"], [10, "10 s until"]]) {
    skip(pi, seconds);
    await pi.until(shown, () => pi.statuses.at(-1)?.startsWith(shown) || listCompactions(pi).length > 0);
  }
}

async function priceReturn(pi) {
  skip(pi, 600);
  pi.server.cache.clear();
  await pi.prompt();
  return (await pi.rpc.send("get_session_stats")).cost;
}

Deno.test('"compactWhenIdle": true compacts from the cache before it expires, and says so', EMBEDDED_ONLY, async () => {
  await using pi = await start(compacting({ compactWhenIdle: true }));
  await converse(pi);
  const last = pi.requests.at(-1);
  skip(pi, 281);
  await pi.until("the line", () => pi.notices.length > 0);
  const [compaction] = listCompactions(pi);
  assert(compaction.summary.startsWith(SUMMARY));
  assert(pi.requests.find(asksForSummary).bytes.startsWith(last.bytes));
  const [, cost] = pi.notices[0].match(/^Compacted for \$([\d.]+) before the cache expired\. \/tree leads back/);
  assertNear(Number(cost), pi.saved("attempt")[0].read.cost);

  await using unset = await start(compacting({}));
  await converse(unset);
  await nearExpiry(unset);
  assert.deepEqual(listCompactions(unset), []);
  assert(await priceReturn(pi) < await priceReturn(unset));
});

const HINDRANCES = {
  "the editor has a draft": { before: (pi) => pi.type("Now") },
  "the conversation is too short to gain": { count: 2 },
};

for (const [name, { count, before }] of Object.entries(HINDRANCES)) {
  Deno.test(`nothing is compacted when idle if ${name}`, EMBEDDED_ONLY, async () => {
    await using pi = await start(compacting({ compactWhenIdle: true }));
    await converse(pi, count);
    await before?.(pi);
    await nearExpiry(pi);
    assert.deepEqual(listCompactions(pi), []);
    assert.equal(pi.requests.some(asksForSummary), false);
  });
}

Deno.test("a summary that fails when idle is not followed by pi's own", EMBEDDED_ONLY, async () => {
  const options = compacting({ compactWhenIdle: true });
  const intercept = (request) => asksForSummary(request) && { text: "Sure." };
  await using pi = await start({ ...options, server: { ...options.server, intercept } });
  await converse(pi);
  skip(pi, 281);
  await pi.until("the reply", () => pi.saved("attempt").length > 0);
  await pi.rest();
  assert.equal(pi.requests.filter(asksForSummary).length, 1);
  assert.deepEqual(pi.server.summaries, []);
  assert.deepEqual(listCompactions(pi), []);
});

Deno.test("a prompt stops the summary that is written when idle, and is not lost", EMBEDDED_ONLY, async () => {
  const options = compacting({ compactWhenIdle: true });
  const intercept = (request) => asksForSummary(request) && { hangs: true };
  await using pi = await start({ ...options, server: { ...options.server, intercept } });
  await converse(pi);
  skip(pi, 281);
  await pi.until("the request", () => pi.requests.some(asksForSummary));
  assert.match((await pi.prompt("I am back.")).newest, /I am back\./);
  assert.deepEqual(listCompactions(pi), []);
});

Deno.test("nothing is compacted just after a reply that took most of the lifetime", EMBEDDED_ONLY, async () => {
  await using pi = await start(compacting({ compactWhenIdle: true }));
  await converse(pi);
  await pi.prompt("Think long.", () => void skip(pi, 281));
  await pi.until("the countdown", () => pi.statuses.at(-1)?.startsWith("20 s until"));
  skip(pi, 10);
  await pi.until("the countdown", () => pi.statuses.at(-1)?.startsWith("10 s until"));
  assert.equal(pi.requests.some(asksForSummary), false);
});
