// Sessions recorded by earlier releases, and by a pi from before prompt sections.

import assert from "node:assert/strict";
import { Pi } from "../support/pi.ts";
import { CURRENT, OWN_VERSIONS } from "../support/versions.ts";

const read = (name) => Deno.readTextFileSync(new URL(`../fixtures/${name}`, import.meta.url));

function resume(name, options) {
  const pi = new Pi(options);
  pi.sessionFile = pi.box.write("session.jsonl", read(name));
  pi.rewrite(([header]) => header.cwd = pi.box.cwd);
  return pi.open();
}

const readCauses = async (pi) => JSON.parse(await pi.command("/system-pin json")).findings.map(({ cause }) => cause);

Deno.test("format 1: the next request extends the last recorded one", OWN_VERSIONS, async () => {
  await using pi = await resume("session_v1.jsonl", {
    version: "1.0.3",
    args: ["--tools", "read,bash,edit,work,grep"],
  });
  assert((await pi.prompt()).bytes.startsWith(read("session_v1.request.txt")));
});

Deno.test(`format 1: every entry is there and the session opens whole on pi ${CURRENT}`, async () => {
  await using pi = await resume("session_v1.jsonl");
  for (const kind of ["patch", "release", "head", "note", "reset", "break"]) assert(pi.saved(kind).length > 0, kind);
  assert.deepEqual(await readCauses(pi), [{ kind: "tool-added", tool: "grep" }]);
  assert.match(await pi.command("/system-pin"), /2 notes on prompt changes .*, 1 inactive tool still listed/);
  assert.match((await pi.prompt()).text, /Rule 59[^]*Search\.[^]*Forget it\.[^]*Only read\.[^]*Go on\./);
});

Deno.test("report reads a session of pi 0.73, which has no system messages", async () => {
  await using pi = await resume("pi_0.73.jsonl");
  assert(!pi.entries.some(({ message }) => message?.role === "system"));
  assert.deepEqual(await readCauses(pi), [{ kind: "unknown" }, { kind: "model-switch", model: "local/two" }]);
});

for (const format of [2, 3]) {
  Deno.test(`format ${format}: the next request extends the last recorded one`, OWN_VERSIONS, async () => {
    await using pi = await resume(`session_v${format}.jsonl`, {
      version: "1.0.3",
      args: ["--tools", "read,bash,edit,work,ls"],
      settings: { systemPin: { summary: false, warm: false } },
    });
    assert((await pi.prompt()).bytes.startsWith(read(`session_v${format}.request.txt`)));
  });
}

Deno.test(`format 3: every entry is there and the session opens whole on pi ${CURRENT}`, async () => {
  await using pi = await resume("session_v3.jsonl");
  const kinds = "patch release head note run relay hazard reset summary attempt sent warm keepalive break watch";
  assert.deepEqual(kinds.split(" ").filter((kind) => pi.saved(kind).length === 0), []);
  const { account } = JSON.parse(await pi.command("/system-pin json"));
  assert(account.some(({ kind }) => kind === "summary-attempt"));
  assert.match((await pi.prompt()).text, /Line 339[^]*Forget it\.[^]*List\.[^]*Only read\.[^]*Go on\./);
});

Deno.test(`format 2: every entry is there and the session opens whole on pi ${CURRENT}`, async () => {
  await using pi = await resume("session_v2.jsonl");
  const kinds = "patch release head note run relay hazard reset summary sent warm break watch".split(" ");
  assert.deepEqual(kinds.filter((kind) => pi.saved(kind).length === 0), []);
  const { account } = JSON.parse(await pi.command("/system-pin json"));
  assert.deepEqual(account.map(({ kind }) => kind).sort(), [
    "kept",
    "new-head",
    "read-ahead",
    "summary",
    "tool-added",
  ]);
  assert.match(await pi.command("/system-pin"), /1 inactive tool still listed, 1 tool called through/);
  assert.match((await pi.prompt()).text, /Line 339[^]*Forget it\.[^]*List\.[^]*Only read\.[^]*Go on\./);
});

Deno.test("format 1: a patch that was answered without keep ends the old head", OWN_VERSIONS, async () => {
  const options = { version: "1.0.3", args: ["--tools", "read,bash,edit,work,grep"] };
  await using pi = await resume("session_v1.jsonl", { ...options, parts: false });
  await pi.prompt();
  await pi.restart(
    { parts: undefined },
    () =>
      pi.rewrite((entries) =>
        entries.forEach((entry) => entry.customType === "system-pin.patch" && (entry.customType = "other"))
      ),
  );
  assert.doesNotMatch((await pi.prompt()).text, /prompt_update/);
  assert.equal(pi.saved("head").at(-1).reason, "unbuilt");
});
