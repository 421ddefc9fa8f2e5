// The benchmarks' own logic, against scripted models.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { NOTE_CASES } from "../scripts/bench/model/note_cases.ts";
import { findInterval, judgeScores } from "../scripts/bench/model/score.ts";
import { TOOL_CASES } from "../scripts/bench/model/tool_cases.ts";
import { readRecording } from "../scripts/bench/recording.ts";
import { replayOnce } from "../scripts/bench/replay.ts";
import { call, Pi, start, use } from "./support/pi.ts";
import { lines } from "./support/samples.ts";
import { ROOT } from "./support/sandbox.ts";

Deno.test("a replay has every prompt, reply and result, runs no tool, and splits what was read", async () => {
  await using pi = await start({ parts: false });
  const touch = call("bash", { command: `touch ${pi.box.path("ran")}; echo RESULT` });
  await pi.prompt("/not-a-command", () => pi.rpc.send("steer", { message: "This way." }).then(() => touch));
  for (let task = 0; task < 4; task++) {
    await pi.prompt(lines(200, `Task ${task}`), call("bash", { command: "seq 100000 101400" }));
  }
  Deno.removeSync(pi.box.path("ran"));

  const tallies = [];
  for (const withPackage of [false, true]) {
    const seen = [];
    const measure = (request) => {
      const cached = seen.length > 0 ? request.shared(seen.at(-1)) >> 2 : 0;
      seen.push(request);
      return { read: (request.bytes.length >> 2) - cached, cached };
    };
    const setup = { window: 32_000, keepRecentTokens: 3000, withPackage };
    tallies.push(
      await replayOnce(readRecording(pi.sessionFile), setup, { measure, countTokens: (text) => text.length >> 2 }),
    );
    assert.match(seen[1].text, /not-a-command[^]*RESULT\n+This way\./);
  }
  const [alone, ours] = tallies;
  assert(!existsSync(pi.box.path("ran")));
  assert(
    ours.compactions > 0 && ours.afterCompactions > 0 && alone.summaries > 5 * ours.summaries,
    JSON.stringify(tallies),
  );
  assert(Math.abs(alone.fresh / ours.fresh - 1) < 0.02);
});

Deno.test("the model benchmark runs on a provider of the user's, says its size first, and scores the real call", async () => {
  const intercept = (request) => {
    const asked = TOOL_CASES.find(({ prompt }) => request.newest.startsWith(prompt));
    const args = asked === TOOL_CASES[0] && request.tools.includes("call_tool") ? { number: 1 } : asked?.expected;
    return asked && use(asked.name, args)(request);
  };
  await using user = new Pi({ server: { intercept } });
  const args = ["run", "-A", "scripts/bench/main.ts", "model", "local/one", "--only", "tools"];
  const options = { cwd: ROOT, env: { PI_CODING_AGENT_DIR: user.box.path("agent") } };
  const run = async (...more) =>
    new TextDecoder().decode(
      (await new Deno.Command(Deno.execPath(), { ...options, args: [...args, ...more] }).output()).stdout,
    );

  assert.match(await run(), /up to 48 requests/);
  assert.equal(user.requests.length, 0);
  assert.match(await run("--yes"), /The right call +\| 12\/12 \(76-100%\) \| 11\/12 \(65-99%\) \| met/);
  assert.equal(user.requests.length, 48);
});

Deno.test("no case of a note passes on an answer from the old prompt", () => {
  assert(NOTE_CASES.length >= 60);
  const passesOn = (pick) =>
    NOTE_CASES.filter(({ setups, passes }) =>
      passes({ text: JSON.stringify(pick(setups)).replaceAll("\\n", " "), calls: [] })
    );
  assert.deepEqual(passesOn((setups) => setups[0]), []);
  assert.equal(passesOn((setups) => setups.at(-1)).length, 45);
});

Deno.test("a verdict needs a model that does better when it is told", () => {
  const of60 = (passed) => ({ passed, total: 60 });
  assert.deepEqual(findInterval({ passed: 81, total: 263 }).map((share) => share.toFixed(4)), ["0.2553", "0.3662"]);
  assert.deepEqual([[50, 44, 5], [50, 43, 5], [12, 12, 5]].map((counts) => judgeScores(...counts.map(of60))), [
    "met",
    "missed",
    "shows nothing",
  ]);
});
