// The benchmarks' own logic, against scripted models.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { NOTE_CASES } from "../scripts/bench/model/note_cases.ts";
import { compare } from "../scripts/bench/model/score.ts";
import { listTimed, pricePauses } from "../scripts/bench/pauses/price.ts";
import { Ledger } from "../scripts/bench/replay/ledger.ts";
import { replay } from "../scripts/bench/replay/player.ts";
import { readRecording } from "../scripts/bench/replay/recording.ts";
import { call, Pi, start } from "./support/pi.ts";
import { lines } from "./support/samples.ts";
import { ROOT } from "./support/sandbox.ts";

/** pi compacts above 23,616 tokens, in the middle of the last run. The package may write the summary before that run. */
async function recordSession(pi) {
  const touch = call("bash", { command: `touch ${pi.box.path("ran")}; echo RESULT` });
  await pi.prompt("/not-a-command", () => pi.rpc.send("steer", { message: "This way." }).then(() => touch));
  await pi.prompt("Wrong way.", () => pi.rpc.send("abort").then(() => ({})));
  await pi.prompt(lines(900, "Start"));
  await pi.prompt(lines(600, "Then"));
  await pi.prompt("Last.", call("bash", { command: "seq 100000 101900" }), call("bash", { command: "true" }));
  Deno.removeSync(pi.box.path("ran"));
  return readRecording(pi.sessionFile);
}

Deno.test("a recording has every prompt, pause, reply and result", async () => {
  await using pi = await start({ parts: false });
  await recordSession(pi);
  pi.rewrite((entries) => entries.forEach((entry, index) => entry.timestamp = new Date(index * 1000).toISOString()));
  const { turns, results } = readRecording(pi.sessionFile);

  const described = turns.map(({ prompt, pauseMs, reply }) => [prompt.slice(0, 5), pauseMs, reply?.calls.length]);
  assert.deepEqual(described.slice(0, 4), [["/not-", 0, 1], ["This ", 2000, 0], ["Wrong", 1000, undefined], [
    "Start",
    1000,
    0,
  ]]);
  assert.equal(results[turns[0].reply.calls[0].id], "RESULT\n");
});

const SETUP = {
  server: "simulated",
  thinking: false,
  window: 40_000,
  keepRecentTokens: 8_000,
  speeds: { read: 500, write: 30 },
  recalls: false,
};

Deno.test("a replay runs no tool, and counts a summary as waited for unless a pause was long enough", async () => {
  await using pi = await start({ parts: false });
  const { turns, results } = await recordSession(pi);
  const play = (pauseMs, arm) => replay({ results, turns: turns.map((turn) => ({ ...turn, pauseMs })) }, SETUP, arm);
  // The package gives a server under a second to answer a question, so no other replay may hold this process up.
  const alone = await play(90_000, "alone");
  const short = await play(40_000, "package");
  const long = await play(90_000, "package");

  assert(!existsSync(pi.box.path("ran")));
  for (const { compactions } of [alone, short, long]) assert.equal(compactions, 1);
  assert(alone.costs.summaryInRun.tokens > 5 * short.costs.summaryInRun.tokens);
  // The summary takes between 50 and 60 seconds to write.
  assert.equal(short.idleSummaries, 0);
  assert.equal(Math.floor(short.costs.summaryInRun.waitedMs / 10_000), 5);
  assert.equal(long.idleSummaries, 1);
  assert.equal(long.costs.summaryInRun.waitedMs, 0);
  assert(long.costs.keptInRun.tokens > 5_000);
  assert.equal(Math.round(long.costs.keptInRun.waitedMs), 2 * long.costs.keptInRun.tokens);
});

Deno.test("a prompt gains nothing from tokens that an aborted request had no time to read", () => {
  const ledger = new Ledger(SETUP.speeds);
  ledger.beginPause(2_000);
  ledger.bookAborted("prefill", { cached: 10_000, read: 5_000 });

  assert.deepEqual(ledger.costs.prefill, { tokens: 1_000, waitedMs: 0 });
  assert.deepEqual(ledger.correct({ cached: 14_000, read: 100 }), { cached: 11_000, read: 3_100 });
  assert.deepEqual(ledger.correct({ cached: 14_000, read: 100 }), { cached: 14_000, read: 100 });
});

Deno.test("only the part of a compaction that outlasts the pause is waited for", () => {
  const ledger = new Ledger(SETUP.speeds);
  ledger.beginPause(15_000);
  ledger.book("summaryBetweenRuns", 5_000, 300);
  assert.deepEqual(ledger.costs.summaryBetweenRuns, { tokens: 5_000, waitedMs: 5_000 });
});

/** Runs a benchmark with the models and settings of `user`, which is a pi. */
async function benchAs(user, ...args) {
  const { code, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", "scripts/bench/main.ts", ...args],
    cwd: ROOT,
    env: { PI_CODING_AGENT_DIR: user.box.path("agent") },
  }).output();
  return { code, printed: new TextDecoder().decode(stdout), errors: new TextDecoder().decode(stderr) };
}

Deno.test("saved arms are compared only if their setups are the same, and a missed target fails", async () => {
  await using pi = await start({ parts: false });
  await pi.prompt();
  const path = pi.box.path("played.json");
  await benchAs(pi, "replay", pi.sessionFile, "--server", "simulated", "--only", "alone", "--save", path);
  const [played, ...others] = JSON.parse(pi.box.read("played.json"));
  assert.equal(played.arm, "alone");
  assert.deepEqual(others, []);

  const save = (name, arm, waitedMs, changes) => {
    const setup = { ...played.setup, server: "hybrid", ...changes };
    return pi.box.write(name, [{
      ...played,
      arm,
      setup,
      costs: { ...played.costs, lastRun: { tokens: 1, waitedMs } },
    }]);
  };
  const alone = save("alone.json", "alone", 100_000);
  const missed = await benchAs(pi, "combine", alone, save("slow.json", "package", 30_000));
  assert.match(missed.printed, /system-pin .* 30 s +\| 30.0% MISSED/);
  assert.equal(missed.code, 1);
  const apart = await benchAs(pi, "combine", alone, save("other.json", "package", 30_000, { window: 1 }));
  assert.doesNotMatch(apart.printed, /%/);
  assert.equal(apart.code, 0);
  assert.match((await benchAs(pi, "combine", pi.sessionFile)).errors, /Cannot combine/);
});

/** For 100,000 tokens, a cached read costs $0.10, an uncached one $1.25, and a summary's output $0.05 more. */
const HOSTED = {
  api: "anthropic-messages",
  cost: { input: 10, output: 50, cacheRead: 1, cacheWrite: 12.5 },
  promptCache: { short: 300 },
};

/** A compaction leaves 24,000 tokens, which cost $0.30 to read. Money is in cents. */
function priceInCents(switches, ...changes) {
  const usual = {
    model: HOSTED,
    tokens: 100_000,
    headTokens: 3_000,
    missedTokens: 100_000,
    renewals: 0,
    compactions: 0,
  };
  const pauses = changes.map(({ minutes, ...rest }) => ({ ...usual, ms: minutes * 60_000, ...rest }));
  const outcomes = pricePauses(listTimed(pauses), { keepRecentTokens: 20_000, ...switches });
  return outcomes.map(({ cost, saved }) => ({ cost: Math.round(100 * cost), saved: Math.round(100 * saved) }));
}

const KEEPALIVE = { keepalive: true };
const COMPACT = { compactWhenIdle: true };
const BOTH = { ...KEEPALIVE, ...COMPACT };
const NOTHING = { cost: 0, saved: 0 };
const DEAR_READS = { ...HOSTED, cost: { ...HOSTED.cost, cacheRead: 7 } };
const STORAGE_FEE = { ...HOSTED, cost: { ...HOSTED.cost, cacheWrite: 0.5 } };

for (
  const [name, switches, pause, expected] of [
    ["a short pause costs nothing", BOTH, { minutes: 4 }, NOTHING],
    ["a renewal just before the user is back is lost", KEEPALIVE, { minutes: 4.8 }, { cost: 10, saved: 0 }],
    ["renewals save a miss", KEEPALIVE, { minutes: 10 }, { cost: 20, saved: 115 }],
    ["the last renewal lasts a whole lifetime", KEEPALIVE, { minutes: 31.9 }, { cost: 60, saved: 115 }],
    ["renewals end after 30 minutes", KEEPALIVE, { minutes: 33 }, { cost: 60, saved: 0 }],
    ["a cache that held anyway saves nothing", KEEPALIVE, { minutes: 6, missedTokens: 0 }, { cost: 10, saved: 0 }],
    ["recorded renewals are not paid twice", KEEPALIVE, { minutes: 6, missedTokens: 0, renewals: 1 }, NOTHING],
    ["a renewal must cost less than a miss", KEEPALIVE, { minutes: 10, model: DEAR_READS }, NOTHING],
    ["a thinking budget prevents renewals", KEEPALIVE, { minutes: 10, thinks: true }, NOTHING],
    ["a miss costs at least the input price", KEEPALIVE, { minutes: 6, model: STORAGE_FEE }, { cost: 10, saved: 90 }],
    ["a pause has one compaction", COMPACT, { minutes: 60 }, { cost: 15, saved: 95 }],
    ["a compaction may spoil a hit", COMPACT, { minutes: 4.8, missedTokens: 0 }, { cost: 15, saved: -20 }],
    ["a compaction must save a third", COMPACT, { minutes: 60, tokens: 47_000, missedTokens: 47_000 }, NOTHING],
    ["a third is enough", COMPACT, { minutes: 60, tokens: 48_000, missedTokens: 48_000 }, { cost: 10, saved: 30 }],
    ["no compaction comes while renewals last", BOTH, { minutes: 30 }, { cost: 60, saved: 115 }],
    ["a compaction follows the last renewal", BOTH, { minutes: 60 }, { cost: 75, saved: 95 }],
    ["a session's end only costs", BOTH, { minutes: Infinity, missedTokens: undefined }, { cost: 75, saved: 0 }],
  ]
) {
  Deno.test(`pauses: ${name}`, () => assert.deepEqual(priceInCents(switches, pause), [expected]));
}

Deno.test("pauses: what one compaction has removed is not saved a second time", () => {
  const [, second, afterRecorded] = priceInCents(COMPACT, { minutes: 60 }, { minutes: 60 }, {
    minutes: 60,
    compactions: 1,
  });
  assert.deepEqual(second, NOTHING);
  assert.deepEqual(afterRecorded, { cost: 15, saved: 95 });
});

Deno.test("pauses: the command prices a session that pi saved, and takes a slow tool for no pause", async () => {
  await using pi = await start({ parts: false, model: { cost: HOSTED.cost, promptCache: HOSTED.promptCache } });
  await pi.prompt("One.", call("work"));
  await pi.prompt("Two.");
  const usage = { input: 100_000, output: 0, cacheRead: 0, cacheWrite: 0, cost: { total: 1 } };
  pi.rewrite((entries) => {
    const replies = entries.filter(({ message }) => message?.role === "assistant");
    replies.forEach(({ message }, index) => Object.assign(message, { usage, timestamp: index * 600_000 }));
  });
  const known = await benchAs(pi, "pauses", pi.sessionFile);
  assert.match(known.printed, /\| 1 +\| 1 +\| \$3.00 +\| \$1.15 /);
  assert.match(known.printed, /keepalive +\| 8 +\| 0 +\| \$0.80 +\| \$0.60 +\| \$1.15 +\| \$0.35 saved/);

  pi.box.configure(pi.server);
  assert.match((await benchAs(pi, "pauses", pi.sessionFile)).printed, /Neither setting acts in 2 of 2/);
  const standIn = await benchAs(pi, "pauses", pi.sessionFile, "--model", "anthropic/claude-sonnet-4-6");
  assert.match(standIn.printed, /keepalive +\| 8 +\| 0 +\| \$0.24 /);
  assert.match((await benchAs(pi, "pauses", pi.sessionFile, "--model", "none")).errors, /Cannot price the pauses/);
});

async function benchModel(user, ...args) {
  const { printed } = await benchAs(user, "model", "local/one", ...args);
  return printed;
}

Deno.test("the model benchmark says its size first, and shows a model of the user's that ignores notes", async () => {
  const intercept = ({ body }) => {
    const hasRule = body.messages[0].content.includes("KRL");
    return { text: hasRule ? "KRL: fix a typo" : "Fix a typo" };
  };
  await using user = new Pi({ server: { intercept } });
  assert.match(await benchModel(user, "--only", "notes", "--half", "tuning"), /up to \d+ requests/);
  assert.equal(user.requests.length, 0);
  const printed = await benchModel(user, "--only", "notes", "--half", "tuning", "--yes");

  assert.match(printed, /A rule is added +\| 0\/3 +\| 1\/3 +\| 0\/3 +\| 0\/3 +\| behind/);
  assert.match(printed, /A mode ends .*shows nothing/);
  assert(!user.requests.some(({ tools }) => tools.includes("bash")));
  assert.deepEqual(user.requests.at(-1).roles, ["user", "assistant", "tool", "assistant", "user"]);
  assert(!user.requests.some(({ bytes }) => bytes.includes("pin-")), "A scratch folder's name is in a request.");
});

Deno.test("no case passes on silence, or on a reply that goes by the old prompt", () => {
  for (const { setups, task, passes } of NOTE_CASES) {
    assert(!passes({ text: "", calls: [] }), task);
    assert(!passes({ text: `${task} ${JSON.stringify(setups.at(-2))}`, calls: [] }), task);
  }
});

Deno.test("a verdict claims no more than the cases show", () => {
  const rows = [
    // Each word is a case, and holds a, o and u if it passed with pi alone, with ours, and untold.
    ["a a a a a - - - - - - -", "worse"],
    ["a a a a ao ao", "behind, perhaps by chance"],
    ["a a a a a a o", "behind, perhaps by chance"],
    ["a a a a a a a o", "worse"],
    ["ao ao a o", "no loss seen"],
    ["aou aou -", "shows nothing"],
    ["- - -", "shows nothing"],
  ];
  for (const [cases, verdict] of rows) {
    const outcomes = cases.split(" ").map((word) => ({
      alone: word.includes("a"),
      ours: word.includes("o"),
      untold: word.includes("u"),
    }));
    assert.equal(compare(outcomes), verdict, cases);
  }
});

Deno.test("a benchmark that cannot run fails the command", async () => {
  await using pi = new Pi();
  const { code, errors } = await benchAs(pi, "replay", "no-such-session.jsonl");
  assert.match(errors, /Cannot replay "no-such-session.jsonl"/);
  assert.equal(code, 1);
});
