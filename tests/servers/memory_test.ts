// The file that holds what is known of a server may be in any state, and costs at most what it would have saved.

import assert from "node:assert/strict";
import { chmodSync, globSync, mkdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { startLlama, startPi } from "./support/pi.ts";
import { FEW_TOKENS, submit, work } from "./support/user.ts";

const findMemory = (pi) => globSync(pi.box.path("agent/cache/system-pin/server-*/memory.json"))[0];

/** Permissions do not bind root, so the last two make a write fail for any user. */
const DAMAGES = {
  "is missing": (path) => rmSync(dirname(path), { recursive: true }),
  "is cut short": (path) => truncateSync(path, 20),
  "holds other JSON": (path) => writeFileSync(path, "null"),
  "names another server": (path) => writeFileSync(path, readFileSync(path, "utf8").replace("llama.cpp", "ollama")),
  "is read-only": (path) => chmodSync(path, 0o444),
  "cannot be replaced": (path) => {
    rmSync(path);
    mkdirSync(path);
  },
  "has a folder that cannot be made": (path) => {
    rmSync(dirname(path), { recursive: true });
    writeFileSync(dirname(path), "");
  },
};

Deno.test("a new session has progress, a prefill and no complaint if the file", async (t) => {
  await using llama = await startLlama();
  for (const [damage, apply] of Object.entries(DAMAGES)) {
    await t.step(damage, async () => {
      await using earlier = await startPi(llama);
      await submit(earlier);
      await earlier.rest();
      apply(findMemory(earlier));
      await using pi = await earlier.startAnother({ shares: "project" });
      await work(pi, 1_000);
      await pi.rest();

      assert.equal(pi.requests[0].body.return_progress, true);
      assert(await submit(pi) < FEW_TOKENS);
      assert.deepEqual(pi.notices, []);
    });
  }
});

Deno.test("nothing that is remembered of a server holds text of a prompt or a message", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama, { files: { "project/AGENTS.md": "The key is sk-123." } });
  await pi.prompt("The key is sk-456.", { text: "The key is sk-789." });
  await pi.rest();
  const paths = globSync(pi.box.path("agent/cache/system-pin/**")).filter((path) => statSync(path).isFile());

  assert(paths.includes(findMemory(pi)));
  for (const path of paths) assert.doesNotMatch(readFileSync(path, "utf8"), /sk-\d|coding/);
});
