// The wrap of pi's runner, on each pi, and what happens without it.

import assert from "node:assert/strict";
import { asksForSummary, breaks, Pi, start, use } from "../support/pi.ts";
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
      assert(asksForSummary(pi.requests.at(-1)) && pi.requests.at(-1).bytes.startsWith(last.bytes));
    }
    assert(pi.requests.every(({ raw }) => !raw.includes("sk-123")));
  });
}

Deno.test("a session without the package, in the same process, sends what pi builds", async () => {
  await using ours = await start();
  await using other = await start({ parts: false });
  for (const clock of ["Noon.", "Dusk."]) {
    for (const pi of [ours, other]) {
      pi.order({ sections: { clock } });
      await pi.prompt(TOOL_OUTPUT);
    }
  }
  assert.deepEqual([breaks(ours.requests), breaks(other.requests), other.saved("head")], [[], [2], []]);
});

/** Has the package take pi's runner for wrapped, so that no wrap ever runs. */
const UNWRAPPER = `
  import { ExtensionRunner } from "@earendil-works/pi-coding-agent";
  export default () => {};
  ExtensionRunner.prototype[Symbol.for("system-pin.runner")] = { runners: new WeakMap(), wraps: new WeakMap() };`;

Deno.test("without the wrap, notes work, the rest is left to pi, and /system-pin says why", async () => {
  await using pi = new Pi({ last: true, insist: ["warm", "lateTools"] });
  pi.options.extensions = [pi.box.write("unwrapper.ts", UNWRAPPER)];
  await pi.open();
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  assert.match((await pi.prompt()).newest, /<prompt_update>[^]*Noon\./);
  pi.order({ force: "$PROMPT\n\nForced." });
  assert.match((await pi.prompt()).system, /Forced\.$/);
  await pi.tools({ on: ["ls"] });
  assert((await pi.prompt("List.", use("ls"))).tools.includes("ls"));
  await pi.compact();
  assert(pi.requests.every((request) => !asksForSummary(request) && !request.tools.includes("call_tool")));
  assert.match(await pi.command("/system-pin"), /cannot act before or after other extensions/);
});

for (const [filter, isOn] of [[["-mod.ts"], false], [["!mod.ts"], false], [["-mod.ts", "+index.ts"], true]]) {
  Deno.test(`the package filter ${filter.join(" ")} leaves it ${isOn ? "on" : "off"}`, async () => {
    await using pi = new Pi({ parts: false, spawn: true });
    await pi.open();
    await pi.restart({ settings: { packages: [{ source: pi.box.copyCheckout(), extensions: filter }] } });
    const { system } = await pi.prompt();
    assert.deepEqual([system.includes("<name>pi-docs<"), pi.saved("head").length > 0], [isOn, isOn]);
    assert.equal((await pi.command("/system-pin")).includes("excludes mod.ts"), !isOn);
  });
}
