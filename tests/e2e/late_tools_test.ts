// Tools that come and go. Each scenario also runs without the package, where it breaks the cache.

import assert from "node:assert/strict";
import { mcpFiles } from "../support/mcp.ts";
import { ALL_APIS, breaks, call, example, MID_CONVERSATION, newHeads, start, TAKES_TOOLS, use } from "../support/pi.ts";
import { TOOL_OUTPUT } from "../support/samples.ts";
import { twins } from "../support/twins.ts";
import { FLAWED, since } from "../support/versions.ts";

const parts = ["pin", "keep", "lateTools", "report"];
const HAS_MCP = since("1.0.0");

/** Whenever pi alone declares a tool anew, our request of the same turn has its whole definition. */
function assertNoBreak({ ours, alone }) {
  assert(breaks(alone.requests).length > 0);
  assert.deepEqual([breaks(ours.requests), ours.notices], [[], []]);
  assert.deepEqual(ours.requests.map(({ roles }) => roles), alone.requests.map(({ roles }) => roles));
  for (const position of newHeads(alone.requests)) {
    const before = JSON.stringify(alone.requests[position - 2].declarations);
    for (const declaration of alone.requests[position - 1].declarations) {
      const { name, description, parameters } = declaration.function ?? declaration;
      if (before.includes(JSON.stringify(declaration)) || !declaration.function) continue;
      const request = ours.requests[position - 1];
      const inHead = JSON.stringify(request.declarations).includes(JSON.stringify(declaration));
      assert(inHead || request.text.includes(JSON.stringify({ name, description, parameters })), name);
    }
  }
}

for (
  const setup of [
    ...ALL_APIS.filter((api) => api !== "pi-messages").map((api) => ({ api })),
    ...FLAWED.map((version) => ({ version })),
  ]
) {
  Deno.test(`${setup.api ?? setup.version}: a loader activates a tool in mid-run, and it goes and returns`, async () => {
    const runs = await twins({ parts, ...setup, files: { "project/found.txt": "" } }, async (pi) => {
      const [on, off] = [call("work", { on: ["ls"] }), call("work", { off: ["ls"] })];
      await pi.prompt(TOOL_OUTPUT, on, use("ls", { path: "." }), off, on, use("ls"));
      await pi.restart();
      await pi.prompt();
      const results = pi.entries.filter(({ message }) => message?.toolName === "ls");
      assert.deepEqual(results.map(({ message }) => message.content[0].text), ["found.txt", "found.txt"]);
    });
    assertNoBreak(runs);
    const { requests } = runs.ours;
    assert.match(requests[1].newest, /^done\n<prompt_update>[^]*- ls: List[^]*"name":"ls","description":"List/);
    assert.match(requests[3].newest, /"ls" is not available/);
    assert.match(requests[4].newest, /"ls" is available again/);
    assert(JSON.stringify(requests.at(-1).items).split('"name":"call_tool"').length > 2);
  });
}

for (const api of ALL_APIS) {
  Deno.test(`${api}: call_tool's schema goes out whole and is never strict, beside strict tools`, async () => {
    const model = { compat: { supportsStrictMode: true, supportsStrictTools: true } };
    const { ours, alone } = await twins({ api, parts, model, orders: { force: "Be brief." } }, (pi) => pi.prompt());
    const [{ declarations }] = ours.requests;
    assert.deepEqual(declarations.slice(0, -1).length, alone.requests[0].declarations.length);
    const relay = JSON.stringify(declarations.at(-1));
    assert(
      relay.includes('"arguments":{"type":"object","additionalProperties":true}') && !relay.includes('"strict":true'),
    );
    assert(relay.length < 400, "It takes more than 100 tokens");
  });
}

for (const [kind, model] of Object.entries({ "a folding model": {}, "one that takes added tools": TAKES_TOOLS })) {
  Deno.test(`with lateTools unset, ${kind} gets pi's own requests as tools come and are redefined`, async () => {
    const options = { model, settings: { systemPin: { trim: false } }, extensions: [redefiner] };
    const { ours, alone } = await twins(options, async (pi) => {
      await pi.prompt(TOOL_OUTPUT, call("work", { on: ["ls"] }));
      await pi.command("/redefine New.");
      await pi.prompt();
    });
    assert.deepEqual(ours.requests.map(({ raw }) => raw), alone.requests.map(({ raw }) => raw));
  });
}

Deno.test("tool_search loads two deferred MCP tools in turn", HAS_MCP, async () => {
  const files = mcpFiles("deferred", { more: true });
  const runs = await twins({ parts, files, puppet: false }, async (pi) => {
    const search = (query) => call("tool_search", { query, limit: 1 });
    await pi.prompt(
      TOOL_OUTPUT,
      search("find"),
      use("mcp__tickets__find"),
      search("close"),
      use("mcp__tickets__close", { id: 7 }),
    );
    const results = pi.entries.filter(({ message }) => message?.toolName?.startsWith("mcp__"));
    assert.deepEqual(results.map(({ message }) => message.content[0].text), ["find {}", 'close {"id":7}']);
  });
  assertNoBreak(runs);
});

Deno.test("an MCP server adds a tool and redefines another", HAS_MCP, async () => {
  const runs = await twins({ parts, files: mcpFiles("direct") }, async (pi) => {
    await pi.awaitTool("mcp__tickets__find");
    await pi.prompt(TOOL_OUTPUT);
    const change = () => {
      pi.box.write("tickets.json", { description: "Finds two.", more: true });
      return call("mcp__tickets__find");
    };
    await pi.prompt(
      "Find.",
      change,
      call("work", { awaitTool: "mcp__tickets__close" }),
      use("mcp__tickets__close", { id: 7 }),
    );
    assert.match(pi.requests.at(-1).newest, /close \{"id":7\}/);
  });
  assert(breaks(runs.alone.requests).length > 0);
  assert.deepEqual(breaks(runs.ours.requests), []);
  assert.match(runs.ours.requests[3].text, /"description":"Finds two\."[^]*"name":"mcp__tickets__close"/);
});

Deno.test("pi's dynamic-tools example adds a tool", async () => {
  const runs = await twins({ parts, puppet: false, extensions: [example("dynamic-tools.ts")] }, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    await pi.command("/add-echo-tool shout");
    assert.equal((await pi.prompt("Shout.", use("shout", { message: "hi" }))).newest, "[shout] hi");
  });
  assertNoBreak(runs);
});

const MODES = {
  "plan-mode/index.ts": ["/plan", "/plan", "/plan", "/plan"],
  "preset.ts": ["/preset look", "/preset build", "/preset look", "/preset build"],
};
const presets = {
  look: { tools: ["read", "grep", "find", "ls"], instructions: "Only look." },
  build: { tools: ["read", "bash", "edit", "write"], instructions: "Build it." },
};

for (const [name, commands] of Object.entries(MODES)) {
  Deno.test(`pi's ${name} example never changes the head`, async () => {
    const options = { parts, puppet: false, extensions: [example(name)], files: { "agent/presets.json": presets } };
    const { ours, alone } = await twins(options, async (pi) => {
      await pi.prompt(TOOL_OUTPUT);
      for (const command of commands) {
        await pi.command(command);
        await pi.prompt();
      }
    });
    assert.deepEqual([newHeads(alone.requests), newHeads(ours.requests)], [[2, 3, 4, 5], []]);
  });
}

function redefiner(pi) {
  const execute = () => Promise.resolve({ content: [{ type: "text", text: "ran" }] });
  const define = (description) =>
    pi.registerTool({ name: "probe", description, parameters: { type: "object" }, execute });
  define("Old.");
  pi.registerCommand("redefine", { handler: (description) => Promise.resolve(define(description)) });
}

for (const [level, model] of Object.entries({ "only additions": TAKES_TOOLS, "no tools": MID_CONVERSATION })) {
  Deno.test(`where ${level} go in place, a redefined tool is relayed and pi's patches stay`, async () => {
    const { ours, alone } = await twins({ parts, model, extensions: [redefiner] }, async (pi) => {
      await pi.prompt(TOOL_OUTPUT);
      pi.order({ sections: { clock: "Noon." } });
      await pi.prompt();
      await pi.command("/redefine New.");
      assert.equal((await pi.prompt("Probe.", use("probe"))).newest, "ran");
    });
    assert.deepEqual([breaks(alone.requests), breaks(ours.requests)], [[3], []]);
    assert.match(ours.requests[2].raw, /"name":"call_tool"/);
    assert.match(ours.requests[2].newest, /"description":"New\."/);
  });
}

Deno.test("code that names a late tool is no failed call, in a model that has just relayed one", async () => {
  await using pi = await start({ parts, insist: ["lateTools"] });
  await pi.prompt(TOOL_OUTPUT, call("work", { on: ["ls"] }), use("ls"), { text: "Write `await ls(path)` there." });
  await pi.prompt();
  assert.deepEqual(breaks(pi.requests), []);
});

Deno.test("a guard in an earlier message_end handler sees the real call", async () => {
  const guard = (pi) =>
    pi.on("message_end", ({ message }) => {
      if (message.role !== "assistant") return;
      const defuse = (block) =>
        block.name === "ls" ? { ...block, name: "work", arguments: { output: "Refused." } } : block;
      return { message: { ...message, content: message.content.map(defuse) } };
    });
  await using pi = await start({ parts, insist: ["lateTools"], extensions: [guard], last: true });
  const { newest } = await pi.prompt(TOOL_OUTPUT, call("work", { on: ["ls"] }), use("ls"));
  assert.deepEqual([newest, pi.saved("relay").length], ["Refused.", 1]);
});
