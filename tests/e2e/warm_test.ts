// These tests prefill a scripted server that calls itself llama.cpp. tests/servers has those for a real one.

import assert from "node:assert/strict";
import { call, onlyReads, Pi, start, UNPRICED } from "../support/pi.ts";
import { dropsReasoning } from "../support/quirks.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { FLAWED } from "../support/versions.ts";

const parts = ["trim", "pin", "keep", "warm", "report"];
const server = { name: "llama.cpp" };
const base = { parts, server, model: UNPRICED, settings: { compaction: { enabled: false, keepRecentTokens: 5000 } } };
const listPrefills = (pi) => pi.requests.filter(onlyReads);
const finished = (pi, count = 1) => pi.until("the prefill", () => pi.saved("warm").length === count);
const readFor = (pi, request) => pi.server.readings.get(request).read;

/** Only the scripted llama.cpp can be restarted. Any other server may have lost a resumed session anyway. */
function restartBoth(pi) {
  return pi.restart({}, () => pi.server.quirks.name && pi.server.restart());
}

async function converse(pi) {
  await pi.prompt(lines(100));
  await pi.prompt(TOOL_OUTPUT);
}

for (const version of [undefined, ...FLAWED]) {
  Deno.test(`after a compaction at the end of a run${version ? ` on pi ${version}` : ""}, a prompt waits for little`, async () => {
    const measureWait = async (on) => {
      await using pi = await start({
        ...base,
        version,
        parts: on,
        orders: { sections: { clock: "Noon." }, force: "$PROMPT\n\nCalm." },
        model: { ...UNPRICED, contextWindow: 30_000 },
        settings: { compaction: { enabled: true, keepRecentTokens: 5000, reserveTokens: 21_000 } },
      });
      await converse(pi);
      if (on === parts) await finished(pi);
      const seen = pi.requests.length;
      await pi.rpc.send("set_auto_compaction", { enabled: false });
      await pi.prompt();
      assert.match(pi.requests[seen].text, /A summary\.[^]*Go on\./);
      if (on === parts) assert.match(pi.statuses[0], /^prefilling ~7(\.\d)?k tokens$/);
      return readFor(pi, pi.requests[seen]);
    };
    const withWarm = await measureWait(parts);
    const withoutWarm = await measureWait(parts.filter((part) => part !== "warm"));
    assert(withWarm < 200, `With warm, the prompt read ${withWarm} tokens.`);
    assert(withoutWarm > 7000, `Without warm, the prompt read ${withoutWarm} tokens.`);
  });
}

/** Returns what each prompt but the first has read. */
async function reasonThrice(pi) {
  const reads = [];
  for (const text of ["One.", "Two.", "Three."]) {
    const first = pi.requests.length;
    await pi.prompt(text, { thinking: "Let me see.", ...call("work", { output: TOOL_OUTPUT }) });
    reads.push(readFor(pi, pi.requests[first]));
    await pi.rest();
  }
  return { second: reads[1], third: reads[2] };
}

Deno.test("llama.cpp is asked whether its template rewrites a run, so the first one is prefilled too", async () => {
  await using pi = await start({ ...base, server: { ...server, render: dropsReasoning } });
  const { second, third } = await reasonThrice(pi);
  assert(second < 200 && third < 200, `The prompts read ${second} and ${third} tokens.`);
  assert.deepEqual(pi.saved("warm").map(({ occasion }) => occasion), ["rewrite", "rewrite", "rewrite"]);
});

Deno.test("with true, another server gets a prefill once it has been seen to drop reasoning", async () => {
  await using pi = await start({ ...base, insist: ["warm"], server: { render: dropsReasoning } });
  const { second, third } = await reasonThrice(pi);
  assert(second > 7000, `The second prompt read ${second} tokens.`);
  assert(third < 200, `The third prompt read ${third} tokens.`);
});

Deno.test("a resumed session is prefilled, with its notes, after the server's restart", async () => {
  await using pi = await start(base);
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  await restartBoth(pi);
  pi.type();
  await finished(pi);
  assert(readFor(pi, await pi.prompt()) < 200);
  assert.equal(pi.statuses.at(-1), undefined);
});

Deno.test("a branch summary of pi's own is followed by a prefill", async () => {
  await using pi = await start(base);
  await converse(pi);
  await pi.prompt("A dead end.");
  await pi.tree("A dead end.", { summarize: true });
  await finished(pi);
  assert(readFor(pi, await pi.prompt()) < 200);
});

/** Compacts, and holds the prefill that follows until the returned function is called. */
async function holdPrefill(pi) {
  const { promise, resolve } = Promise.withResolvers();
  await converse(pi);
  pi.server.script.push(() => promise);
  await pi.compact();
  await pi.until("the prefill", () => listPrefills(pi).length === 1);
  return resolve;
}

const isWaiting = (pi) => pi.statuses.at(-1)?.startsWith("waiting for the");

Deno.test("a prompt waits for the prefill, visibly", async () => {
  await using pi = await start(base);
  const release = await holdPrefill(pi);
  const prompted = pi.prompt();
  await pi.until("the wait", () => isWaiting(pi));
  assert.equal(pi.requests.length, 3);
  release();
  assert(readFor(pi, await prompted) < 200);
});

Deno.test("a prefill that is never answered holds a prompt only for the user's timeout", async () => {
  await using pi = await start({ ...base, settings: { ...base.settings, retry: { provider: { timeoutMs: 3_000 } } } });
  (await holdPrefill(pi))({ hangs: true });
  assert.match((await pi.prompt("Still there?")).newest, /Still there\?/);
});

Deno.test("a prompt with another head ends the prefill, and is not held to the old one", async () => {
  await using pi = await start({ ...base, orders: { sections: { vault: "sk-123" } } });
  (await holdPrefill(pi))({ hangs: true });
  pi.order({});
  assert(!(await pi.prompt()).raw.includes("sk-123"));
  assert(!pi.statuses.some((text) => text?.startsWith("waiting")));
});

Deno.test("once a prompt has missed what was prefilled, nothing more is", async () => {
  const countPrefills = async ({ isEvicted }) => {
    await using pi = await start(base);
    for (let round = 0; round < 2; round++) {
      await converse(pi);
      await pi.compact();
      await pi.rest();
      if (isEvicted) pi.server.cache.clear();
    }
    return listPrefills(pi).length;
  };
  assert.equal(await countPrefills({ isEvicted: true }), 1);
  assert.equal(await countPrefills({ isEvicted: false }), 2);
});

const ENDINGS = {
  async Esc(pi) {
    const cancelled = pi.prompt("Cancelled.");
    await pi.until("the wait", () => isWaiting(pi));
    await pi.rpc.send("abort");
    await cancelled;
  },
  "a model switch": (pi) => pi.switchModel("two"),
  "/reload": (pi) => pi.reload(),
  "a new session": (pi) => pi.rpc.send("new_session"),
  "quitting": (pi) => pi.restart({ parts: ["keep"] }),
};

for (const [name, end] of Object.entries(ENDINGS)) {
  Deno.test(`${name} ends a prefill at once`, async () => {
    await using pi = await start(base);
    const release = await holdPrefill(pi);
    await end(pi);
    await pi.until("pi hung up", () => pi.server.open.size === 0);
    release();
    await pi.prompt();
    assert.deepEqual(pi.saved("warm"), []);
    assert.deepEqual(pi.notices, []);
  });
}

Deno.test("a failed prefill is quiet", async () => {
  await using pi = await start(base);
  (await holdPrefill(pi))({ status: 500 });
  await pi.prompt();
  assert.equal(listPrefills(pi).length, 1);
  assert.equal(pi.saved("warm")[0].failed, true);
  assert.deepEqual(pi.notices, []);
});

const inContext = (pi) =>
  pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("Line 7:", "[x]")) }));
const inPayload = (pi) =>
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("Line 7:", "[x]")));
const inBlocks = (pi) =>
  pi.on("before_provider_request", ({ payload: { messages: [head] } }) => {
    head.content = head.content.split("\n\n").map((text) => ({ type: "text", text }));
  });

const editsReply = (pi) =>
  pi.on("message_end", ({ message }) => ({ message: JSON.parse(JSON.stringify(message).replace('"ok"', '"sk-123"')) }));

const REDACTORS = {
  "a redactor of messages": { extensions: [inContext] },
  "an earlier redactor of payloads": { extensions: [inPayload], last: true },
  "a later redactor of payloads": { extensions: [inPayload] },
};

for (const [name, options] of Object.entries(REDACTORS)) {
  Deno.test(`beside ${name}, the prefill after a run is sent, and is redacted`, async () => {
    await using pi = await start({ ...base, ...options, server: { ...server, render: dropsReasoning } });
    await pi.prompt("Work.", { thinking: "Let me see.", ...call("work", { output: TOOL_OUTPUT }) });
    await pi.rest();
    const prefills = listPrefills(pi);
    assert.equal(prefills.length, 1);
    assert.match(prefills[0].raw, /Line 6:.*\[x].*Line 8:/);
    assert.doesNotMatch(prefills[0].raw, /Line 7:/);
    assert(readFor(pi, await pi.prompt()) < 200);
  });
}

const thinking = (defaultThinkingLevel) => ({ settings: { ...base.settings, defaultThinkingLevel } });

/** Each case has a prefill with its `setup` alone, and none once its `condition` is added. */
const SILENCES = {
  "a server that does not name itself": { condition: { server: {} } },
  "a server that has only been seen asleep": { condition: { server: { ...server, asleep: true } } },
  "a redactor of messages, even if set to true": {
    setup: { insist: ["warm"] },
    condition: { extensions: [inContext] },
  },
  "an earlier redactor of payloads": { setup: { last: true }, condition: { extensions: [inPayload] } },
  "a later redactor of payloads": { condition: { extensions: [inPayload] } },
  "a handler that splits the system prompt into blocks": { condition: { extensions: [inBlocks] } },
  "a reply that a handler has edited": { condition: { extensions: [editsReply] } },
  "a thinking budget": {
    setup: { api: "anthropic-messages", model: { ...UNPRICED, reasoning: true }, ...thinking("off") },
    condition: thinking("low"),
  },
  "a provider that caches up to a breakpoint, even if set to true": {
    setup: { server: {}, insist: ["warm"] },
    condition: { api: "anthropic-messages" },
  },
};

/** After a compaction or a restart there is no request to extend, so these prefills are rebuilt from the session. */
async function countRebuilt(options) {
  await using pi = await start({ ...base, ...options });
  await converse(pi);
  const turns = pi.requests.length;
  await pi.compact();
  await pi.rest();
  const afterCompaction = pi.requests.length - turns;
  await restartBoth(pi);
  pi.type();
  await pi.rest();
  return { turns, afterCompaction, afterRestart: pi.requests.length - turns - afterCompaction };
}

for (const [name, { setup, condition }] of Object.entries(SILENCES)) {
  Deno.test(`after a compaction or a restart, warm sends nothing with ${name}`, async () => {
    assert.deepEqual(await countRebuilt({ ...setup, ...condition }), { turns: 2, afterCompaction: 0, afterRestart: 0 });
    assert.deepEqual(await countRebuilt(setup), { turns: 2, afterCompaction: 1, afterRestart: 1 });
  });
}

Deno.test("a compaction that keeps next to nothing gets no prefill", async () => {
  const countPrefills = async (keepRecentTokens) => {
    await using pi = await start({ ...base, settings: { compaction: { keepRecentTokens } } });
    await converse(pi);
    await pi.compact();
    await pi.rest();
    return listPrefills(pi).length;
  };
  assert.equal(await countPrefills(1), 0);
  assert.equal(await countPrefills(5000), 1);
});

const gate = (pi) =>
  pi.on(
    "before_provider_request",
    ({ payload }, ctx) => void (JSON.stringify(payload).includes("Stop.") && ctx.abort()),
  );

/** Each comes between a conversation that has a note and a restart of pi. */
const CHANGES = {
  "an extension was installed": (pi) => pi.options.extensions = [gate, inContext],
  "images were blocked": (pi) => pi.options.settings = { ...base.settings, images: { blockImages: true } },
  "SYSTEM.md has changed": (pi) => pi.box.write("agent/SYSTEM.md", "A poet."),
  "the user has asked for a refresh": (pi) => pi.command("/system-pin refresh"),
  "a gate has stopped a prompt": (pi) => pi.prompt("Stop."),
};

async function countAfterResuming(change) {
  await using pi = await start({ ...base, extensions: [gate] });
  await pi.prompt(lines(100));
  await pi.edit("project/AGENTS.md", "Use tabs.");
  await pi.prompt(TOOL_OUTPUT);
  await change?.(pi);
  await restartBoth(pi);
  const layouts = pi.saved("layout");
  pi.type();
  await pi.rest();
  assert.deepEqual(pi.saved("layout"), layouts);
  return { requests: pi.requests.length, prefills: listPrefills(pi).length };
}

for (const [name, change] of Object.entries(CHANGES)) {
  Deno.test(`a resumed session is not prefilled if ${name} since the last request`, async () => {
    assert.deepEqual(await countAfterResuming(change), { requests: 2, prefills: 0 });
    assert.deepEqual(await countAfterResuming(), { requests: 3, prefills: 1 });
  });
}

Deno.test("a message that no request has held yet is not prefilled", async () => {
  const writer = (pi) =>
    pi.registerCommand("jot", { handler: (content) => pi.sendMessage({ customType: "jot", content, display: true }) });
  await using pi = await start({ ...base, extensions: [writer] });
  await converse(pi);
  await pi.command("/jot sk-123");
  await restartBoth(pi);
  pi.type();
  await finished(pi);
  assert.doesNotMatch(listPrefills(pi)[0].raw, /sk-123/);
  assert.match((await pi.prompt()).raw, /sk-123/);
});

Deno.test("what a handler filters out stays out, and the rest is prefilled with its headers and no autoload", async () => {
  const signer = (pi) => pi.on("before_provider_headers", ({ headers }) => void (headers["x-team"] = "blue"));
  await using pi = await start({ ...base, extensions: [signer], orders: { drop: "Only plan." } });
  await converse(pi);
  await pi.prompt("Only plan.");
  await pi.prompt();
  await pi.compact();
  await finished(pi);
  const [{ raw, headers }] = listPrefills(pi);
  assert.doesNotMatch(raw, /Only plan\./);
  assert.equal(headers.get("x-team"), "blue");
  assert.match(pi.server.log.findLast((line) => line.includes("completions")), /^POST .*\?autoload=false$/);
  assert(readFor(pi, await pi.prompt()) < 200);
});

Deno.test("set to true, warm acts on any server", async () => {
  await using pi = await start({ ...base, server: {}, insist: ["warm"], api: "openai-responses" });
  await converse(pi);
  await pi.compact();
  await finished(pi);
  assert(readFor(pi, await pi.prompt()) < 200);
});

Deno.test("warm sends nothing in print mode", async () => {
  const compaction = { enabled: true, keepRecentTokens: 5000, reserveTokens: 21_000 };
  const model = { ...UNPRICED, contextWindow: 30_000 };
  const options = { ...base, model, settings: { compaction }, orders: { linger: true } };
  await using printing = new Pi(options);
  await printing.print(lines(100));
  await printing.print(TOOL_OUTPUT);
  assert.equal(printing.server.summaries.length, 1);
  assert.equal(printing.saved("sent").length, 2);
  assert.equal(printing.requests.length, 2);

  await using interactive = await start(options);
  await interactive.prompt(lines(100));
  await interactive.restart();
  await interactive.prompt(TOOL_OUTPUT);
  assert.equal(listPrefills(interactive).length, 1);
});

Deno.test("a prompt at another thinking level does not wait for the prefill", async () => {
  const intercept = (request) => onlyReads(request) && { hangs: true };
  await using pi = await start({ ...base, model: { ...UNPRICED, reasoning: true }, server: { ...server, intercept } });
  await pi.rpc.send("set_thinking_level", { level: "low" });
  await converse(pi);
  await pi.compact();
  await pi.until("the prefill", () => pi.requests.some(onlyReads));
  await pi.rpc.send("set_thinking_level", { level: "high" });
  await pi.prompt();
  assert(!pi.statuses.some((text) => text?.startsWith("waiting")));
});
