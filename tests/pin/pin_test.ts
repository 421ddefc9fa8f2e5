import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import { findHeld, patchKey } from "../../lib/pin/pinned.ts";
import { holdChanges } from "../../lib/pin/strip.ts";
import { advanceRun } from "../../lib/pin/runs.ts";
import { branchOf, custom, deepFreeze, patch, tool, user } from "../support/entries.ts";

const first = patch(1, { a: "A", b: "B" });
const flap = patch(2, { a: null });
const pinned = async (message) => [custom("patch", { key: await patchKey(message) }), message];
const hold = async (messages, branch) => holdChanges(deepFreeze(messages), deepFreeze(branch), await findHeld(branch));

Deno.test("a user run is confirmed by its prompt and ended by any other message", () => {
  assert.equal(["system", "user", "custom", "assistant"].reduce(advanceRun, "opened"), "confirmed");
  assert.equal(["system", "custom", "user"].reduce(advanceRun, "opened"), "none");
});

Deno.test("a key is the timestamp and 16 digits of the sections' SHA-256", async () => {
  const digest = createHash("sha256").update('{"é":null}').digest("hex");
  assert.equal(await patchKey(patch(7, { é: null })), `7:${digest.slice(0, 16)}`);
});

Deno.test("with nothing pinned, no patch is even read", async () => {
  const unreadable = {
    role: "system",
    timestamp: 1,
    get sections() {
      throw new Error("read");
    },
  };
  assert.deepEqual(await findHeld(branchOf(unreadable, custom("patch", { key: 5 }), custom("patch", null))), []);
});

Deno.test("a held patch keeps its tool changes and goes when it has none", async () => {
  const mixed = patch(3, { b: null }, { toolsAdded: [tool("grep")] });
  const branch = branchOf(first, ...await pinned(flap), ...await pinned(mixed));
  assert.deepEqual(await hold([first, flap, mixed], branch), [
    first,
    { role: "system", content: "", toolsAdded: [tool("grep")], timestamp: 3 },
  ]);
});

Deno.test("a patch that only shares a pinned one's timestamp passes", async () => {
  const twin = patch(2, { b: "new" });
  assert.deepEqual(await hold([first, flap, twin], branchOf(first, ...await pinned(flap), twin)), [first, twin]);
});

Deno.test("a release frees one section, and a later patch marks a change as superseded", async () => {
  const both = patch(2, { a: null, b: "B2", c: "C" });
  const release = custom("release", { key: `${await patchKey(both)}#b` });
  const held = await findHeld(branchOf(first, ...await pinned(both), release, patch(3, { a: "A" })));
  assert.deepEqual(held.map(({ section, superseded }) => ({ section, superseded })), [{
    section: "a",
    superseded: true,
  }, { section: "c", superseded: false }]);
});

Deno.test("a folded head is rebuilt only if the branch's patches give exactly that head", async () => {
  const branch = branchOf(first, ...await pinned(flap));
  const folded = { ...getCurrentSystemMessage([first, flap]), timestamp: 9 };
  assert.deepEqual(await hold([folded, user(5)], branch), [{ ...first, timestamp: 9 }, user(5)]);
  const edited = { ...folded, sections: { b: "edited by another extension" } };
  assert.deepEqual(await hold([edited, user(5)], branch), [edited, user(5)]);
});

Deno.test("a first head is not taken for a fold when later patches happen to replay to it", async () => {
  const [edit, back] = [patch(2, { a: "A2" }), patch(3, { a: "A" })];
  assert.deepEqual(await hold([first, edit, back], branchOf(first, edit, ...await pinned(back))), [first, edit]);
});
