// The status line, /system-pin and summary have one view of the cache, and the user's own changes are priced.

import assert from "node:assert/strict";
import { age, assertNear, hosted } from "../support/hosted.ts";
import { connectMcpServer, mcpFiles } from "../support/mcp.ts";
import { asksForSummary, example, start, UNPRICED } from "../support/pi.ts";
import { converse, readFooter, viewOf, warnings } from "../support/report.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../support/samples.ts";
import { EMBEDDED_ONLY, since } from "../support/versions.ts";

const state = async (pi) => (await pi.command("/system-pin")).split("\n")[0];
const wait = (pi, minutes) => pi.restart({}, () => age(pi, 60 * minutes));

const PAUSES = [
  { provider: "local", id: "one", minutes: 4, isCached: true },
  { provider: "local", id: "one", minutes: 6, isCached: false },
  { provider: "local", id: "gpt-5.6", minutes: 6, isCached: false },
  { provider: "openai", id: "gpt-5.6", minutes: 25, isCached: true },
  { provider: "openai", id: "gpt-5.6", minutes: 35, isCached: false },
  { provider: "deepseek", id: "deepseek-v4", minutes: 90, isCached: true },
];
for (const { provider, id, minutes, isCached } of PAUSES) {
  Deno.test(
    `after ${minutes} min on ${provider}/${id}, /system-pin and /compact agree on the cache`,
    EMBEDDED_ONLY,
    async () => {
      await using pi = await start();
      const { local } = JSON.parse(pi.box.read("agent/models.json")).providers;
      await pi.restart({}, () => {
        pi.box.write("agent/models.json", {
          providers: { [provider]: { ...local, models: [{ ...local.models[0], id }] } },
        });
      });
      await pi.switchModel(id, provider);
      await converse(pi);
      pi.skip(60 * minutes);
      assert.match(await state(pi), isCached ? /tokens cached/ : /probably expired/);
      await pi.compact();
      assert.equal(pi.requests.some(asksForSummary), isCached);
    },
  );
}

Deno.test("what llama.cpp keeps says nothing of the hosted model after it", async () => {
  await using pi = await start({ server: { name: "llama.cpp" } });
  await converse(pi);
  pi.server.quirks.name = undefined;
  await pi.switchModel("two");
  await converse(pi);
  await wait(pi, 600);
  assert.match(await state(pi), /probably expired/);
});

Deno.test("a router that stops caching gets a warning, and is not said to have a cache", async () => {
  await using pi = await start();
  await converse(pi);
  for (let miss = 0; miss < 3; miss++) await pi.prompt("Go on.", { evicted: true });
  assert.match(pi.notices.join(), /The last 3 requests missed the cache/);
  assert.match(await state(pi), /cache has stopped hitting/);
  await pi.prompt();
  assert.match(await state(pi), /tokens cached/);
});

const RETENTIONS = {
  "five minutes, where the bill shows no more": [{ server: { billsWrites: true, grantsShort: true } }, 5],
  "an hour on Bedrock": [{ api: "bedrock-converse-stream", server: {} }, 60],
  "an hour behind a gateway": [{ api: "openai-completions", server: {} }, 60],
};
for (const [name, [options, minutes]] of Object.entries(RETENTIONS)) {
  Deno.test(`a cache for which an hour was asked lasts ${name}`, async () => {
    await using pi = await start({ ...hosted(), ...options, env: { PI_CACHE_RETENTION: "long" } });
    await converse(pi);
    assert.match(await state(pi), new RegExp(`cached for another ${minutes} min`));
  });
}

const files = { "project/AGENTS.md": AGENTS_MD };
const OVERWRITTEN = AGENTS_MD.replace("Rule 0:", "Law 0:");
const editsOptions = (pi) =>
  pi.registerCommand("amend", {
    handler(_args, ctx) {
      const [file] = ctx.getSystemPromptOptions().contextFiles;
      file.content = file.content.replace("Rule 0:", "Law 0:");
    },
  });
const CHANGES = {
  "an edit and /reload": [{ files }, (pi) => pi.edit("project/AGENTS.md", OVERWRITTEN), "system prompt"],
  "an edit and a restart": [
    { files },
    (pi) => pi.restart({}, () => pi.box.write("project/AGENTS.md", OVERWRITTEN)),
    "system prompt",
  ],
  "a command's edit of pi's prompt options": [
    { files, extensions: [editsOptions] },
    (pi) => pi.command("/amend"),
    "system prompt",
  ],
  "a new MCP server": [{ files: mcpFiles("direct", { late: true }) }, connectMcpServer, "tools"],
  "plan mode": [{ extensions: [example("plan-mode")] }, (pi) => pi.command("/plan"), "tools"],
};
for (const [name, [options, change, what]] of Object.entries(CHANGES)) {
  Deno.test(`${name} is priced before Enter`, since("1.10.0"), async () => {
    await using pi = await start({ ...options, model: UNPRICED });
    await pi.prompt(lines(3000));
    await pi.prompt();
    assert.match(await state(pi), /tokens cached/);
    await change(pi);
    const pattern = new RegExp(`~([\\d.]+)k uncached tokens next prompt: ${what} changed$`);
    await pi.until("the price", () => pattern.test(readFooter(pi)));
    const tokens = 1000 * readFooter(pi).match(pattern)[1];
    assertNear(tokens, pi.server.readings.get(await pi.prompt()).read);
  });
}

Deno.test("a line that keep will move has no price, and without keep it has", async () => {
  for (const [parts, expected] of [[undefined, /tokens cached/], [["report"], /system prompt changed/]]) {
    await using pi = await start({ files, parts });
    await converse(pi);
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
    assert.match(await state(pi), expected);
  }
});

Deno.test("/system-pin diff shows the bytes of the last break, which no entry of ours holds", async () => {
  await using pi = await start({ files, parts: ["report"], orders: { force: "$PROMPT\n\nIt is noon." } });
  await pi.prompt(TOOL_OUTPUT);
  assert.match(await pi.command("/system-pin diff"), /No request has broken/);
  pi.order({ force: "$PROMPT\n\nIt is \x1b[2Jnight." });
  await pi.prompt();
  assert.match(
    await pi.command("/system-pin diff"),
    /^system prompt rewritten[^]*\n- It is noon\.\n\+ It is \\u001b\[2Jnight\.$/,
  );
  assert.doesNotMatch(JSON.stringify(pi.entries.filter(({ customType }) => customType)), /noon|night/);

  await pi.edit("project/AGENTS.md", OVERWRITTEN);
  await pi.prompt();
  assert.match(await pi.command("/system-pin diff"), /^AGENTS.md changed[^]*\n- Rule 0: .*\n\+ Law 0: /);
});

Deno.test("plan mode's tools are all named, and its saved message is not called unsaved", since("1.10.0"), async () => {
  await using pi = await start({ extensions: [example("plan-mode")] });
  await pi.prompt(TOOL_OUTPUT);
  await pi.command("/plan");
  await pi.prompt();
  assert.match(warnings(pi).join(), /tools added: grep, find, ls.*; removed: edit, write/);
  await pi.command("/plan");
  await pi.prompt();
  await pi.prompt();
  assert.doesNotMatch(await viewOf(pi), /unsaved/);
  assert.match(await pi.command("/system-pin help"), /\/system-pin diff +Show what last broke the cache/);
});
