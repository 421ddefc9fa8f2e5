// The package as users get it, outside the checkout. These tests need Node 22 or later, npm and git.

import assert from "node:assert/strict";
import { globSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { build, installCommand, installPi, NAME, run, runPi, tarballSource } from "../support/node.ts";
import { breaks, Pi } from "../support/pi.ts";
import { AGENTS_MD, TOOL_OUTPUT } from "../support/samples.ts";
import { ROOT, Sandbox } from "../support/sandbox.ts";
import { openTerminal } from "../support/terminal.ts";

const [command, tarball] = await Promise.all([installPi(), build()]);

async function serveRepository(box, cleanup) {
  const git = (...args) =>
    run(box.path("clone"), ["git", "-c", "user.name=test", "-c", "user.email=", ...args], box.env);
  box.copyCheckout();
  for (const step of ["init", "add .", "commit -m test", "update-server-info"]) await git(...step.split(" "));
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    ({ url }) =>
      Deno.readFile(box.path(new URL(url).pathname.replace("/owner/repo.git", "clone/.git")))
        .then((bytes) => new Response(bytes), () => new Response(null, { status: 404 })),
  );
  cleanup.defer(() => server.shutdown());
  return `http://127.0.0.1:${server.addr.port}/owner/repo.git`;
}

const SOURCES = {
  "the tarball": () => tarballSource(tarball),
  "a git URL": serveRepository,
  "a folder": (box) => box.copyCheckout(),
};

for (const [kind, prepare] of Object.entries(SOURCES)) {
  Deno.test(`installed from ${kind}, it holds the head, switches off, and leaves with pi remove`, async () => {
    await using cleanup = new AsyncDisposableStack();
    await using pi = new Pi({ command, parts: false, files: { "project/AGENTS.md": AGENTS_MD } });
    const source = await prepare(pi.box, cleanup);
    await runPi(pi.box, command, "install", source);
    const { packages } = JSON.parse(pi.box.read("agent/settings.json"));

    await pi.open();
    await pi.prompt(TOOL_OUTPUT);
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
    const held = await pi.prompt();
    assert.match(held.newest, /^<project_context>[^]*Use tabs\./);
    assert.match(held.system, /<name>pi-docs</);
    assert.deepEqual(breaks(pi.requests), []);
    assert.deepEqual(pi.notices, []);
    assert.match(await pi.command("/system-pin"), /Nothing broke the cache/);

    await pi.restart({ settings: { packages, systemPin: { trim: false } } });
    await pi.reload();
    assert.match(await pi.command("/system-pin"), /trim +off/);
    assert.match((await pi.prompt()).system, /Pi documentation/);

    await pi.restart({}, () => runPi(pi.box, command, "remove", source));
    const { system, text } = await pi.prompt();
    assert.notDeepEqual(pi.saved("layout"), []);
    assert(text.includes(TOOL_OUTPUT));
    assert.equal(text.match(/Use tabs\./g).length, 1);
    assert.match(system, /Pi documentation[^]*Use tabs\./);
    assert.doesNotMatch(system, /pi-docs/);
  });
}

const SESSION = join(ROOT, "tests/fixtures/session_v1.jsonl");
const ANALYZE = `
  import { readFileSync } from "node:fs";
  import { analyzeSession } from "${NAME}/core";
  const entries = readFileSync(${JSON.stringify(SESSION)}, "utf8").trim().split("\\n").map((line) => JSON.parse(line));
  console.log(analyzeSession(entries).findings[0].cause.kind);`;

Deno.test("the tarball has types and pi's manifest, and its ./core runs on Node without pi", async () => {
  using box = new Sandbox();
  const installed = box.path(`project/node_modules/${NAME}`);
  mkdirSync(installed, { recursive: true });
  await run(installed, ["tar", "-xzf", tarball, "--strip-components=1"]);
  const read = (name) => readFileSync(join(installed, name), "utf8");
  const { dependencies, peerDependencies, keywords, exports, private: unlisted } = JSON.parse(read("package.json"));
  assert.equal(dependencies, undefined);
  assert.equal(unlisted, undefined);
  assert(keywords.includes("pi-package"));
  const imported = [...read("index.js").matchAll(/^import .* from "(?!node:)(.*)";$/gm)].map(([, name]) => [name, "*"]);
  assert.deepEqual(peerDependencies, Object.fromEntries(imported));
  assert.match(read(exports["."].types) + read(exports["./core"].types), /function systemPin[^]*analyzeSession/);
  assert.equal(read("pi-compat.json"), readFileSync(join(ROOT, "pi-compat.json"), "utf8"));

  const modules = dirname(dirname(command[0]));
  const [ai] = (await run(modules, ["find", modules, "-type", "d", "-name", "pi-ai"])).split("\n");
  mkdirSync(box.path("project/node_modules/@earendil-works"));
  symlinkSync(ai, box.path("project/node_modules/@earendil-works/pi-ai"));
  assert.equal(await run(box.cwd, ["node", box.write("project/main.mjs", ANALYZE)]), "tool-added");
});

Deno.test("the installed tarball's command reads sessions", async () => {
  using box = new Sandbox();
  const installed = await installCommand(box, tarball);
  box.write("agent/sessions/project/one.jsonl", readFileSync(SESSION, "utf8"));
  const bin = (...args) => run(box.cwd, [installed, ...args], box.env);

  assert.match(await bin(), /^On .*: 1 session, 9 requests[^]*tool added: grep/);
  assert.equal(JSON.parse(await bin("--json", SESSION)).account[0].kind, "tool-added");
  assert.equal(await bin("--version"), JSON.parse(readFileSync(join(ROOT, "deno.json"), "utf8")).version);
  await assert.rejects(bin("nowhere"), { code: 2, stderr: /Cannot read "nowhere"/ });
});

const COUNTER = `let count = 0;
export default (pi) => pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + "\\n" + ++count }));`;

for (const kind of ["the tarball", "a git URL"]) {
  Deno.test(`installed from ${kind}, check finds the user's extension, and leaves the package itself out`, async () => {
    await using cleanup = new AsyncDisposableStack();
    using box = new Sandbox();
    await runPi(box, command, "install", await SOURCES[kind](box, cleanup));
    const counter = box.write("agent/extensions/counter.js", COUNTER);
    const [script] = globSync(box.path("agent/git/**/cli.ts"));
    const program = script ? [Deno.execPath(), "run", "-A", script] : [await installCommand(box, tarball)];
    const env = { ...Deno.env.toObject(), ...box.env, HOME: Deno.env.get("HOME") };
    env.PATH = `${dirname(command[0])}:${env.PATH}`;
    const { code, stdout } = await run(box.cwd, [...program, "check"], env).catch((error) => error);
    assert.equal(code, 1);
    assert.deepEqual(stdout.match(/^\S.*/gm), [`BREAKS  ${counter}`]);
  });
}

Deno.test("the build refuses versions that have drifted apart", async () => {
  using box = new Sandbox();
  const clone = box.copyCheckout();
  box.write("clone/package.json", { ...JSON.parse(box.read("clone/package.json")), version: "99.0.0" });
  await assert.rejects(run(clone, [Deno.execPath(), "task", "build"]), /Cannot build: the version is .* "99\.0\.0"/);
});

Deno.test("a Deno program imports ./core without pi, and passes the default export to pi's SDK", async () => {
  await using pi = new Pi();
  const { box } = pi;
  const { imports } = JSON.parse(readFileSync(join(ROOT, "deno.json"), "utf8"));
  box.write("project/deno.json", { links: [box.copyCheckout()], imports });
  const deno = (...args) =>
    run(box.cwd, [Deno.execPath(), ...args], { ...Deno.env.toObject(), ...box.env, HOME: Deno.env.get("HOME") });

  assert.equal(await deno("run", "-A", box.write("project/core.js", ANALYZE)), "tool-added");
  const { modules } = JSON.parse(await deno("info", "--json", "core.js"));
  const loaded = modules.flatMap(({ dependencies = [] }) => dependencies.flatMap(({ code }) => code?.specifier ?? []));
  assert.match(loaded.join(), /pi-ai/);
  assert.doesNotMatch(loaded.join(), /pi-coding-agent/);

  const program = `
    import { createAgentSession, createEventBus, DefaultResourceLoader, getAgentDir } from "@earendil-works/pi-coding-agent";
    import systemPin from "${NAME}";
    let [hour, log] = [0, ""];
    const clock = (pi) => pi.on("before_agent_start", (e) => void (e.systemPromptOptions.sections.clock = log += ++hour + ":00.\\n"));
    const eventBus = createEventBus();
    const sessions = [];
    for (const agentDir of [getAgentDir(), "../own"]) {
      const resourceLoader =
        new DefaultResourceLoader({ cwd: ".", agentDir, eventBus, extensionFactories: [systemPin, clock] });
      await resourceLoader.reload();
      const { session } = await createAgentSession({ resourceLoader, agentDir });
      await session.prompt("One.");
      await session.prompt("Two.");
      sessions.push(session);
    }
    for (const session of sessions) session.dispose();`;
  box.write("own/models.json", box.read("agent/models.json"));
  box.write("own/settings.json", { ...JSON.parse(box.read("agent/settings.json")), systemPin: { trim: false } });
  await deno("run", "-A", box.write("project/sdk.js", program));
  assert.deepEqual(breaks(pi.requests), [3]);
  assert.match(pi.requests[1].newest, /2:00/);
  // The second session shares an event bus with the first, and has settings of its own.
  assert.match(pi.requests[3].newest, /4:00/);
  assert.equal(pi.requests.length, 4);
  for (const { system } of pi.requests.slice(0, 2)) assert.match(system, /pi-docs/);
  for (const { system } of pi.requests.slice(2)) assert.doesNotMatch(system, /pi-docs/);
});

Deno.test("the command shows its progress on a terminal, and leaves none of it on the screen", async () => {
  await using pi = new Pi();
  const bin = await installCommand(pi.box, tarball);
  const session = readFileSync(SESSION, "utf8");
  for (const name of ["one", "two"]) pi.box.write(`agent/sessions/${name}.jsonl`, session);

  await using terminal = openTerminal(pi, ["sh", "-c", 'read start; "$0"; echo Ended.; read end', bin]);
  const { tmux, shown } = terminal;
  pi.box.write("written", "");
  tmux("pipe-pane", `cat > '${pi.box.path("written")}'`);
  tmux("send-keys", "Enter");
  await shown("Ended.");
  await pi.until("the output was copied", () => pi.box.read("written").includes("Ended."));

  assert.match(pi.box.read("written"), /Reading session 1 of 2[^]*Reading session 2 of 2/);
  assert.match(tmux("capture-pane", "-p", "-S", "-"), /^\nOn \S+: 2 sessions, 18 requests/);
});
