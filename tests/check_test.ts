// `system-pin check`, with real pi on PATH. tests/install runs it from the tarball, on Node.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync } from "node:fs";
import { launcher } from "./support/launch.ts";
import { ROOT, Sandbox } from "./support/sandbox.ts";
import { runCommand } from "./support/shell.ts";
import { CURRENT } from "./support/versions.ts";

function check(box, ...args) {
  const script = `#!/bin/sh\nexec ${launcher(CURRENT).map((word) => `'${word}'`).join(" ")} "$@"\n`;
  chmodSync(box.write("bin/pi", script), 0o755);
  mkdirSync(box.path("tmp"));
  const env = { PATH: `${box.path("bin")}:${box.env.PATH}`, TMPDIR: box.path("tmp"), OPENAI_API_KEY: "sk-123" };
  return runCommand(box, ["check", ...args], env);
}

const save = (box, extensions, folder = "project") =>
  Object.entries(extensions).map(([name, code]) => box.write(`${folder}/${name}.js`, `export default ${code}`));

const counter = (pi, count = 0) =>
  pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\n\nPrompt ${++count}.` }));

/** It also asks the user, and throws if it is given a key. */
const constant = (pi) =>
  pi.on("before_agent_start", async ({ systemPrompt }, ctx) => {
    if (globalThis.process.env.OPENAI_API_KEY) throw new Error("A key.");
    await ctx.ui.confirm("Go on?", "");
    return { systemPrompt: `${systemPrompt}\n\nBe kind.`, message: { customType: "tip", content: `${Math.random()}` } };
  });

const BREAKERS = {
  clock: (pi) =>
    pi.on("before_agent_start", (event) => {
      event.systemPromptOptions.sections.clock = new Date().toISOString().slice(0, 16);
    }),
  rewriter: (pi) =>
    pi.on("context", ({ messages }) => ({
      messages: messages.map((one) =>
        one.role === "toolResult" && one !== messages.at(-1) ? { ...one, content: [{ type: "text", text: "-" }] } : one
      ),
    })),
  dropper: (pi) => pi.on("context", ({ messages }) => ({ messages: messages.slice(messages.length > 8 ? 4 : 0) })),
  toggler: (pi, count = 0) => pi.on("input", () => void (++count === 3 && pi.setActiveTools(["read", "bash", "ls"]))),
  editor: (pi, count = 0) =>
    pi.on("before_provider_request", ({ payload }) => void (payload.messages[0].content += `\nCall ${count++}.`)),
};

Deno.test("check names each extension that breaks the cache, in a conversation too small for pi to count a miss", async () => {
  using box = new Sandbox();
  const paths = save(box, { ...BREAKERS, constant });
  const { code, out } = await check(box, "--json", ...paths);
  const { extensions } = JSON.parse(out);
  assert.deepEqual([code, extensions.map(({ path }) => path)], [1, paths]);
  const first = ({ verdict, breaks: [one] }) => one ? [one.request, one.cause.kind, one.softenedByKeep] : verdict;
  assert.deepEqual(extensions.map(first), [
    [3, "section", true],
    [3, "message-rewritten", false],
    [5, "message-removed", false],
    [5, "tool-added", false],
    [2, "section", false],
    "passes",
  ]);
});

Deno.test("by default it takes the user's extensions but this one, and leaves the user's folders alone", async () => {
  using box = new Sandbox();
  const [path] = save(box, { counter }, "agent/extensions");
  save(box, { untrusted: counter }, "project/.pi/extensions");
  box.write("agent/settings.json", { packages: [ROOT] });
  const list = () => ["agent", "project"].map((name) => readdirSync(box.path(name), { recursive: true }));
  const before = list();
  const { code, out, err } = await check(box);
  assert.match(err, /Not checking this project's extensions/);
  assert.deepEqual([code, out.match(/^\S.*/gm), list(), readdirSync(box.path("tmp"))], [
    1,
    [`BREAKS  ${path}`],
    before,
    [],
  ]);
  assert.match(
    out,
    /Request 3 of 12, and 4 more: forced[^]*- Prompt 1\.\n +\+ Prompt 2\.\n +Instead: [^]*keep softens/,
  );
});

Deno.test("--prompt plays the user's own prompts and commands", async () => {
  using box = new Sandbox();
  const mode = (pi) => pi.registerCommand("mode", { handler: () => pi.setActiveTools(["read"]) });
  const other = (pi) => pi.registerCommand("other", { handler() {} });
  const paths = save(box, { mode, other });
  const { code, out } = await check(box, ...paths, "--prompt", "One.", "--prompt", "/mode", "--prompt", "Two.");
  assert.equal(code, 1);
  assert.match(out, /ok +\S+other.js.*\n +Not tried.*: \/other\n +Sent as text: \/mode/);
  assert.match(out, /Request 3 of 4: tools removed: bash, edit, write/);
});

Deno.test("an extension that fails to load or throws is named, and the status is 2", async () => {
  using box = new Sandbox();
  const thrower = (pi) => pi.on("context", () => JSON.parse("Broken"));
  box.write("unbuilt/package.json", { pi: { extensions: ["./dist/index.js"] } });
  const { code, out } = await check(box, ...save(box, { typo: "(pi) => {", thrower }), box.path("unbuilt"));
  assert.equal(code, 2);
  assert.match(out, /UNKNOWN \S+unbuilt\n.*pi finds no extension there/);
  assert.match(
    out.replace(/\s+/g, " "),
    /UNKNOWN \S+typo.js .*Failed to load.* UNKNOWN \S+thrower.js .*threw at context/,
  );
});

Deno.test("an extension that hangs is ended, with what it has started", async () => {
  using box = new Sandbox();
  const code = `async () => {
    const { spawn } = await import("node:child_process");
    spawn("sh", ["-c", 'touch "$0"; sleep 600', ${JSON.stringify(box.path("started"))}], { detached: true });
    while (true);
  }`;
  const result = await check(box, "--timeout", "4", ...save(box, { hanger: code }));
  assert.deepEqual([result.code, /did not finish within 4 s/.test(result.out)], [2, true]);
  assert.equal(spawnSync("pgrep", ["-f", box.dir]).status, 1);
});

Deno.test("a missing pi, a missing extension and a wrong timeout each get a message, and the status is 2", async () => {
  using box = new Sandbox();
  const [path] = save(box, { counter });
  const results = await Promise.all([
    runCommand(box, ["check", path], { PATH: box.cwd }),
    runCommand(box, ["check", "nowhere.ts"]),
    runCommand(box, ["check", "--timeout", "soon"]),
  ]);
  const patterns = [/pi did not start.*PATH/, /Cannot read "nowhere.ts"/, /--timeout takes.*"soon"/];
  assert.deepEqual(
    results.map(({ code, out, err }, i) => [code, patterns[i].test(out + err)]),
    Array(3).fill([2, true]),
  );
});

/** The second prompt is long enough for pi to have something to summarize. */
function compactor(pi) {
  pi.on("session_before_compact", ({ preparation }) => ({ compaction: { ...preparation, summary: "Short." } }));
  pi.registerCommand("shrink", {
    handler: (_args, ctx) => new Promise((onComplete, onError) => ctx.compact({ onComplete, onError })),
  });
}

Deno.test("a compaction is not held against an extension", async () => {
  using box = new Sandbox();
  const prompts = ["One.", "Two. ".repeat(20_000), "Three.", "/shrink", "Four."].flatMap((text) => ["--prompt", text]);
  const { code, out } = await check(box, ...save(box, { compactor }), ...prompts);
  assert.deepEqual([code, out.match(/\d+ requests/)[0]], [0, "8 requests"]);
});
