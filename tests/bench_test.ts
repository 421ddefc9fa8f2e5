// The benchmarks' own logic, against scripted models.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { NOTE_CASES } from "../scripts/bench/model/note_cases.ts";
import { compare } from "../scripts/bench/model/score.ts";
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

async function benchModel(user, ...args) {
  const { stdout } = await new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", "scripts/bench/main.ts", "model", "local/one", ...args],
    cwd: ROOT,
    env: { PI_CODING_AGENT_DIR: user.box.path("agent") },
  }).output();
  return new TextDecoder().decode(stdout);
}

Deno.test("the model benchmark runs on a provider of the user's, says its size first, and scores the real call", async () => {
  const intercept = (request) => {
    const asked = TOOL_CASES.find(({ prompt }) => request.newest.startsWith(prompt));
    const args = asked === TOOL_CASES[0] && request.tools.includes("call_tool") ? { number: 1 } : asked?.expected;
    return asked && use(asked.name, args)(request);
  };
  await using user = new Pi({ server: { intercept } });

  assert.match(await benchModel(user, "--only", "tools"), /up to 48 requests/);
  assert.equal(user.requests.length, 0);
  assert.match(await benchModel(user, "--only", "tools", "--yes"), /The right call +\| 12\/12 +\| 11\/12 +\| no loss/);
  assert.equal(user.requests.length, 48);
  assert(!user.requests.some(({ tools }) => tools.includes("bash")));
});

Deno.test("the model benchmark shows a model that follows its head and ignores notes", async () => {
  const intercept = ({ body }) => {
    const hasRule = body.messages[0].content.includes("KRL");
    return { text: hasRule ? "KRL: fix a typo" : "Fix a typo" };
  };
  await using user = new Pi({ server: { intercept } });
  const printed = await benchModel(user, "--only", "notes", "--half", "tuning", "--yes");

  assert.match(printed, /A rule is added +\| 0\/3 +\| 1\/3 +\| 0\/3 +\| 0\/3 +\| behind/);
  assert.match(printed, /A section goes .*shows nothing/);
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
