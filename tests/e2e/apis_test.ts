// These tests run on each of pi's APIs.

import assert from "node:assert/strict";
import { ALL_APIS, breaks, call, start } from "../support/pi.ts";
import { TOOL_OUTPUT } from "../support/samples.ts";
import { twins } from "../support/twins.ts";

function shortenResults(pi) {
  pi.on("context", ({ messages }) => {
    const second = messages.filter(({ role }) => role === "toolResult")[1];
    if (JSON.stringify(messages).includes("Shorten.")) second.content = [{ type: "text", text: "Short." }];
  });
}

for (const api of ALL_APIS) {
  Deno.test(`${api}: report names a changed section, an added tool and a rewritten result`, async () => {
    await using pi = await start({ api, parts: ["report"], orders: { copy: true }, extensions: [shortenResults] });
    const both = {
      calls: [...call("bash", { command: "true" }).calls, ...call("work", { output: `${TOOL_OUTPUT}\n` }).calls],
    };
    await pi.prompt("Work.", both);
    pi.order({ copy: true, sections: { clock: "Noon." } });
    await pi.prompt();
    await pi.tools({ on: ["grep"] });
    await pi.prompt();
    await pi.prompt("Shorten.");
    const { findings } = JSON.parse(await pi.command("/system-pin json"));
    assert.deepEqual(findings.map(({ request }) => request), breaks(pi.requests));
    const causes = findings.map(({ cause: { position: _position, extensions: _extensions, ...cause } }) => cause);
    const [section, tool, result] = causes;
    assert.deepEqual(section, { kind: "section", section: "clock", added: true });
    assert.deepEqual(tool, { kind: "tool-added", tool: "grep" });
    assert.deepEqual(result, { kind: "message-rewritten", role: "tool", tool: "work" });
  });
}

Deno.test("pi-messages: pi's own patches carry a section and a dropped tool", async () => {
  const { ours, alone } = await twins({ api: "pi-messages", parts: ["keep"] }, async (pi) => {
    await pi.prompt();
    pi.order({ sections: { clock: "Noon." } });
    await pi.tools({ off: ["write"] });
    await pi.prompt();
  });
  assert.equal(ours.requests[1].bytes, alone.requests[1].bytes);
  assert.deepEqual(breaks(ours.requests), []);
  assert.deepEqual(ours.notices, []);
});

/** Brings an API of its own, which passes everything on to Chat Completions. */
const OWN_API = `
  import { streamSimple } from "@earendil-works/pi-ai";
  export default (pi) => pi.registerProvider("local", {
    api: "own",
    streamSimple: (model, context, options) => streamSimple({ ...model, api: "openai-completions" }, context, options),
  });`;

Deno.test("on an API without an adapter, keep does nothing, and /system-pin says so", async () => {
  await using pi = await start({
    parts: ["keep"],
    model: { api: "own" },
    files: { "agent/extensions/own.ts": OWN_API },
  });
  await pi.prompt();
  pi.order({ sections: { clock: "Noon." } });
  assert.match((await pi.prompt()).system, /Noon\./);
  assert.match(await pi.command("/system-pin"), /no adapter for own/);
});

Deno.test("on an API without an adapter, pi writes the summary, and /system-pin says what cannot work", async () => {
  await using pi = await start({
    insist: ["summary"],
    model: { api: "own" },
    files: { "agent/extensions/own.ts": OWN_API },
  });
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  await pi.compact();
  assert.equal(pi.requests.length, 2);
  assert.deepEqual(pi.saved("summary").map(({ aside }) => aside), ["no-adapter"]);
  assert.match(await pi.command("/system-pin"), /summary falls back to pi[^]*report on, but cannot compare requests/);
});
