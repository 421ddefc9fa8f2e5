// Calls through call_tool.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { breaks, call, start, use } from "../support/pi.ts";
import { TOOL_OUTPUT } from "../support/samples.ts";
import { since, VERSIONS } from "../support/versions.ts";

const parts = ["pin", "keep", "lateTools"];
const relay = (args) => call("call_tool", args);
const listSavedCalls = (pi) =>
  pi.entries.flatMap(({ message }) => message?.role === "assistant" ? message.content : []).filter(({ type }) =>
    type === "toolCall"
  );
const listSentCalls = ({ items }) => items.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function));

function echo(pi) {
  pi.registerTool({
    name: "echo",
    description: "Repeats a word",
    parameters: { type: "object", properties: { word: { type: "string" } }, required: ["word"] },
    execute: (_id, { word }) => Promise.resolve({ content: [{ type: "text", text: `Echo: ${word}` }] }),
  });
  pi.on("session_start", (_event, ctx) => {
    const wasOn = JSON.stringify(ctx.sessionManager.getBranch()).includes("Repeats a word");
    if (!wasOn) pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "echo"));
  });
}

/** A session in which `echo` is a late tool. */
async function startLate({ extensions = [], opening = TOOL_OUTPUT, ...options } = {}) {
  const pi = await start({ parts, extensions: [echo, ...extensions], ...options });
  await pi.prompt(opening);
  await pi.tools({ on: ["echo"] });
  return pi;
}

for (const last of [false, true]) {
  Deno.test(`a gate loaded ${last ? "before" : "after"} us, and the session, see the real tool`, async () => {
    const gate = (pi) =>
      pi.on("tool_call", ({ toolName, input }) => input.word === "no" && { block: true, reason: `No ${toolName}.` });
    await using pi = await startLate({ last, extensions: [gate] });
    const calls = [
      relay({ name: "echo", arguments: { word: "no" } }),
      relay({ name: "echo", arguments: { word: "yes" } }),
      call("echo", { word: "direct" }),
    ];
    const request = await pi.prompt("All at once.", { calls: calls.flatMap(({ calls }) => calls) });
    assert.equal(request.newest, "No echo.\nEcho: yes\nEcho: direct");
    assert.deepEqual(listSavedCalls(pi).map(({ name, arguments: { word } }) => `${name} ${word}`), [
      "echo no",
      "echo yes",
      "echo direct",
    ]);
    assert.deepEqual(listSentCalls(request).map(({ name }) => name), ["call_tool", "call_tool", "echo"]);
    assert.deepEqual(pi.events.filter(({ type }) => type === "tool_execution_start").map(({ toolName }) => toolName), [
      "echo",
      "echo",
      "echo",
    ]);
  });
}

Deno.test("relayed calls last through resume, /tree, a fork, another model, a compaction and removal", async () => {
  await using pi = await startLate();
  const shout = async (text) =>
    assert.equal((await pi.prompt(text, use("echo", { word: text }))).newest, `Echo: ${text}`);
  const namesSent = () => [...new Set(listSentCalls(pi.requests.at(-1)).map(({ name }) => name))];
  await shout("one");
  const base = pi.requests.at(-1);
  await pi.restart();
  await shout("two");
  await pi.tree("two");
  await shout("three");
  await pi.fork("three");
  await shout("four");
  assert(pi.requests.slice(2).every(({ bytes }) => bytes.startsWith(base.bytes)));

  const before = pi.requests.at(-1);
  await pi.switchModel("two");
  await shout("five");
  assert.deepEqual(namesSent(), ["echo"]);
  await pi.switchModel("one");
  assert((await pi.prompt()).bytes.startsWith(before.bytes));

  await pi.restart({ parts: false });
  await shout("six");
  assert.doesNotMatch(pi.requests.at(-1).raw, /call_tool/);
  await pi.restart({ parts });
  await pi.compact();
  await shout("seven");
  assert.deepEqual(namesSent(), ["echo"]);
});

Deno.test("arguments in a string, beside the name, missing or wrapped twice are read as meant, and replayed as written", async () => {
  await using pi = await startLate();
  const forms = [
    [{ name: "echo", arguments: '{"word":"a"}' }, "Echo: a"],
    [{ word: "b", name: "echo" }, "Echo: b"],
    [{ arguments: { word: "c" }, name: "echo" }, "Echo: c"],
    [{ name: "work" }, "done"],
    [{ name: "echo", arguments: { name: "echo", arguments: { word: "d" } } }, "Echo: d"],
    [{ name: "echo", arguments: '{"name":"echo","arguments":{"word":"e"}}' }, "Echo: e"],
    [{ name: "call_tool", arguments: { name: "echo", arguments: { word: "f" } } }, "Echo: f"],
    [{ name: "echo", arguments: { name: "other", arguments: {}, word: "g" } }, "Echo: g"],
  ];
  for (const [args, result] of forms) assert.equal((await pi.prompt("Go on.", relay(args))).newest, result);
  assert.deepEqual(
    listSentCalls(await pi.prompt()).map((call) => call.arguments),
    forms.map(([args]) => JSON.stringify(args)),
  );
  assert.deepEqual(breaks(pi.requests), []);
});

Deno.test("a wrong call gets an error that the model can act on, and runs nothing", async () => {
  await using pi = await startLate();
  await pi.tools({ off: ["write"] });
  const write = { path: "made.txt", content: "x" };
  const wrong = [
    [{ name: "nope", arguments: {} }, /no tool "nope" is available.*The tools are: read, bash, edit, work, echo\.$/],
    [{ name: "write", arguments: write }, /no tool "write" is available/],
    [{ name: "call_tool", arguments: { name: "write", arguments: write } }, /no tool "write" is available/],
    [{ name: "call_tool", arguments: {} }, /no tool "call_tool" is available/],
    [{ arguments: {} }, /"name" must be the name of a tool/],
    [{ name: "echo", arguments: "{word" }, /"arguments" must be a JSON object/],
    [{ name: "echo", arguments: ["a"] }, /"arguments" must be a JSON object/],
    [{ name: "echo" }, /Validation failed for tool "echo"[^]*word/],
  ];
  for (const [args, error] of wrong) {
    await pi.prompt("Go on.", relay(args), relay({ name: "echo", arguments: { word: "right" } }));
    assert.match(pi.requests.at(-2).newest, error);
  }
  assert(!existsSync(pi.box.path("project/made.txt")));
  assert.deepEqual(breaks(pi.requests), []);
});

for (const version of VERSIONS) {
  Deno.test(`on pi ${version}, the user sees the same error for a wrong call as the model`, async () => {
    await using pi = await startLate({ version });
    const { newest } = await pi.prompt("Go on.", relay({ name: "nope", arguments: {} }));
    assert.match(newest, /^Nothing was run: no tool "nope"/);
    assert.equal(pi.events.find(({ type }) => type === "tool_execution_end").result.content[0].text, newest);
    assert.doesNotMatch(JSON.stringify([pi.events, pi.entries]), /call_tool not found/);
  });
}

Deno.test("a hidden tool is out of reach, and is defined in no note", since("1.3.0"), async () => {
  const hider = (pi) =>
    pi.registerTool({
      name: "hider",
      description: "Hides tools",
      parameters: { type: "object" },
      execute() {},
      prepareLoadout: () => ({ hiddenDeclarations: ["write", "echo"] }),
    });
  await using pi = await start({ parts, extensions: [echo, hider] });
  await pi.prompt(
    TOOL_OUTPUT,
    relay({ name: "write", arguments: { path: "made.txt", content: "x" } }),
    call("work", { on: ["echo"] }),
  );
  assert.match(pi.requests[1].newest, /no tool "write" is available/);
  assert(!existsSync(pi.box.path("project/made.txt")));
  assert.doesNotMatch(pi.requests[2].raw, /Repeats a word/);
});

Deno.test("after two wrong calls in a row, the tool is declared", async () => {
  await using pi = await startLate();
  const request = await pi.prompt("Echo.", relay({ name: "echo" }), relay({ name: "eco" }));
  assert.deepEqual([request.tools.slice(-1), breaks(pi.requests), pi.saved("head").at(-1).reason], [
    ["echo"],
    [4],
    "relay-failed",
  ]);
});

const TEXTS = [
  [true, '{"name": "echo", "arguments": {"word": "a"}}'],
  [true, '<tool_call>\n{"name":"call_tool","arguments":{"name":"other"'],
  [true, 'I will call `call_tool` with {"word": "a"}.'],
  [true, '```python\necho(word="a")\n```'],
  [true, "<function=echo>\n<parameter=word>a</parameter>"],
  [false, "I used echo (through call_tool), and it said a."],
  [false, 'Run shell.echo(1), or send {"name": "echoes"}.'],
];

for (const [isCall, text] of TEXTS) {
  Deno.test(`the reply ${JSON.stringify(text)} ${isCall ? "ends the relay" : "is no call"}`, async () => {
    await using pi = await startLate();
    await pi.prompt("Echo.", { text });
    const { tools } = await pi.prompt();
    assert.deepEqual([tools.at(-1), breaks(pi.requests)], isCall ? ["echo", [3]] : ["call_tool", []]);
  });
}

Deno.test("a model that has failed at the relay gets no call_tool until a refresh", async () => {
  await using pi = await startLate();
  await pi.prompt("Echo.", { text: 'echo(word="a")' });
  await pi.prompt();
  await pi.compact();
  assert(!(await pi.prompt()).tools.includes("call_tool"));
  await pi.command("/system-pin refresh");
  assert((await pi.prompt()).tools.includes("call_tool"));
});

Deno.test("with lateTools unset, a head that has call_tool goes on relaying, and the next head lacks it", async () => {
  await using pi = await startLate();
  await pi.prompt();
  await pi.restart({ parts: undefined, settings: { systemPin: { trim: false } } });
  await pi.tools({ on: ["ls"] });
  const { newest } = await pi.prompt("Echo.", use("ls"), use("echo", { word: "a" }));
  assert.deepEqual([newest, breaks(pi.requests)], ["Echo: a", []]);
  await pi.command("/system-pin refresh");
  assert.doesNotMatch((await pi.prompt()).raw, /call_tool/);
});

const ownRelay = (pi) =>
  pi.registerTool({
    name: "call_tool",
    description: "Mine",
    parameters: { type: "object" },
    execute: () => Promise.resolve({ content: [{ type: "text", text: "Mine ran." }] }),
  });
const toolFilter = (pi) =>
  pi.on("before_provider_request", ({ payload }) => ({ ...payload, tools: payload.tools.slice(1) }));

const DECLARED = {
  "little to read again": { opening: "Hello." },
  "lateTools unset": { parts: undefined },
  "lateTools false": { parts: ["keep"] },
  "an extension that filters the head's tools": { extensions: [toolFilter], last: true },
  "a call_tool of the user's own": { extensions: [ownRelay] },
};

for (const [name, options] of Object.entries(DECLARED)) {
  Deno.test(`with ${name}, a new tool is declared in a new head`, async () => {
    await using pi = await startLate(options);
    const { tools, text } = await pi.prompt();
    assert(tools.includes("echo") && !text.includes("prompt_update"));
  });
}

const CONSTRAINTS = {
  "a strict schema": { type: "json_schema", strict: "require" },
  "a grammar": { type: "grammar", variants: { openai_regex: "[a-z]+" } },
};

const constrained = (pi) =>
  pi.registerCommand("add", {
    handler: (sampling) =>
      Promise.resolve(pi.registerTool({
        name: "spell",
        description: "Spells a word",
        parameters: { type: "object", properties: { word: { type: "string" } }, required: ["word"] },
        constrainedSampling: JSON.parse(sampling),
        execute: (_id, { word }) => Promise.resolve({ content: [{ type: "text", text: [...word].join("-") }] }),
      })),
  });

for (const [name, sampling] of Object.entries(CONSTRAINTS)) {
  Deno.test(`a late tool that needs ${name} is declared`, async () => {
    await using pi = await start({ parts, model: { compat: { supportsStrictMode: true } }, extensions: [constrained] });
    await pi.prompt(TOOL_OUTPUT);
    await pi.command(`/add ${JSON.stringify(sampling)}`);
    const { tools, newest } = await pi.prompt("Spell.", use("spell", { word: "pin" }));
    assert.deepEqual([newest, breaks(pi.requests), tools.includes("spell")], ["p-i-n", [2], true]);
  });
}

Deno.test("a call_tool of the user's own is left alone, also one that comes after ours", async () => {
  await using pi = await startLate();
  await pi.prompt();
  await pi.restart({ extensions: [echo, ownRelay] });
  await pi.tools({ on: ["call_tool"] });
  const { declarations, newest } = await pi.prompt("Call it.", relay({ name: "echo", arguments: { word: "a" } }));
  assert.deepEqual(
    declarations.filter((tool) => tool.function.name === "call_tool").map((tool) => tool.function.description),
    ["Mine"],
  );
  assert.equal(newest, "Mine ran.");
});

Deno.test("a provider that refuses call_tool gets pi's own head, and an outage costs nothing", async () => {
  await using refusing = await start({
    parts,
    server: { intercept: ({ raw }) => raw.includes("call_tool") && { status: 400 } },
  });
  for (let run = 0; run < 3; run++) await refusing.prompt();
  assert.deepEqual(refusing.requests.map(({ tools }) => tools.includes("call_tool")), [true, true, false]);

  await using pi = await start({ parts });
  for (const step of [{}, { status: 400 }, { status: 400 }, {}]) await pi.prompt("Go on.", step);
  assert.deepEqual(breaks(pi.requests), []);
});
