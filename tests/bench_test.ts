// The benchmarks' own logic, against scripted models.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { NOTE_CASES } from "../scripts/bench/model/note_cases.ts";
import { compare } from "../scripts/bench/model/score.ts";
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

Deno.test("a replay runs no tool, and counts a summary as waited for unless a pause was long enough", async () => {
  await using pi = await start({ parts: false });
  const { turns, results } = await recordSession(pi);
  const play = (pauseMs, checkout) => {
    const setup = { window: 40_000, keepRecentTokens: 8_000, speeds: { read: 500, write: 30 }, checkout };
    return replay({ results, turns: turns.map((turn) => ({ ...turn, pauseMs })) }, setup);
  };
  const tallies = await Promise.all([play(60_000), play(40_000, ROOT), play(60_000, ROOT)]);
  const [alone, short, long] = tallies;

  assert(!existsSync(pi.box.path("ran")));
  assert.deepEqual(tallies.map(({ compactions, ahead }) => [compactions, ahead]), [[1, 0], [1, 0], [1, 1]]);
  assert(alone.summaries > 5 * short.summaries && Math.abs(alone.fresh / short.fresh - 1) < 0.02);
  // 1,500 tokens take 50 seconds to write.
  assert.deepEqual([short, long].map(({ summariesMs }) => Math.round(summariesMs / 10_000)), [5, 0]);
  assert(long.afterCompactions > 5_000);
  assert.equal(Math.round(long.afterCompactionsMs), 2 * long.afterCompactions);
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
  const args = ["run", "-A", "scripts/bench/main.ts", "replay", "no-such-session.jsonl"];
  const { code, stderr } = await new Deno.Command(Deno.execPath(), { args, cwd: ROOT }).output();
  assert.match(new TextDecoder().decode(stderr), /Cannot replay "no-such-session.jsonl"/);
  assert.equal(code, 1);
});
