import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { hosted, pause } from "../support/hosted.ts";
import { fileOfPi } from "../support/launch.ts";
import { mcpFiles } from "../support/mcp.ts";
import { APIS, breaks, call, start } from "../support/pi.ts";
import { AGENTS_MD, TOOL_OUTPUT } from "../support/samples.ts";
import { twins } from "../support/twins.ts";
import { CURRENT, since } from "../support/versions.ts";

const readReport = async (pi) => JSON.parse(await pi.command("/system-pin json"));
const causesIn = async (pi) => (await readReport(pi)).findings.map(({ request, cause }) => ({ request, ...cause }));
const warnings = (pi) => pi.notices.filter((text) => text.includes("Cache break"));
const work = call("work", { output: TOOL_OUTPUT });

/** Plays the extension that the newest prompt names, from then on. */
function meddler(pi) {
  let habit;
  pi.on("before_agent_start", ({ prompt }) => void (habit = prompt.match(/^\w+(?=!)/)?.[0] ?? habit));
  pi.on("context", ({ messages }) => {
    const text = [{ type: "text", text: "Meddled." }];
    const results = messages.filter(({ role }) => role === "toolResult");
    if (habit === "Shorten") results.slice(0, -1).forEach((result) => result.content = text);
    if (habit === "Decorate") messages.findLast(({ role }) => role === "user").content.push(...text);
    if (habit === "Append") messages.push({ role: "user", content: text, timestamp: 1 });
    return { messages };
  });
}

for (const api of APIS) {
  Deno.test(`${api}: report names a tool activated mid-run, and each kind of edit to messages`, async () => {
    await using pi = await start({ api, parts: ["keep", "report"], extensions: [meddler] });
    await pi.prompt(TOOL_OUTPUT, call("work", { on: ["grep"], output: TOOL_OUTPUT }));
    await pi.prompt("Shorten!", work, work);
    const rewritten = { kind: "message-rewritten", role: "tool", tool: "work", extensions: ["<inline:3>"] };
    assert.deepEqual(await causesIn(pi), [
      { request: 2, kind: "tool-added", tool: "grep" },
      { request: 4, ...rewritten, position: 3 },
      { request: 5, ...rewritten, position: 7 },
    ]);
    assert.deepEqual(breaks(pi.requests), [2, 4, 5]);
    assert.equal(warnings(pi).length, 2);
    assert.match(warnings(pi)[1], /old message rewritten: message 3 \(work result\)/);
    assert.doesNotMatch(JSON.stringify(pi.saved("break")), /Meddled|Line 1/);

    for (const [habit, kind, position] of [["Decorate", "message-reverted", 1], ["Append", "message-unsaved", 2]]) {
      await pi.rpc.send("new_session");
      await pi.prompt(`${habit}!`);
      await pi.prompt();
      assert.deepEqual(await causesIn(pi), [{ request: 2, kind, role: "user", position }]);
    }
  });
}

Deno.test("report names the tool that an MCP server redefines", since("0.99.0"), async () => {
  await using pi = await start({ parts: ["report"], files: mcpFiles("direct") });
  await pi.awaitTool("mcp__tickets__find");
  pi.box.write("tickets.json", { description: "Finds two." });
  await pi.prompt(TOOL_OUTPUT, call("mcp__tickets__find"));
  await pi.awaitTool("Finds two.");
  await pi.prompt();
  const [request] = breaks(pi.requests);
  assert.deepEqual(await causesIn(pi), [{ request, kind: "tool-redefined", tool: "mcp__tickets__find" }]);
});

async function editAndForce(pi, rules = ["Use tabs.", "Use spaces."]) {
  await pi.prompt(TOOL_OUTPUT);
  for (const rule of rules) {
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${rule}`);
    await pi.prompt();
  }
  pi.order({ force: "$PROMPT\n\nIt is noon." });
  await pi.prompt();
}

for (const reportsCache of [true, false]) {
  const server = reportsCache ? "the provider's figures" : "estimates where the server reports no cached tokens";
  Deno.test(`with keep off, report names an edited file and a forced prompt, with ${server}`, async () => {
    await using pi = await start({
      parts: ["report"],
      server: { silent: !reportsCache },
      files: { "project/AGENTS.md": AGENTS_MD },
    });
    await editAndForce(pi);
    const { findings } = await readReport(pi);
    const edit = { kind: "section", section: "project_context", file: pi.box.path("project/AGENTS.md") };
    const forced = { kind: "forced-prompt", section: "", added: true };
    assert.deepEqual(findings.map(({ cause }) => cause), [{ ...edit, added: true }, edit, forced]);
    assert(findings.every(({ tokens, estimated }) => tokens > 7000 && estimated === !reportsCache));
    const [ofFile, ofForced, ...others] = warnings(pi);
    assert.match(ofFile, /AGENTS.md changed/);
    assert.match(ofForced, /system prompt rewritten/);
    assert.deepEqual(others, []);

    const view = await pi.command("/system-pin");
    assert.match(view, /AGENTS.md changed/);
    assert.match(view, /system prompt rewritten\n +Remove "keep": false/);
    assert.match(view, reportsCache ? /Misses +3/ : /may not report cached tokens[^]*~ marks an estimate/);
    await pi.restart();
    assert.equal(await pi.command("/system-pin"), view);
  });
}

Deno.test("report never changes a request, and none of it reaches the model", async () => {
  const { ours, alone } = await twins({ parts: ["report"], files: { "project/AGENTS.md": AGENTS_MD } }, async (pi) => {
    await editAndForce(pi);
    if (pi.options.parts) await pi.command("/system-pin");
    await pi.prompt();
  });
  assert.deepEqual(ours.requests.map(({ raw }) => raw), alone.requests.map(({ raw }) => raw));
});

Deno.test("moves are expected, misses without a change are not blamed, and totals equal pi's", async () => {
  await using pi = await start();
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt("Evicted.", { evicted: true });
  await pi.prompt("Cached.");
  await pi.prompt("Evicted again.", { evicted: true });
  await pi.restart({}, () => pi.rewrite((all) => all.forEach(({ message }) => message && (message.timestamp -= 36e5))));
  await pi.prompt("Back from lunch.", { evicted: true });
  await pi.switchModel("two");
  await pi.prompt("A dead end.");
  await pi.tree("A dead end.");
  await pi.prompt();
  await pi.compact();
  await pi.prompt();

  const { findings, misses } = await readReport(pi);
  assert.deepEqual(findings.map(({ request, cause: { kind }, expected }) => ({ request, kind, expected })), [
    { request: 4, kind: "unknown", expected: false },
    { request: 5, kind: "idle", expected: false },
    { request: 6, kind: "model-switch", expected: true },
    { request: 7, kind: "tree", expected: true },
  ]);
  assert.deepEqual(warnings(pi), []);
  assert.match(
    await pi.command("/system-pin all"),
    /no change seen, at a new prompt, with nothing cached[^]*Suspects: /,
  );

  const { computeCacheWaste } = await import(pathToFileURL(fileOfPi(CURRENT, "dist/core/cache-stats.js")));
  const waste = computeCacheWaste(pi.entries, { getModel: () => ({ cost: { cacheRead: 0.3 } }) });
  assert.deepEqual(misses, { count: 3, tokens: waste.missedTokens, cost: waste.missedCost });
  assert.equal(waste.missCount, 3);
});

Deno.test("report says that nothing broke when keep held a change, and what that saved", async () => {
  await using pi = await start({ files: { "project/AGENTS.md": AGENTS_MD } });
  assert.match(await pi.command("/system-pin"), /No requests yet/);
  await editAndForce(pi, ["Use tabs.", "Use tabs.\nBe brief."]);
  const view = await pi.command("/system-pin");
  assert.match(view, /keep on, with 3 notes/);
  assert.match(view, /Misses +none\nSaved +~\d+k tokens.* by avoiding 3 misses\nNothing broke the cache\./);
  assert.match(await pi.command("/system-pin stats"), /Unknown subcommand "stats".*json.*refresh/);
});

Deno.test("report infers causes in a session from before the install, and skips a damaged entry", async () => {
  await using pi = await start({ parts: false, files: { "project/AGENTS.md": AGENTS_MD } });
  await pi.prompt(TOOL_OUTPUT);
  await pi.edit("project/AGENTS.md", "Use tabs.");
  await pi.prompt();
  await pi.tools({ on: ["grep"] });
  await pi.prompt();
  await pi.restart({ parts: undefined }, () =>
    pi.rewrite((entries) => {
      const { id, timestamp } = entries.at(-1);
      entries.push({ type: "custom", customType: "system-pin.break", id: "x", parentId: id, timestamp, data: 7 });
    }));
  const view = await pi.command("/system-pin");
  assert.match(view, /#2 AGENTS.md changed in section project_context \(inferred\)/);
  assert.match(view, /#3 tool added: grep \(inferred\)/);
});

Deno.test("the saving is close to what pi alone read again, and is not claimed without a hit", async () => {
  const results = [];
  for (const options of [{ parts: false }, { parts: ["keep", "report"] }, { server: { silent: true } }]) {
    await using pi = await start(options);
    await pi.prompt(TOOL_OUTPUT);
    pi.order({ sections: { clock: "Noon." } });
    const { read } = pi.server.readings.get(await pi.prompt());
    results.push(options.parts === false ? read : (await readReport(pi)).saved.tokens);
  }
  const [alone, saved, unseen] = results;
  assert(Math.abs(saved / alone - 1) < 0.1, `${results}`);
  assert.equal(unseen, 0);
});

Deno.test("the screen opens with the cache, and only its long form names the parts that ask nothing", async () => {
  await using pi = await start(hosted());
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  const view = await pi.command("/system-pin");
  assert.match(view, /^Now +~\S+ tokens cached for another 5 min\n/);
  assert.doesNotMatch(view, /\b(trim|pin|keep|summary|warm|report|llama|head|read)\b/i);
  assert.match(await pi.command("/system-pin all"), /trim on[^]*keep on[^]*llama\.cpp[^]*report on/);
  assert(Object.values((await readReport(pi)).parts).every((text) => typeof text === "string" && text));
});

Deno.test("the costliest come in order, without what was asked for or went well", async () => {
  await using pi = await start({ ...hosted(), settings: { compaction: { enabled: false, keepRecentTokens: 1 } } });
  await pi.prompt(TOOL_OUTPUT);
  for (let count = 0; count < 3; count++) await pi.prompt("Evicted.", { evicted: true });
  await pi.prompt(TOOL_OUTPUT);
  await pause(pi, 600);
  await pi.prompt(TOOL_OUTPUT);
  await pi.switchModel("two");
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  await pi.compact();
  assert.equal((await readReport(pi)).overheads.at(-1).fromCache, true);
  const [, costliest] = (await pi.command("/system-pin")).split("Costliest");
  assert.deepEqual([...costliest.matchAll(/^ {2}\S.*\n +(?:#\d+ )?(\w+)/gm)].map(([, word]) => word), ["idle", "no"]);
});

Deno.test("help fits 80 columns, and says how long keepalive lasts and which settings spend money", async () => {
  await using pi = await start();
  const help = await pi.command("/system-pin help");
  assert.match(help, /keepalive .*until pi quits, \/new too/);
  assert.match(help, /global settings\.json[^]*"keepalive": true[^]*"compactWhenIdle": true/);
  assert.deepEqual(help.split("\n").filter((line) => line.length > 78), []);
});

Deno.test("advice on a pause leaves out a setting that is on in the user's own file, and not in a project's", async () => {
  const systemPin = { compactWhenIdle: true };
  const viewAfterPause = async (options) => {
    await using pi = await start({ ...hosted(), ...options });
    await pi.prompt(TOOL_OUTPUT.repeat(5));
    await pi.restart(
      {},
      () => pi.rewrite((all) => all.forEach(({ message }) => message && (message.timestamp -= 1e7))),
    );
    await pi.prompt("Back.", { evicted: true });
    return await pi.command("/system-pin");
  };
  assert.match(await viewAfterPause({ files: { "project/.pi/settings.json": { systemPin } } }), /compactWhenIdle/);
  const view = await viewAfterPause({ settings: { systemPin } });
  assert.match(view, /\/compact before/);
  assert.doesNotMatch(view, /compactWhenIdle/);
});
