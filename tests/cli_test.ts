// These tests run the command on session files. tests/install runs it from the tarball.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { toStored } from "../lib/session/entries.ts";
import { assistant as withoutTotal, branchOf, custom, patch, tool, unpriced, user } from "./support/entries.ts";
import { ROOT, Sandbox } from "./support/sandbox.ts";
import { runCommand } from "./support/shell.ts";

const run = (box, ...args) => runCommand(box, args, { TZ: "UTC" });
const runAsJson = async (box, ...args) => JSON.parse((await run(box, "--json", ...args)).out);
const proseOf = async (box, ...args) => (await run(box, ...args)).out.replace(/\s+/g, " ");

/** This reply's cost has the total that pi would have saved. */
function assistant(timestamp, tokens) {
  const reply = withoutTotal(timestamp, tokens);
  const { cost } = reply.usage;
  cost.total = cost.input + cost.cacheRead + cost.cacheWrite;
  return reply;
}

const toFile = (header, entries) =>
  [{ type: "session", version: 3, id: "s", ...header }, ...entries].map((line) => JSON.stringify(line) + "\n").join("");

/** An edit and a late tool cost 9,000 and 8,000 tokens, a summary 5,000, and the kept messages about 4,000. */
const ENTRIES = branchOf(
  patch(1, { rules: "<rules>\nOld\n</rules>" }),
  user(1, "Café\x1b[2J\u202e\nnext"),
  assistant(1, { cacheWrite: 10_000 }),
  patch(2, { rules: "<rules>\nOld\nNew\n</rules>" }),
  user(2),
  assistant(2, { cacheRead: 1000, cacheWrite: 9000 }),
  patch(3, {}, { toolsAdded: [tool("late\x07")] }),
  assistant(3, { cacheRead: 2000, cacheWrite: 8000 }),
  { type: "compaction", summary: "", firstKeptEntryId: "e1", usage: assistant(4, { input: 5000 }).usage },
  assistant(5, { cacheRead: 1000, cacheWrite: 4000 }),
);
const SESSION = toFile({}, ENTRIES);

const DAY_MS = 86_400_000;

/** This session's second request, at `time`, has missed the cache for 10,000 tokens. */
function missAt(time, edit = (reply) => reply) {
  const replies = [time - 1000, time].map((at) => edit(assistant(at, { cacheWrite: 10_000 })));
  return toFile({}, branchOf(user(time - 1000), replies[0], user(time), replies[1]));
}

const onModel = (model) => (reply) => ({ ...reply, model });

Deno.test("the first five lines say what the sessions cost, and what the package would surely have saved", async () => {
  using box = new Sandbox();
  box.write("agent/sessions/a/one.jsonl", SESSION);
  box.write(
    "agent/sessions/b/local.jsonl",
    missAt(Date.UTC(2026, 0, 31), (reply) => unpriced(onModel("local")(reply))),
  );
  const { code, out, err } = await run(box);
  assert.equal(code, 0);
  assert.equal(err, "");
  assert.deepEqual(out.split("\n").slice(0, 6), [
    "From 1970-01-01 to 2026-01-31: 2 sessions, 6 requests.",
    "You spent $0.14, at list prices.",
    "$0.09 of that (66%) went on reading 26k tokens again.",
    "1 model without prices read 10k tokens again.",
    "system-pin would surely have saved ~13k tokens (~$0.05).",
    "",
  ]);
});

Deno.test("the causes follow, the costliest first and each with what to do, and then a table by model", async () => {
  using box = new Sandbox();
  box.write("project/one.jsonl", SESSION);
  box.write("project/other.jsonl", missAt(DAY_MS, onModel("other")));
  box.write("project/old.jsonl", readFileSync(join(ROOT, "tests/fixtures/pi_0.73.jsonl"), "utf8"));
  const { out } = await run(box, ".");
  const [_opening, causes, table, costliest] = out.split("\n\n");
  assert.match(causes, /9k tokens.* in 1 request: system prompt changed\n.*\n +Install system-pin[^]*8k.*: tool added/);
  assert.match(causes.replace(/\s+/g, " "), /8k.*: tool added .*early in a session.*5k.*summary.*4k.*keepRecentTokens/);
  assert.match(
    table,
    /Requests +Cached +Spent +Re-reads +Savable +Model\n +4 +11% +\$0\.14 +\$0\.09 +~\$0\.05 +p\/m\n/,
  );
  assert.match(table, /\n +2 +0% +\$0\.08 +\$0\.04 +- +p\/other/);
  assert.match(costliest, /\n +26k tokens.*mostly: system prompt changed\n.*one\.jsonl/);
  assert(out.includes("late\\u0007"));
  assert.doesNotMatch(out, /[^\P{Cc}\n]/u);
});

Deno.test("what was spent is what pi's /session adds up: output, summaries, side requests and tools too", async () => {
  using box = new Sandbox();
  const costing = (total) => {
    const { usage } = assistant(0, { input: 100 });
    return { ...usage, cost: { ...usage.cost, total } };
  };
  const entries = branchOf(
    { ...assistant(1, {}), usage: costing(1) },
    { role: "toolResult", toolName: "subagent", toolCallId: "c", content: [], timestamp: 2, usage: costing(20) },
    { type: "compaction", summary: "", firstKeptEntryId: "e0", usage: costing(300) },
    { type: "usage", kind: "other", provider: "p", model: "side", usage: costing(4000) },
  );
  const { spent, models } = await runAsJson(box, box.write("one.jsonl", toFile({}, entries)));
  assert.equal(spent, 4321);
  assert.deepEqual(Object.fromEntries(models.map(({ model, spent }) => [model, spent])), {
    "p/m": 321,
    "p/side": 4000,
  });
});

Deno.test("an aborted prompt is among the causes, but is no part of what was spent", async () => {
  using box = new Sandbox();
  const aborted = assistant(2, { stopReason: "aborted" });
  const entries = branchOf(user(1), assistant(1, { cacheWrite: 2000 }), user(2, "word ".repeat(40_000)), aborted);
  const prose = await proseOf(box, box.write("one.jsonl", toFile({}, entries)));
  assert.match(prose, /\(~\$0\.\d\d\) in 1 request: aborted prompt/);
  assert.doesNotMatch(prose, /of that/);
});

Deno.test("the JSON's verdict has no upper bound", async () => {
  using box = new Sandbox();
  const { verdict } = await runAsJson(box, box.write("one.jsonl", SESSION));
  assert.deepEqual(Object.keys(verdict), ["atLeast"]);
});

Deno.test("a break is shown with the extension behind it, and two extensions are two causes", async () => {
  using box = new Sandbox();
  const breakBy = (name) => {
    const cause = { kind: "message-rewritten", role: "tool", position: 3, extensions: [name] };
    return custom("break", toStored({ cause, tokens: 9000, inferred: false }));
  };
  const miss = (at) => assistant(at, { cacheWrite: 10_000 });
  const entries = branchOf(miss(1), breakBy("npm:pruner"), miss(2), breakBy("npm:pruner"), miss(3));
  box.write("project/a.jsonl", toFile({}, entries));
  box.write("project/b.jsonl", toFile({}, branchOf(miss(1), breakBy("/mine/odd\x1b.ts"), miss(2))));
  const prose = await proseOf(box, ".");
  assert.match(prose, /20k tokens \S+ in 2 requests: [^:]*, by npm:pruner .*`pi remove npm:pruner`/);
  assert.match(prose, /10k tokens \S+ in 1 request: [^:]*, by \/mine\/odd\\u001b\.ts /);
});

Deno.test("--since takes a date, which begins at midnight where the user is", async () => {
  using box = new Sandbox();
  box.write("project/evening.jsonl", missAt(Date.UTC(2026, 0, 30, 20)));
  box.write("project/later.jsonl", missAt(Date.UTC(2026, 1, 2)));
  const args = ["--since", "2026-01-31", "."];
  assert.match((await run(box, ...args)).out, /^From 2026-02-01 to 2026-02-02: 1 session, 2 requests/);
  const inTokyo = await runCommand(box, args, { TZ: "Asia/Tokyo" });
  assert.match(inTokyo.out, /^From 2026-01-31 to 2026-02-02: 2 sessions, 4 requests/);
});

Deno.test("--since takes a span, and counts only that part of a longer session", async () => {
  using box = new Sandbox();
  const replies = [20, 10, 3].map((daysAgo) => assistant(Date.now() - daysAgo * DAY_MS, { cacheWrite: 10_000 }));
  box.write("project/long.jsonl", toFile({}, branchOf(...replies)));
  for (const [span, requests] of Object.entries({ "7d": 1, "96h": 1, "2w": 2 })) {
    const { sessions: [session], spent } = await runAsJson(box, "--since", span, ".");
    assert.equal(session.requests, requests, span);
    assert.equal(session.misses.count, requests, span);
    assert.equal(spent, requests * replies[0].usage.cost.total, span);
  }
  const none = await run(box, "--since", "1d", ".");
  assert.deepEqual(none, { code: 0, out: "No session has a request within --since 1d.\n", err: "" });
});

Deno.test("--since with anything else gets a message that shows both forms", async () => {
  using box = new Sandbox();
  for (const value of [["yesterday"], ["7"], ["2026-02-30"], ["1/2/2026"], [""], ["-7d"], []]) {
    const { code, err } = await run(box, "--since", ...value);
    assert.match(err, /^system-pin: --since takes a date such as 2026-01-31, or a span such as 12h, 7d or 4w/);
    assert.equal(code, 2);
  }
});

Deno.test("a BOM, CRLF, blank lines, a title and the oldest format change nothing, and no file is rewritten", async () => {
  using box = new Sandbox();
  const oldest = ENTRIES.map(({ id: _id, parentId: _parent, firstKeptEntryId, ...entry }) => ({
    ...entry,
    ...firstKeptEntryId && { firstKeptEntryIndex: 2 },
  }));
  const files = [SESSION, `\ufeff${SESSION.replaceAll("\n", "\r\n\r\n")}`, toFile({ version: undefined }, oldest)];
  files.push(...[files[0], files[2]].map((text) => `{"type":"title","title":"Café"}\n${text}`));
  files.forEach((text, index) => box.write(`project/${index}.jsonl`, text));
  const { sessions } = await runAsJson(box, ".");
  assert.equal(sessions.length, files.length);
  for (const { account, damagedEntries } of sessions) {
    assert.deepEqual(account, sessions[0].account);
    assert.equal(damagedEntries, 0);
  }
  assert.deepEqual(files.map((_, index) => box.read(`project/${index}.jsonl`)), files);
});

Deno.test("a fork does not count its parent's re-reads again, also in a folder that has moved", async () => {
  using box = new Sandbox();
  box.write("project/parent.jsonl", SESSION);
  const parentSession = "/elsewhere/parent.jsonl";
  box.write("project/fork.jsonl", toFile({ parentSession, timestamp: new Date(100).toISOString() }, ENTRIES));
  const parent = await runAsJson(box, "parent.jsonl");
  const both = await runAsJson(box, ".");
  const forkAlone = await runAsJson(box, "fork.jsonl");
  assert(parent.account.length > 0 && parent.spent > 0);
  assert.deepEqual(both.account, parent.account);
  assert.equal(both.spent, parent.spent);
  assert.deepEqual(forkAlone.account, parent.account);
});

Deno.test("damaged files and entries are named and counted", async () => {
  using box = new Sandbox();
  box.write("project/torn.jsonl", `${SESSION}null\n{"type":"message","message":{"role":"assistant"}}\n{"type":"mess`);
  box.write("project/empty.jsonl", "");
  box.write("project/other\n.jsonl", '{"level":"info"}\n');
  Deno.truncateSync(box.write("project/huge.jsonl", ""), 300 * 1024 * 1024);
  execFileSync("mkfifo", [box.path("project/pipe.jsonl")]);
  const { code, out } = await run(box, ".");
  assert.equal(code, 0);
  assert.match(out, /prompt changed[^]*Skipped: 4 files and 3 damaged entries/);
  assert.match(
    out,
    /empty.jsonl: it is empty\n.*huge.jsonl: it is larger than 256 MB\n.*other\\u000a.jsonl: it does not start with/,
  );
  assert.match(out, /pipe.jsonl: it is not a regular file/);
  assert.match(out, /torn.jsonl: 3 entries/);
  assert.equal((await run(box, "empty.jsonl")).code, 1);
});

Deno.test("a missing path or an unknown option is an error, and there is help", async () => {
  using box = new Sandbox();
  const [missing, wrong, help] = await Promise.all([run(box, "nowhere"), run(box, "--jsno"), run(box, "--help")]);
  assert.deepEqual(missing, {
    code: 2,
    out: "",
    err: 'system-pin: Cannot read "nowhere": there is no such file or folder.\n',
  });
  assert.equal(wrong.code, 2);
  assert.match(wrong.err, /--jsno/);
  assert.equal(help.code, 0);
  assert.match(help.out, /^Usage: system-pin \[--json\]/);
});

Deno.test("without sessions it says so, and it finds them where pi's settings put them", async () => {
  using box = new Sandbox();
  const [text, json] = await Promise.all([run(box), run(box, "--json")]);
  assert.deepEqual(text, { code: 0, out: `There are no sessions yet in ${box.path("agent/sessions")}.\n`, err: "" });
  assert.equal(json.code, 0);
  assert.deepEqual(JSON.parse(json.out).sessions, []);
  box.write("agent/settings.json", { sessionDir: box.path("elsewhere") });
  box.write("elsewhere/one.jsonl", SESSION);
  assert.match(await proseOf(box), / 1 session, /);
});

Deno.test("it goes by the user's models.json, says when that is broken, and writes nothing beside it", async () => {
  using box = new Sandbox();
  box.write(
    "project/a.jsonl",
    toFile({}, branchOf(assistant(0, { cacheWrite: 9000 }), assistant(420_000, { cacheWrite: 9000 }))),
  );
  const models = [{ id: "m", promptCache: { short: 300 } }];
  const providers = { p: { api: "openai-completions", baseUrl: "http://127.0.0.1:9/v1", apiKey: "none", models } };
  box.write("agent/models.json", `\ufeff// Mine\r\n${JSON.stringify({ providers })}`);
  const before = readdirSync(box.path("agent"));
  assert.match(await proseOf(box, "."), /idle for 7 min; the cache expired/);
  assert.deepEqual(readdirSync(box.path("agent")), before);

  box.write("agent/models.json", "{");
  const { code, out, err } = await run(box, ".");
  assert.equal(code, 0);
  assert.match(out, /idle for 7 min; the cache probably expired/);
  assert.match(err, /^system-pin: .*models\.json/);
});

Deno.test("it says when nothing is sure to be gained, when the files cannot tell, and what was saved", async () => {
  using box = new Sandbox();
  const steady = Array.from({ length: 50 }, (_, at) => assistant(at, { input: 100, cacheRead: 200_000 }));
  const note = custom("note", toStored({}));
  const sessions = {
    little: [
      ...steady,
      user(59),
      assistant(60, { input: 9000, cacheRead: 191_100 }),
    ],
    silent: [1, 2, 3, 4].map((at) => unpriced(assistant(at, { input: 900_000 + at * 100 }))),
    saved: [steady[0], note, steady[1]],
  };
  const [little, silent, saved] = await Promise.all(
    Object.entries(sessions).map(([name, items]) =>
      proseOf(box, box.write(`${name}.jsonl`, toFile({}, branchOf(...items))))
    ),
  );
  assert.match(little, /of that \(1%\) went on .* The files show no re-read that system-pin would surely have saved\./);
  assert.match(silent, /No spending is recorded.*~2\.7M tokens went again to models that never reported/);
  assert.match(
    saved,
    /Saved already \(estimates\) ~200k tokens \(~\$0\.54\) by avoiding 1 miss/,
  );
});

Deno.test("a tilde in the variable for the sessions' folder is expanded, as pi does", async () => {
  using box = new Sandbox();
  box.write("home/kept/one.jsonl", SESSION);
  const info = JSON.parse(execFileSync(Deno.execPath(), ["info", "--json"], { encoding: "utf8" }));
  const env = { HOME: box.path("home"), DENO_DIR: info.denoDir, PI_CODING_AGENT_SESSION_DIR: "~/kept" };
  assert.match((await runCommand(box, [], env)).out, /1 session, /);
});
