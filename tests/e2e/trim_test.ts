import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { breaks, call, MID_CONVERSATION, start } from "../support/pi.ts";
import { skill } from "../support/samples.ts";
import { CURRENT, FLAWED, OWN_VERSIONS, VERSIONS } from "../support/versions.ts";

const SKILL = "agent/cache/pi-system-prompt-trim/pi-coding-agent/pi-docs/SKILL.md";
const parts = ["trim", "pin"];
const docsOf = ({ system }) => system.match(/<docs>\n([^]*?)\n<\/docs>/)[1];
const locationIn = ({ system }) => system.match(/<location>(.*)<\/location>/)[1];
const withoutDocs = ({ system }) => system.replace(/<(docs|skills)>[^]*?<\/\1>\n\n/g, "");

/** Returns the first request of a new session with other options. */
async function promptAgain(pi, options) {
  pi.sessionFile = undefined;
  await pi.restart(options);
  return pi.prompt();
}

for (const version of VERSIONS) {
  Deno.test(`trim on ${version}: the index moves into a skill, once, and leads the model to a doc`, async () => {
    await using pi = await start({ version, parts: false });
    const plain = await pi.prompt();
    const trimmed = await promptAgain(pi, { parts: [...parts, "report"] });
    assert.equal(docsOf(trimmed), " ");
    assert.equal(withoutDocs(trimmed), withoutDocs(plain));
    assert(trimmed.system.length < plain.system.length);
    assert(pi.box.read(SKILL).endsWith(docsOf(plain).replace(/.*/, "") + "\n"));

    const written = statSync(pi.box.path(SKILL));
    const { newest } = await pi.prompt(
      "How do pi's skills work?",
      (request) => call("read", { path: locationIn(request) }),
      (request) => call("read", { path: `${request.text.match(/Additional docs: (.*)/)[1]}/skills.md` }),
    );
    assert.match(newest, /# Skills/);
    const now = statSync(pi.box.path(SKILL));
    assert.equal(now.ino, written.ino);
    assert.equal(now.mtimeMs, written.mtimeMs);
    assert.equal(pi.entries.filter((entry) => entry.message?.role === "system").length, 1);
    assert.deepEqual(breaks(pi.requests.slice(1)), []);
    assert.deepEqual(pi.notices, []);
    assert((await pi.command("/system-pin all")).includes(`a net ${plain.system.length - trimmed.system.length} char`));
  });
}

Deno.test("trim moves a variant's extra bullet and leaves its plain line", async () => {
  const variant = (pi) =>
    pi.on("before_agent_start", ({ systemPrompt, systemPromptOptions }) => {
      systemPromptOptions.sections.docs = systemPrompt.match(/<docs>\n([^]*)<\/docs>/)[1] +
        "- Bolt: fast\nA plain line.";
    });
  await using pi = await start({ parts, last: true, extensions: [variant] });
  assert.equal(docsOf(await pi.prompt()), "A plain line.");
  assert(pi.box.read(SKILL).endsWith("\n- Bolt: fast\n"));
});

for (const files of [{}, { "agent/skills/deploy/SKILL.md": skill("deploy") }]) {
  Deno.test(`trim treats an earlier forced prompt like pi's own, with ${Object.keys(files).length} skills`, async () => {
    await using pi = await start({ parts, last: true, files });
    const plain = await pi.prompt();
    pi.order({ force: "Forced.\n$PROMPT" });
    assert.equal((await pi.prompt()).system, `Forced.\n${plain.system}`);
    assert.equal(pi.entries.filter((entry) => entry.message?.role === "system").length, 1);
  });
}

const FAIL_CLOSED = {
  "SYSTEM.md": { files: { "agent/SYSTEM.md": "Mine.\n\n<docs>\nPi documentation (mine):\n- a\n</docs>" } },
  "a rewritten docs section": { orders: { sections: { docs: "- Ask the team." } } },
  "neither read nor bash": { args: ["--tools", "edit,write"] },
  "a forced prompt without pi's text": { orders: { force: "You are a poet." } },
  "a skills section of another extension": { orders: { sections: { skills: "None today." } } },
  "the user's own pi-docs": { files: { "agent/skills/pi-docs/SKILL.md": skill("pi-docs") } },
  "the user's own pi-docs, switched off": {
    files: { "agent/skills/pi-docs/SKILL.md": skill("pi-docs", "disable-model-invocation: true\n") },
  },
  // A file in the folder's place stops root too, which permissions do not.
  "an unwritable agent dir": { files: { "agent/cache": "" }, notice: /Cannot write the skill ".*SKILL.md": ENOTDIR/ },
  ...FLAWED[0] && { "pin off before pi 1.2": { version: FLAWED[0], parts: ["trim"] } },
};

for (const [name, { notice, ...options }] of Object.entries(FAIL_CLOSED)) {
  Deno.test(`trim leaves pi's prompt whole with ${name}`, async () => {
    await using pi = await start({ parts, last: true, ...options });
    const first = await pi.prompt();
    assert.equal((await pi.prompt()).head, first.head);
    assert.equal(first.bytes, (await promptAgain(pi, { parts: false })).bytes);
    assert(!existsSync(pi.box.path(SKILL)));
    assert.equal(pi.notices.length, notice ? 1 : 0);
    if (notice) assert.match(pi.notices[0], notice);
  });
}

Deno.test("an upgrade from 1.3.0 to 1.10.0 rewrites the skill at the same path", OWN_VERSIONS, async () => {
  await using pi = await start({ version: "1.3.0", parts });
  const before = await pi.prompt();
  assert.match(pi.box.read(SKILL), /1\.3\.0.README/);
  await pi.restart({ version: "1.10.0" });
  assert.equal(locationIn(await pi.prompt()), locationIn(before));
  assert.match(pi.box.read(SKILL), /1\.10\.0.README/);
  assert.deepEqual(pi.notices.filter((text) => text.includes("pi-docs")), []);
});

for (
  const [kind, options, claim] of [
    ["a folding model", { parts }, /re-reads the conversation/],
    ["a folding model with keep", {}, /re-reads the conversation/],
    ["a mid-conversation model", { parts, model: MID_CONVERSATION }, /will be told/],
  ]
) {
  Deno.test(`resuming under another install on ${kind} warns once, and truly`, async () => {
    await using pi = await start({ version: CURRENT, ...options });
    await pi.prompt();
    const saved = pi.entries.length;
    const bundle = pi.box.path("pi-bolt-linux-x64");
    Deno.symlinkSync(pi.box.read(SKILL).match(/Main documentation: (.*).README/)[1], bundle);
    await pi.restart({ env: { PI_PACKAGE_DIR: bundle } });
    await pi.reload();
    assert.equal(pi.entries.length, saved);
    assert.equal(pi.notices.length, 1);
    assert.match(pi.notices[0], /under pi-coding-agent and now runs under pi-bolt/);
    assert.match(pi.notices[0], claim);
    assert.match((await pi.prompt()).text, /pi-bolt.pi-docs/);
    assert.equal(breaks(pi.requests).length > 0, /re-reads/.test(pi.notices[0]));
  });
}
