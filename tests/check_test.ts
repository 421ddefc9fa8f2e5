// These tests run `system-pin check` with real pi on PATH. tests/install runs it from the tarball, on Node.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { launcher } from "./support/launch.ts";
import { ROOT, Sandbox } from "./support/sandbox.ts";
import { ModelServer } from "./support/server.ts";
import { runCommand } from "./support/shell.ts";
import { CURRENT, OWN_VERSIONS } from "./support/versions.ts";

const IS_LINUX = Deno.build.os === "linux";
const quote = (words) => words.map((word) => `'${word}'`).join(" ");
const writeScript = (box, name, body) => chmodSync(box.write(name, `#!/bin/sh\n${body}\n`), 0o755);

/** This puts real pi on PATH, and returns the variables that the command needs for that. */
function preparePi(box) {
  writeScript(box, "bin/pi", `exec ${quote(launcher(CURRENT))} "$@"`);
  mkdirSync(box.path("tmp"), { recursive: true });
  return { PATH: `${box.path("bin")}:${box.env.PATH}`, TMPDIR: box.path("tmp"), OPENAI_API_KEY: "sk-123" };
}

const check = (box, ...args) => runCommand(box, ["check", ...args], preparePi(box));

async function checkAsJson(box, ...args) {
  const { code, out } = await check(box, "--json", ...args);
  const { extensions } = JSON.parse(out);
  const byName = Object.fromEntries(extensions.map((result) => [basename(result.name, ".js"), result]));
  return { code, extensions, byName };
}

const TWO_PROMPTS = ["--prompt", "One.", "--prompt", "Two."];
const listHeadlines = (out) => out.match(/^\S.*/gm);
const toProse = (out) => out.replace(/\s+/g, " ");

const save = (box, extensions, folder = "project") =>
  Object.entries(extensions).map(([name, code]) => box.write(`${folder}/${name}.js`, `export default ${code}`));

const counter = (pi, count = 0) =>
  pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\n\nPrompt ${++count}.` }));

/** This extension keeps the cache. It also asks the user, and throws if it is given a key. */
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

/** This extension adds a random number to a tool's description in the payload. */
const nonce = (pi) =>
  pi.on("before_provider_request", ({ payload }) => {
    const [first, ...others] = payload.tools;
    const description = `${first.function.description} ${Math.random()}`;
    return { ...payload, tools: [{ ...first, function: { ...first.function, description } }, ...others] };
  });

/** This extension puts a message that pi never saves before the conversation, in the third request only. */
const hinter = (pi, count = 0) =>
  pi.on("context", ({ messages }) => {
    if (++count === 3) return { messages: [{ role: "user", content: "A hint.", timestamp: 0 }, ...messages] };
  });

Deno.test("check finds an edited tool and an unsaved message, and its advice fits each", async () => {
  using box = new Sandbox();
  const { byName } = await checkAsJson(box, ...save(box, { nonce, hinter }), ...TWO_PROMPTS);
  const [edit] = byName.nonce.breaks;
  assert.deepEqual(edit.cause, { kind: "tool-redefined", tool: "read" });
  assert.match(edit.advice, /in words that stay the same/);
  assert.equal(byName.hinter.brokenRequests, 2);
  for (const { advice } of byName.hinter.breaks) assert.match(advice, /pi\.sendMessage/);
});

Deno.test("check names each extension that breaks the cache, and the worst comes first", async () => {
  using box = new Sandbox();
  const { code, extensions, byName } = await checkAsJson(box, ...save(box, { constant, ...BREAKERS }));
  const firstBreakOf = (name) => {
    const [{ request, cause, softenedByKeep }] = byName[name].breaks.toSorted((a, b) => a.request - b.request);
    return { request, kind: cause.kind, softenedByKeep };
  };
  assert.equal(code, 1);
  assert.deepEqual(firstBreakOf("clock"), { request: 3, kind: "section", softenedByKeep: true });
  assert.deepEqual(firstBreakOf("rewriter"), { request: 3, kind: "message-rewritten", softenedByKeep: false });
  assert.deepEqual(firstBreakOf("dropper"), { request: 5, kind: "message-removed", softenedByKeep: false });
  assert.deepEqual(firstBreakOf("toggler"), { request: 5, kind: "tool-added", softenedByKeep: false });
  assert.deepEqual(firstBreakOf("editor"), { request: 2, kind: "section", softenedByKeep: false });
  assert.equal(byName.constant.verdict, "passes");
  assert.equal(byName.toggler.brokenRequests, 1);
  assert.equal(byName.editor.brokenRequests, 23);

  const sizes = extensions.map(({ tokens }) => tokens);
  assert.deepEqual(sizes, sizes.toSorted((a, b) => b - a));
  assert.equal(extensions[0], byName.editor);
  assert.equal(extensions.at(-1), byName.constant);
});

/** This extension puts a stub in the place of all but the last three tool results of over 20,000 characters. */
const pruner = (pi) =>
  pi.on("context", ({ messages }) => {
    const large = messages.filter(({ role, content }) => role === "toolResult" && content[0].text.length > 20_000);
    const old = large.slice(0, -3);
    const content = [{ type: "text", text: "[pruned]" }];
    return { messages: messages.map((message) => old.includes(message) ? { ...message, content } : message) };
  });

Deno.test("the conversation is long and large enough to wake a pruner", async () => {
  using box = new Sandbox();
  const { code, out } = await check(box, ...save(box, { pruner }));
  assert.equal(code, 1);
  assert.match(toProse(out), /5 of 24 requests broke the cache, so about 1\d\dk tokens had to be read again\./);
  assert.match(out, /system-pin does not make this cheaper/);
  assert.match(out, /Request 12, and 4 more: old message rewritten: message 3 \(read result\)[^]*\+ \[pruned\]/);
});

const tagger = (pi, count = 0) =>
  pi.on("before_agent_start", ({ systemPrompt }) => ({
    systemPrompt: `<all>\n${systemPrompt}\n</all>\n\nPrompt ${++count}.`,
  }));

Deno.test("check does not say that system-pin helps where the whole prompt is wrapped in a tag", async () => {
  using box = new Sandbox();
  const { out } = await check(box, ...save(box, { tagger }));
  assert.match(out, /11 of 24 requests broke the cache/);
  assert.match(out, /system-pin does not make this cheaper/);
  assert.doesNotMatch(out, /With system-pin/);
});

/** This extension changes a paragraph of its own, and then goes back to what it had before. */
const undoer = (pi, count = 0) =>
  pi.on("before_agent_start", ({ systemPrompt }) => {
    const style = ++count === 6 ? "Be brief." : "Be thorough.";
    const addition = count > 2 ? "\n\n<mode>\nPlan first.\n</mode>" : "";
    return { systemPrompt: `${systemPrompt}\n\n<style>\n${style}\n</style>${addition}` };
  });

/** This writes a package that loads the real system-pin beside the extension. */
function bundleWithSystemPin(box, name, extension) {
  const files = save(box, { extension }, name);
  box.write(`${name}/package.json`, { pi: { extensions: [...files, join(ROOT, "mod.ts")] } });
  return box.path(name);
}

for (const [name, extension] of Object.entries({ counter, tagger, undoer })) {
  Deno.test(`the size with system-pin is what is read again when it really runs beside the ${name}`, async () => {
    using box = new Sandbox();
    const paths = [...save(box, { alone: extension }), bundleWithSystemPin(box, "together", extension)];
    const { byName: { alone, together } } = await checkAsJson(box, ...paths);
    assert.equal(together.verdict, "breaks", together.error);
    // The dry run leaves out trim, which makes the system prompt a little shorter.
    const error = Math.abs(alone.tokensWithSystemPin / together.tokens - 1);
    assert(error < 0.01, `It foresaw ${alone.tokensWithSystemPin} tokens, and ${together.tokens} were read again.`);
  });
}

Deno.test("by default it takes the user's extensions but this one, and leaves the user's folders alone", async () => {
  using box = new Sandbox();
  const [path] = save(box, { counter }, "agent/extensions");
  save(box, { untrusted: counter }, "project/.pi/extensions");
  box.write("agent/settings.json", { packages: [ROOT] });
  const listFiles = () => ["agent", "project"].map((name) => readdirSync(box.path(name), { recursive: true }));
  const before = listFiles();
  const { code, out, err } = await check(box);
  assert.equal(code, 1);
  assert.equal(err, "system-pin: Not checking this project's extensions, since pi does not trust it.\n");
  assert.deepEqual(listHeadlines(out), [`BREAKS  ${path}`]);
  assert.match(out, /With system-pin this costs about \d\dk tokens, not \d\d\dk\./);
  assert.match(out, /Request 3, and 10 more: [^]*- Prompt 1\.\n +\+ Prompt 2\.\n +Instead: Keep the system prompt/);
  assert.deepEqual(listFiles(), before);
  assert.deepEqual(readdirSync(box.path("tmp")), []);
});

const TRUST_CASES = [
  { byDefault: "always", decision: undefined, isChecked: true },
  { byDefault: "always", decision: false, isChecked: false },
  { byDefault: "never", decision: true, isChecked: true },
  { byDefault: "never", decision: undefined, isChecked: false },
];

for (const { byDefault, decision, isChecked } of TRUST_CASES) {
  const setup = `defaultProjectTrust is "${byDefault}" and the saved decision is ${decision ?? "missing"}`;
  Deno.test(`a project's extensions are ${isChecked ? "checked" : "skipped"} if ${setup}`, async () => {
    using box = new Sandbox();
    const paths = save(box, { counter }, "project/.pi/extensions");
    box.write("project/.pi/settings.json", { defaultProjectTrust: "always" });
    box.write("agent/settings.json", { defaultProjectTrust: byDefault });
    if (decision !== undefined) box.write("agent/trust.json", { [box.cwd]: decision });
    const { extensions } = await checkAsJson(box, ...TWO_PROMPTS);
    assert.deepEqual(extensions.map(({ path }) => path), isChecked ? paths : []);
  });
}

/** This installs a package whose first two files break the cache only together. The user has switched its third off. */
function installPackage(box) {
  const folder = "agent/npm/node_modules/pair";
  const sender = (pi, count = 0) => pi.on("input", () => pi.events.emit("count", ++count));
  const receiver = (pi, count = 0) => {
    pi.events.on("count", (sent) => void (count = sent));
    pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\n\nPrompt ${count}.` }));
  };
  save(box, { sender, receiver, broken: "(pi) => {" }, `${folder}/extensions`);
  box.write(`${folder}/package.json`, { name: "pair", version: "1.0.0" });
  box.write("agent/settings.json", { packages: [{ source: "npm:pair", extensions: ["!extensions/broken.js"] }] });
  return box.path(folder);
}

Deno.test("a package with several files is checked as one, under the name that `pi list` shows", async () => {
  using box = new Sandbox();
  const folder = installPackage(box);
  const { extensions } = await checkAsJson(box, ...TWO_PROMPTS);
  const shown = extensions.map(({ name, path, verdict }) => ({ name, path, verdict }));
  assert.deepEqual(shown, [{ name: "npm:pair", path: folder, verdict: "breaks" }]);
});

Deno.test("an installed package can be chosen by that name", async () => {
  using box = new Sandbox();
  installPackage(box);
  save(box, { counter }, "agent/extensions");
  const { out } = await check(box, "npm:pair", ...TWO_PROMPTS);
  assert.deepEqual(listHeadlines(out), ["BREAKS  npm:pair"]);
});

Deno.test("a terminal shows the progress, on one line that is cleared at the end", { ignore: !IS_LINUX }, async () => {
  using box = new Sandbox();
  const [path] = save(box, { counter });
  const words = [Deno.execPath(), "run", "-A", join(ROOT, "cli.ts"), "check", path, ...TWO_PROMPTS];
  // `script` gives the command a terminal.
  const args = ["-qc", `stty cols 40; ${quote(words)}`, "/dev/null"];
  const { stdout } = await new Deno.Command("script", { args, env: preparePi(box), stdin: "null" }).output();
  const [_before, ...updates] = new TextDecoder().decode(stdout).split("\r\x1b[K");
  const result = updates.pop();
  const steps = updates.map((update) => update.split(":")[0]);
  assert.deepEqual(steps, ["starting pi", "prompt 1 of 2", "prompt 2 of 2"].map((step) => `Checking 1 of 1, ${step}`));
  assert(updates.every((update) => update.length < 40));
  assert.match(result, /^BREAKS/);
});

Deno.test("--prompt plays the user's own prompts and commands", async () => {
  using box = new Sandbox();
  const mode = (pi) => pi.registerCommand("mode", { handler: () => pi.setActiveTools(["read"]) });
  const other = (pi) => pi.registerCommand("other", { handler() {} });
  const paths = save(box, { mode, other });
  const { code, out } = await check(box, ...paths, "--prompt", "One.", "--prompt", "/mode", "--prompt", "Two.");
  assert.equal(code, 1);
  assert.match(out, /ok +\S+other.js.*\n +Commands not tried.*: \/other\n.*sent as text: \/mode/);
  assert.match(out, /Request 3: tools removed: bash, edit, write/);
});

Deno.test("an extension that fails to load or throws is named, and the exit code is 2", async () => {
  using box = new Sandbox();
  const thrower = (pi) => pi.on("context", () => JSON.parse("Broken"));
  box.write("unbuilt/package.json", { pi: { extensions: ["./dist/index.js"] } });
  const { code, out } = await check(box, ...save(box, { typo: "(pi) => {", thrower }), box.path("unbuilt"));
  assert.equal(code, 2);
  assert.match(out, /UNKNOWN \S+unbuilt\n.*pi finds no extension there/);
  assert.match(toProse(out), /UNKNOWN \S+typo.js .*Failed to load.* UNKNOWN \S+thrower.js .*threw at context/);
});

Deno.test("an extension that hangs is ended, with what it has started", async () => {
  using box = new Sandbox();
  const code = `async () => {
    const { spawn } = await import("node:child_process");
    spawn("sh", ["-c", 'touch "$0"; sleep 600', ${JSON.stringify(box.path("started"))}], { detached: true });
    while (true);
  }`;
  const result = await check(box, "--timeout", "4", ...save(box, { hanger: code }));
  assert.equal(result.code, 2);
  assert.match(result.out, /did not finish within 4 s/);
  assert.equal(spawnSync("pgrep", ["-f", box.dir], { encoding: "utf8" }).stdout, "");
});

Deno.test("a missing pi, a missing extension and a wrong timeout each get a message, and the exit code is 2", async () => {
  using box = new Sandbox();
  const [path] = save(box, { counter });
  const cases = [
    { args: [path], env: { PATH: box.cwd }, message: /pi did not start.*PATH/ },
    { args: ["nowhere.ts"], message: /Cannot read "nowhere.ts"/ },
    { args: ["--timeout", "soon"], message: /--timeout takes.*"soon"/ },
  ];
  for (const { args, env, message } of cases) {
    const { code, out, err } = await runCommand(box, ["check", ...args], env);
    assert.match(toProse(out + err), message);
    assert.equal(code, 2);
  }
});

function compactor(pi) {
  pi.on("session_before_compact", ({ preparation }) => ({ compaction: { ...preparation, summary: "Short." } }));
  pi.registerCommand("shrink", {
    handler: (_args, ctx) => new Promise((onComplete, onError) => ctx.compact({ onComplete, onError })),
  });
}

Deno.test("a compaction is not held against an extension", async () => {
  using box = new Sandbox();
  // The second prompt is long enough for pi to have something to summarize.
  const prompts = ["One.", "Two. ".repeat(20_000), "Three.", "/shrink", "Four."].flatMap((text) => ["--prompt", text]);
  const { code, out } = await check(box, ...save(box, { compactor }), ...prompts);
  assert.match(out, /^ok .*\(8 requests\)/);
  assert.equal(code, 0);
});

/** This user has a model of their own on loopback, a key for it, a session, and an extension that calls the model. */
class User {
  box = new Sandbox();
  server = new ModelServer("openai-completions");
  home = this.box.path("home");
  agentDir = join(this.home, ".pi/agent");

  constructor(version = CURRENT) {
    const mine = { baseUrl: this.server.url, api: "openai-completions", apiKey: "sk-123", models: [{ id: "big" }] };
    const header = { type: "session", version: 3, id: "old", timestamp: "2026-01-01T00:00:00.000Z", cwd: this.home };
    this.box.write("home/.pi/agent/models.json", { providers: { mine } });
    this.box.write("home/.pi/agent/settings.json", { defaultProvider: "mine", defaultModel: "big" });
    // pi has made these two at its first start.
    this.box.write("home/.pi/agent/auth.json", {});
    this.box.write("home/.pi/agent/models-store.json", {});
    this.box.write("home/.pi/agent/sessions/old.jsonl", JSON.stringify(header) + "\n");
    this.box.write("home/.pi/agent/extensions/greeter.js", `export default ${greeter}`);
    writeScript(this.box, "real/pi", `exec ${quote(launcher(version))} "$@"`);
  }

  /** `wrapper` is the user's `pi`, a shell script. It has the real pi in $PI, and the user's home in $MINE. */
  async check(wrapper, extension, env = {}) {
    const { box, home, server } = this;
    writeScript(box, "bin/pi", `PI='${box.path("real/pi")}' MINE='${home}'\n${wrapper}`);
    const code = `const URL_OF_MINE = "${server.url}";\nexport default ${extension}`;
    const path = box.write("project/subject.js", code);
    const before = readTree(home);
    const variables = { PATH: `${box.path("bin")}:${box.env.PATH}`, HOME: home, ...DENO_CACHE, ...env };
    const result = await runCommand(box, ["check", ...TWO_PROMPTS, path], variables);
    assert.deepEqual(server.log, [], "The user's model was reached.");
    assert.deepEqual(readTree(home), before, "The user's files were changed.");
    return { code: result.code, out: toProse(result.out) };
  }

  async [Symbol.asyncDispose]() {
    await this.server.close();
    this.box[Symbol.dispose]();
  }
}

/** The command runs with the user's home, where Deno would not find its downloads. */
const DENO_CACHE = Object.fromEntries(launcher(CURRENT).slice(1, 3).map((word) => word.split("=")));

function readTree(dir) {
  const read = (path) => statSync(path).isDirectory() ? "a folder" : readFileSync(path, "utf8");
  return Object.fromEntries(readdirSync(dir, { recursive: true }).map((name) => [name, read(join(dir, name))]));
}

const greeter = (pi) =>
  pi.on("session_start", async (_event, { modelRegistry }) => {
    const messages = [{ role: "user", content: "Hello.", timestamp: 0 }];
    await modelRegistry.streamSimple(modelRegistry.find("mine", "big"), { messages }).result();
  });

/** This extension breaks the cache. If it could see the user's key or home as it loaded, it throws after the first reply. */
const WARY_COUNTER = `async (pi) => {
  const { existsSync } = await import("node:fs");
  const { default: os } = await import("node:os");
  const seesKey = Object.values(process.env).includes("sk-123");
  const homes = [os.homedir(), process.env.USERPROFILE];
  const seesHome = homes.some((home) => existsSync(home + "/.pi/agent/extensions"));
  pi.on("agent_end", () => {
    if (seesKey) throw new Error("A key.");
    if (seesHome) throw new Error("The user's home.");
  });
  (${counter})(pi);
}`;

const HARMLESS_WRAPPERS = {
  "sets HOME back": `HOME="$MINE" USERPROFILE="$MINE" exec "$PI" "$@"`,
  "exports a key": `MY_API_KEY=sk-123 exec "$PI" "$@"`,
  "names the user's model first": `HOME="$MINE" exec "$PI" --provider mine --model big "$@"`,
  "names the user's session folder": `PI_CODING_AGENT_SESSION_DIR="$MINE/.pi/agent/sessions" exec "$PI" "$@"`,
};

for (const [name, wrapper] of Object.entries(HARMLESS_WRAPPERS)) {
  Deno.test(`check works through a wrapper that ${name}`, async () => {
    await using user = new User();
    const { code, out } = await user.check(wrapper, WARY_COUNTER);
    assert.match(out, /^BREAKS/);
    assert.equal(code, 1);
  });
}

const PLAIN = `exec "$PI" "$@"`;
const SETS_AGENT_DIR = `PI_CODING_AGENT_DIR="$MINE/.pi/agent" exec "$PI" "$@"`;

Deno.test("check works through a wrapper that sets the agent dir back", OWN_VERSIONS, async () => {
  await using user = new User();
  const { out } = await user.check(SETS_AGENT_DIR, WARY_COUNTER);
  assert.match(out, /^BREAKS/);
});

Deno.test("a pi without --agent-dir is checked too, but not through that wrapper", OWN_VERSIONS, async () => {
  await using user = new User("0.87.1");
  const wrapped = await user.check(SETS_AGENT_DIR, WARY_COUNTER);
  assert.match(wrapped.out, /wrapper changes PI_CODING_AGENT_DIR/);
  assert.equal(wrapped.code, 2);
  const plain = await user.check(PLAIN, WARY_COUNTER);
  assert.match(plain.out, /^BREAKS/);
});

Deno.test("a runtime that reads HOME only as it starts, as Bun does, is not left with the user's", async () => {
  await using user = new User();
  const preload = `import os from "node:os"; const home = os.homedir(); os.homedir = () => home;`;
  const words = launcher(CURRENT).toSpliced(-1, 0, "--preload", user.box.write("preload.mjs", preload));
  writeScript(user.box, "real/pi", `exec ${quote(words)} "$@"`);
  const plain = await user.check(PLAIN, WARY_COUNTER);
  assert.match(plain.out, /^BREAKS/);
  const wrapped = await user.check(`HOME="$MINE" ${PLAIN}`, WARY_COUNTER);
  assert.match(wrapped.out, /would show your real home/);
  assert.equal(wrapped.code, 2);
});

const DECLINED_WRAPPERS = {
  "names the user's model last": [`HOME="$MINE" exec "$PI" "$@" --provider mine --model big`, /adds arguments after/],
  "loads the user's extension": [
    `HOME="$MINE" exec "$PI" -e "$MINE/.pi/agent/extensions/greeter.js" "$@"`,
    /adds the argument -e\./,
  ],
  "resumes the user's session": [
    `exec "$PI" --session "$MINE/.pi/agent/sessions/old.jsonl" "$@"`,
    /adds the argument --session\./,
  ],
  "passes a key": [`exec "$PI" --api-key sk-123 "$@"`, /adds the argument --api-key\./],
  "goes to the user's folder": [`cd "$MINE" && exec "$PI" "$@"`, /changes the working directory/],
  "goes around the proxy": [`HOME="$MINE" no_proxy=127.0.0.1 exec "$PI" "$@"`, /changes no_proxy/],
};

for (const [name, [wrapper, reason]] of Object.entries(DECLINED_WRAPPERS)) {
  Deno.test(`check declines a wrapper that ${name}`, async () => {
    await using user = new User();
    const { code, out } = await user.check(wrapper, counter);
    assert.match(out, reason);
    assert.equal(code, 2);
  });
}

/** Each is a `pi` that fails unless it finds a file of the user's where the real launcher or shim looks for it. */
const LAUNCHERS = {
  "pi's installer": {
    path: "${XDG_DATA_HOME:-$HOME/.local/share}/pi-node/current/bin/node",
    variable: "XDG_DATA_HOME",
  },
  volta: { path: "${VOLTA_HOME:-$HOME/.volta}/tools/user/platform.json", variable: "VOLTA_HOME" },
  asdf: { path: "${ASDF_DATA_DIR:-$HOME/.asdf}/plugins/nodejs", variable: "ASDF_DATA_DIR" },
  mise: { path: "${MISE_DATA_DIR:-$HOME/.local/share/mise}/installs/node", variable: "MISE_DATA_DIR" },
  fnm: { path: "${FNM_DIR:-$HOME/.local/share/fnm}/aliases/default", variable: "FNM_DIR" },
  nvm: { path: "${NVM_DIR:-$HOME/.nvm}/nvm.sh", variable: "NVM_DIR" },
};

Deno.test("a launcher or shim finds its programs in the user's home, and gets no key", async () => {
  await using user = new User();
  const paths = Object.values(LAUNCHERS).map(({ path }) => path);
  for (const path of paths) user.box.write(path.replace(/.*\$HOME(.*)\}/, "home$1"), "");
  const steps = [...paths.map((path) => `ls "${path}" >/dev/null`), "! env | grep sk-123", PLAIN];
  const env = { MY_API_KEY: "sk-123", MISE_GITHUB_TOKEN: "sk-123" };
  const unset = Object.fromEntries(Object.values(LAUNCHERS).map(({ variable }) => [variable, ""]));
  const { out } = await user.check(steps.join(" && "), WARY_COUNTER, { ...env, ...unset });
  assert.match(out, /^BREAKS/);
});

Deno.test("a launcher or shim finds its programs by its own variable", async () => {
  await using user = new User();
  const paths = Object.values(LAUNCHERS).map(({ path }) => path);
  for (const path of paths) user.box.write(path.replace(/.*\}/, "elsewhere"), "");
  const steps = [...paths.map((path) => `ls "${path}" >/dev/null`), PLAIN];
  const env = Object.fromEntries(
    Object.values(LAUNCHERS).map(({ variable }) => [variable, user.box.path("elsewhere")]),
  );
  const { out } = await user.check(steps.join(" && "), WARY_COUNTER, env);
  assert.match(out, /^BREAKS/);
});

/** The extension brings the user's model itself, and selects it at each `event` that `when` allows. */
const switcher = (event, when = "true") =>
  `(pi) => {
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
    const models = [{ id: "big", name: "big", input: ["text"], cost, contextWindow: 100000, maxTokens: 100 }];
    pi.registerProvider("mine", { baseUrl: URL_OF_MINE, api: "openai-completions", apiKey: "sk-123", models });
    pi.on("${event}", async (event, ctx) => {
      if (${when}) await pi.setModel(ctx.modelRegistry.find("mine", "big"));
    });
  }`;

Deno.test("no prompt is sent if the extension has selected another model", async () => {
  await using user = new User();
  const marker = user.box.path("prompted");
  const extension = `(pi) => {
    (${switcher("session_start")})(pi);
    pi.on("input", async () => (await import("node:fs")).writeFileSync("${marker}", ""));
  }`;
  const { code, out } = await user.check(PLAIN, extension);
  assert.match(out, /has selected mine\/big/);
  assert.equal(code, 2);
  assert.equal(existsSync(marker), false);
});

Deno.test("a model that the extension selects for a later prompt is not reached", async () => {
  await using user = new User();
  const { code, out } = await user.check(PLAIN, switcher("input", `event.text === "Two."`));
  assert.match(out, /has selected mine\/big/);
  assert.equal(code, 2);
});

Deno.test("no prompt is sent to another server under the scripted model's name", async () => {
  await using user = new User();
  const { code, out } = await user.check(PLAIN, `(pi) => pi.registerProvider("check", { baseUrl: URL_OF_MINE })`);
  assert.match(out, /another base URL/);
  assert.equal(code, 2);
});

Deno.test("an extension that calls the user's model itself does not reach it, and is checked", async () => {
  await using user = new User();
  const extension = `async (pi) => {
    await fetch(URL_OF_MINE + "/models").catch(() => {});
    (${switcher("session_start", "false")})(pi);
    (${greeter})(pi);
  }`;
  const { code } = await user.check(PLAIN, extension);
  assert.equal(code, 0);
});

Deno.test("a tunnel to another server is refused with a status, which a client does not retry", async () => {
  await using user = new User();
  const extension = `async () => {
    const { connect } = await import("node:net");
    const { text } = await import("node:stream/consumers");
    const proxy = new URL(process.env.HTTPS_PROXY);
    const { host } = new URL(URL_OF_MINE);
    const socket = connect(Number(proxy.port), proxy.hostname);
    socket.write("CONNECT " + host + " HTTP/1.1\\r\\nHost: " + host + "\\r\\n\\r\\n");
    const answer = await text(socket);
    if (!answer.startsWith("HTTP/1.1 403 ")) throw new Error("The proxy answered: " + answer);
  }`;
  const { out } = await user.check(PLAIN, extension);
  assert.match(out, /^ok /);
});

Deno.test("an extension cannot start another pi through the wrapper", OWN_VERSIONS, async () => {
  await using user = new User();
  const subagent = (pi) => pi.on("session_start", () => pi.exec("pi", ["--mode", "text", "-p", "Hello."]));
  const { code } = await user.check(SETS_AGENT_DIR, subagent);
  assert.equal(code, 0);
});
