// The command, on session files. tests/install runs it from the tarball.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { assistant, branchOf, patch, tool, user } from "./support/entries.ts";
import { ROOT, Sandbox } from "./support/sandbox.ts";

async function run(box, ...args) {
  const env = { PI_CODING_AGENT_DIR: box.path("agent") };
  const command = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", join(ROOT, "cli.ts"), ...args],
    cwd: box.cwd,
    env,
  });
  const { code, stdout, stderr } = await command.output();
  return { code, out: new TextDecoder().decode(stdout), err: new TextDecoder().decode(stderr) };
}

const toFile = (header, entries) =>
  [{ type: "session", version: 3, id: "s", ...header }, ...entries].map((line) => JSON.stringify(line) + "\n").join("");

/** An edit and a late tool cost 9,000 and 8,000 tokens, a summary 5,000, and the kept messages about 4,000. */
const ENTRIES = branchOf(
  patch(1, { rules: "<rules>\nOld\n</rules>" }),
  user(1, "Café\x1b[2J\u202e\nnext"),
  assistant(1, { cacheWrite: 10_000 }),
  patch(2, { rules: "<rules>\nNew\n</rules>" }),
  assistant(2, { cacheRead: 1000, cacheWrite: 9000 }),
  patch(3, {}, { toolsAdded: [tool("late\x07")] }),
  assistant(3, { cacheRead: 2000, cacheWrite: 8000 }),
  { type: "compaction", summary: "", firstKeptEntryId: "e1", usage: assistant(4, { input: 5000 }).usage },
  assistant(5, { cacheRead: 1000, cacheWrite: 4000 }),
);
const SESSION = toFile({}, ENTRIES);

Deno.test("by default it reads all of pi's sessions, and says what the package would have prevented", async () => {
  using box = new Sandbox();
  box.write("agent/sessions/a/one.jsonl", SESSION);
  box.write("agent/sessions/b/old.jsonl", readFileSync(join(ROOT, "tests/fixtures/pi_0.73.jsonl"), "utf8"));
  const { code, out, err } = await run(box);
  assert.deepEqual([code, err], [0, ""]);
  assert.match(out, /^2 sessions, /);
  assert.match(out, /prompt changed +1× +9k tokens[^]*tool added +1× +8k[^]*summary +1× +5k[^]*kept messages +1× +4k/);
  assert.match(out, /would have prevented ~22k tokens.*\n +keep +~17k.*\n +summary +~5k/);
  assert.match(out, /Costliest sessions\n +26k tokens.*mostly prompt changed: section rules\n.*one\.jsonl/);
  assert(out.includes('"Café\\u001b[2J\\u202e next"') && out.includes("late\\u0007"));
  assert.doesNotMatch(out, /[^\P{Cc}\n]/u);
});

Deno.test("a BOM, CRLF, blank lines and the oldest format change nothing, and no file is rewritten", async () => {
  using box = new Sandbox();
  const oldest = ENTRIES.map(({ id: _id, parentId: _parent, firstKeptEntryId, ...entry }) => ({
    ...entry,
    ...firstKeptEntryId && { firstKeptEntryIndex: 2 },
  }));
  const files = [SESSION, `\ufeff${SESSION.replaceAll("\n", "\r\n\r\n")}`, toFile({ version: undefined }, oldest)];
  files.forEach((text, index) => box.write(`project/${index}.jsonl`, text));
  const { sessions } = JSON.parse((await run(box, "--json", ".")).out);
  assert.deepEqual(
    sessions.map(({ account, damagedEntries }) => [account, damagedEntries]),
    Array(3).fill([sessions[0].account, 0]),
  );
  assert.deepEqual(files.map((_, index) => box.read(`project/${index}.jsonl`)), files);
});

Deno.test("a fork does not count its parent's re-reads again", async () => {
  using box = new Sandbox();
  const parentSession = box.write("project/parent.jsonl", SESSION);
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
  const { code, out } = await run(box, ".");
  assert.equal(code, 0);
  assert.match(out, /prompt changed[^]*Skipped: 3 files and 3 damaged entries/);
  assert.match(
    out,
    /empty.jsonl: it is empty\n.*huge.jsonl: it is larger than 256 MB\n.*other\\u000a.jsonl: it does not start with/,
  );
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
