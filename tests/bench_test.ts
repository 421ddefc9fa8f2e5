// The benchmarks' own logic, against scripted models.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { NOTE_CASES } from "../scripts/bench/model/note_cases.ts";
import { compare } from "../scripts/bench/model/score.ts";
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

async function bench(...args) {
  const command = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", "scripts/bench/main.ts", ...args],
    cwd: ROOT,
  });
  const { code, stdout, stderr } = await command.output();
  return { code, printed: new TextDecoder().decode(stdout), errors: new TextDecoder().decode(stderr) };
}

Deno.test("saved arms are compared only if their setups are the same, and a missed target fails", async () => {
  await using pi = await start({ parts: false });
  await pi.prompt();
  const path = pi.box.path("played.json");
  await bench("replay", pi.sessionFile, "--server", "simulated", "--only", "alone", "--save", path);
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
  const missed = await bench("combine", alone, save("slow.json", "package", 30_000));
  assert.match(missed.printed, /system-pin .* 30 s +\| 30.0% MISSED/);
  assert.equal(missed.code, 1);
  const apart = await bench("combine", alone, save("other.json", "package", 30_000, { window: 1 }));
  assert.doesNotMatch(apart.printed, /%/);
  assert.equal(apart.code, 0);
  assert.match((await bench("combine", pi.sessionFile)).errors, /Cannot combine/);
});

async function benchModel(user, ...args) {
  const { stdout } = await new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", "scripts/bench/main.ts", "model", "local/one", ...args],
    cwd: ROOT,
    env: { PI_CODING_AGENT_DIR: user.box.path("agent") },
  }).output();
  return new TextDecoder().decode(stdout);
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
  const { code, errors } = await bench("replay", "no-such-session.jsonl");
  assert.match(errors, /Cannot replay "no-such-session.jsonl"/);
  assert.equal(code, 1);
});
