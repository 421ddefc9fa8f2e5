// The command, on session files. tests/install runs it from the tarball.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { toStored } from "../lib/session/entries.ts";
import { assistant, branchOf, custom, patch, tool, unpriced, user } from "./support/entries.ts";
import { ROOT, Sandbox } from "./support/sandbox.ts";
import { runCommand } from "./support/shell.ts";

const run = (box, ...args) => runCommand(box, args);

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

Deno.test("by default it reads all of pi's sessions, and leads with what the user can do", async () => {
  using box = new Sandbox();
  box.write("agent/sessions/a/one.jsonl", SESSION);
  box.write("agent/sessions/b/old.jsonl", readFileSync(join(ROOT, "tests/fixtures/pi_0.73.jsonl"), "utf8"));
  const { code, out, err } = await run(box);
  assert.deepEqual([code, err], [0, ""]);
  assert.match(out, /^system-pin is worth having: it would have saved between ~13k[^]*\n\n2 sessions, /);
  assert.match(out, /prompt changed +1× +9k tokens[^]*tool added +1× +8k[^]*summary +1× +5k[^]*kept messages +1× +4k/);
  assert.match(
    out,
    /What you can do[^]*~9k.*\n.*\n +Install system-pin[^]*~8k[^]*early in a session[^]*Install[^]*keepRecentTokens[^]*Re-billed/,
  );
  assert.match(out, /Costliest sessions\n +26k tokens.*main cause: prompt changed\n.*one\.jsonl/);
  assert(out.includes("late\\u0007"));
  assert.doesNotMatch(out, /[^\P{Cc}\n]/u);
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
  const { sessions } = JSON.parse((await run(box, "--json", ".")).out);
  assert.deepEqual(
    sessions.map(({ account, damagedEntries }) => [account, damagedEntries]),
    Array(5).fill([sessions[0].account, 0]),
  );
  assert.deepEqual(files.map((_, index) => box.read(`project/${index}.jsonl`)), files);
});

Deno.test("a fork does not count its parent's re-reads again, also in a folder that has moved", async () => {
  using box = new Sandbox();
  box.write("project/parent.jsonl", SESSION);
  const parentSession = "/elsewhere/parent.jsonl";
  box.write("project/fork.jsonl", toFile({ parentSession, timestamp: new Date(100).toISOString() }, ENTRIES));
  const count = async (path) => JSON.parse((await run(box, "--json", path)).out).account.map(({ count }) => count);
  assert.deepEqual(await Promise.all([count("."), count("fork.jsonl")]), [[1, 1, 1, 1], [1, 1, 1, 1]]);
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
  assert(wrong.code === 2 && wrong.err.includes("--jsno"));
  assert(help.code === 0 && help.out.startsWith("Usage: system-pin [--json]"));
});

const proseOf = async (box, ...args) => (await run(box, ...args)).out.replace(/\s+/g, " ");

Deno.test("without sessions it says so, and it finds them where pi's settings put them", async () => {
  using box = new Sandbox();
  const [text, json] = await Promise.all([run(box), run(box, "--json")]);
  assert.deepEqual(text, { code: 0, out: `There are no sessions yet in ${box.path("agent/sessions")}.\n`, err: "" });
  assert.deepEqual([json.code, JSON.parse(json.out).sessions], [0, []]);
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
  assert.deepEqual([code, /cause not recorded/.test(out), /^system-pin: .*models\.json/.test(err)], [0, true, true]);
});

Deno.test("it says when there is little to gain, when the files cannot tell, and what was saved", async () => {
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
  assert.match(little, /^system-pin has little to offer: .* at most 1% of what the prompts cost\./);
  assert.match(silent, /0% cached; pi counts 0 misses .*~2\.7M tokens went again to models that never reported/);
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
