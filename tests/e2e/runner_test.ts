// These tests cover the wrap of pi's runner on each pi, and what happens without it.

import assert from "node:assert/strict";
import { asksForSummary, breaks, Pi, start } from "../support/pi.ts";
import { TOOL_OUTPUT } from "../support/samples.ts";
import { VERSIONS } from "../support/versions.ts";

const redactor = (pi) =>
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("sk-123", "[x]")));

for (const version of VERSIONS) {
  Deno.test(`on pi ${version} the wrap sees a later handler's payload, after /reload and in a new session too`, async () => {
    await using pi = await start({ version, spawn: true, extensions: [redactor] });
    for (const begin of [() => {}, () => pi.reload(), () => pi.newSession()]) {
      await begin();
      await pi.prompt(`The key is sk-123. ${TOOL_OUTPUT}`);
      const last = await pi.prompt();
      await pi.compact();
      assert(asksForSummary(pi.requests.at(-1)), pi.notices.join());
      assert(pi.requests.at(-1).bytes.startsWith(last.bytes));
    }
    assert(pi.requests.every(({ raw }) => !raw.includes("sk-123")));
  });
}

Deno.test("a session without the package, in the same process, sends what pi builds", async () => {
  await using ours = await start();
  await using other = await start({ parts: false });
  for (const clock of ["", "Dusk."]) {
    for (const pi of [ours, other]) {
      pi.order({ sections: { clock } });
      await pi.prompt(TOOL_OUTPUT);
    }
  }
  assert.deepEqual(breaks(ours.requests), []);
  assert.deepEqual(breaks(other.requests), [2]);
  assert.deepEqual(other.saved("layout"), []);
});

/** This extension has the package take pi's runner for wrapped, so that no wrap ever runs. */
const UNWRAPPER = `
  import { ExtensionRunner } from "@earendil-works/pi-coding-agent";
  export default () => {};
  ExtensionRunner.prototype[Symbol.for("system-pin.runner")] = { runners: new WeakMap(), wraps: new WeakMap() };`;

Deno.test("without the wrap, only trim and the report work, and /system-pin says why", async () => {
  await using pi = new Pi({ last: true, insist: ["warm"] });
  pi.options.extensions = [pi.box.write("unwrapper.ts", UNWRAPPER)];
  await pi.open();
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  assert.match((await pi.prompt()).system, /<name>pi-docs<[^]*Noon\./);
  await pi.compact();
  assert(!pi.requests.some(asksForSummary));
  assert.match(
    await pi.command("/system-pin"),
    /section clock[^]*keep does nothing: it cannot act before or after other extensions/,
  );
});
