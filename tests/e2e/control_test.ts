// These tests run pi without the package. When a control fails on a new pi, `fixedIn` in pi-compat.json is wrong.

import assert from "node:assert/strict";
import { newHeads, start } from "../support/pi.ts";
import { FLAWED, VERSIONS } from "../support/versions.ts";

for (const version of VERSIONS) {
  const flawed = FLAWED.includes(version);
  for (const [kind, name] of [["an added", "memory"], ["a rewritten built-in", "rules"]]) {
    Deno.test(`pi ${version} alone ${flawed ? "flaps" : "holds"} ${kind} section in a custom run`, async () => {
      await using pi = await start({ version, parts: false, orders: { sections: { [name]: "MARK" } } });
      await pi.prompt();
      await pi.wake();
      await pi.prompt();
      assert.deepEqual(newHeads(pi.requests), flawed ? [3, 4] : []);
      const [prompt, firstTurn, secondTurn, nextPrompt] = pi.requests;
      for (const { text } of [prompt, firstTurn, nextPrompt]) assert.match(text, /MARK/);
      assert.equal(secondTurn.text.includes("MARK"), !flawed);
    });
  }
}
