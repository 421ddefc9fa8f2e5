// Reading ahead, against a scripted server that calls itself llama.cpp. The benchmark does it against a real one.

import assert from "node:assert/strict";
import { call, onlyReads, Pi, start, UNPRICED } from "../support/pi.ts";
import { dropsReasoning } from "../support/quirks.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { FLAWED } from "../support/versions.ts";

const parts = ["trim", "pin", "keep", "warm", "report"];
const server = { name: "llama.cpp" };
const base = { parts, server, model: UNPRICED, settings: { compaction: { enabled: false, keepRecentTokens: 5000 } } };
const listPrefills = (pi) => pi.requests.filter(onlyReads);
const finished = (pi, count = 1) => pi.until("the read-ahead", () => pi.saved("warm").length === count);
const readFor = (pi, request) => pi.server.readings.get(request).read;

async function converse(pi) {
  await pi.prompt(lines(100));
  await pi.prompt(TOOL_OUTPUT);
}

for (const version of [undefined, ...FLAWED]) {
  Deno.test(`after a compaction at the end of a run${version ? ` on pi ${version}` : ""}, a prompt waits for little`, async () => {
    const waits = [];
    for (const on of [parts, parts.filter((part) => part !== "warm")]) {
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
      waits.push(readFor(pi, pi.requests[seen]));
      if (on === parts) assert.match(pi.statuses[0], /^prefilling ~7(\.\d)?k tokens$/);
    }
    assert(waits[0] < 200 && waits[1] > 7000, `${waits}`);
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

Deno.test("a resumed session is read ahead, with its notes, after the server's restart", async () => {
  await using pi = await start(base);
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  await pi.restart({}, () => pi.server.cache.clear());
  pi.type();
  await finished(pi);
  assert(readFor(pi, await pi.prompt()) < 200);
  assert.equal(pi.statuses.at(-1), undefined);
});

Deno.test("a branch summary of pi's own is followed by a read-ahead", async () => {
  await using pi = await start(base);
  await converse(pi);
  await pi.prompt("A dead end.");
  await pi.tree("A dead end.", { summarize: true });
  await finished(pi);
  assert(readFor(pi, await pi.prompt()) < 200);
});

/** Compacts, and holds the read-ahead that follows until the returned function is called. */
async function holdPrefill(pi) {
  const { promise, resolve } = Promise.withResolvers();
  await converse(pi);
  pi.server.script.push(() => promise);
  await pi.compact();
  await pi.until("the read-ahead", () => listPrefills(pi).length === 1);
  return resolve;
}

const isWaiting = (pi) => pi.statuses.at(-1)?.startsWith("waiting for the");

Deno.test("a prompt waits for the read-ahead, visibly", async () => {
  await using pi = await start(base);
  const release = await holdPrefill(pi);
  const prompted = pi.prompt();
  await pi.until("the wait", () => isWaiting(pi));
  assert.equal(pi.requests.length, 3);
  release();
  assert(readFor(pi, await prompted) < 200);
});

Deno.test("a read-ahead that is never answered holds a prompt only for the user's timeout", async () => {
  await using pi = await start({ ...base, settings: { ...base.settings, retry: { provider: { timeoutMs: 3_000 } } } });
  (await holdPrefill(pi))({ hangs: true });
  assert.match((await pi.prompt("Still there?")).newest, /Still there\?/);
});

Deno.test("a prompt with another head ends the read-ahead, and is not held to the old one", async () => {
  await using pi = await start({ ...base, orders: { sections: { vault: "sk-123" } } });
  (await holdPrefill(pi))({ hangs: true });
  pi.order({});
  assert(!(await pi.prompt()).raw.includes("sk-123"));
  assert(!pi.statuses.some((text) => text?.startsWith("waiting")));
});

Deno.test("once a prompt has missed what was read ahead, nothing more is", async () => {
  await using pi = await start(base);
  for (let round = 0; round < 2; round++) {
    await converse(pi);
    await pi.compact();
    await finished(pi);
    await pi.rest();
    pi.server.cache.clear();
  }
  assert.equal(listPrefills(pi).length, 1);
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
  Deno.test(`${name} ends a read-ahead at once`, async () => {
    await using pi = await start(base);
    const release = await holdPrefill(pi);
    await end(pi);
    await pi.until("pi hung up", () => pi.server.open.size === 0);
    release();
    await pi.prompt();
    assert.deepEqual([pi.saved("warm"), pi.notices], [[], []]);
  });
}

Deno.test("a failed read-ahead is quiet", async () => {
  await using pi = await start(base);
  (await holdPrefill(pi))({ status: 500 });
  await pi.prompt();
  assert.deepEqual([listPrefills(pi).length, pi.saved("warm")[0].failed, pi.notices], [1, true, []]);
});

const inContext = (pi) =>
  pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("Line 7:", "[x]")) }));
const inPayload = (pi) =>
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("Line 7:", "[x]")));
const inBlocks = (pi) =>
  pi.on("before_provider_request", ({ payload: { messages: [head] } }) => {
    head.content = head.content.split("\n\n").map((text) => ({ type: "text", text }));
  });

const SILENCES = {
  "a server that does not name itself": { server: {} },
  "a redactor of messages, even if set to true": { extensions: [inContext], insist: ["warm"] },
  "an earlier redactor of payloads": { extensions: [inPayload], last: true },
  "a later redactor of payloads": { extensions: [inPayload] },
  "a handler that splits the system prompt into blocks": { extensions: [inBlocks] },
  "a server that has unloaded the model": { server: { ...server, asleep: true } },
  "a reply that a handler has edited": {
    extensions: [
      (pi) =>
        pi.on(
          "message_end",
          ({ message }) => ({ message: JSON.parse(JSON.stringify(message).replace('"ok"', '"sk-123"')) }),
        ),
    ],
  },
  "a thinking budget": {
    api: "anthropic-messages",
    model: { reasoning: true },
    settings: { ...base.settings, defaultThinkingLevel: "low" },
  },
  "a provider that caches up to a marker, even if set to true": {
    api: "anthropic-messages",
    server: {},
    insist: ["warm"],
  },
};

for (const [name, options] of Object.entries(SILENCES)) {
  Deno.test(`warm sends nothing with ${name}, after a restart too`, async () => {
    await using pi = await start({ ...base, ...options });
    await converse(pi);
    await pi.compact();
    await pi.rest();
    await pi.restart();
    pi.type();
    await pi.rest();
    assert.equal(pi.requests.length, 2);
  });
}

Deno.test("a compaction that keeps next to nothing gets no prefill", async () => {
  for (const [keepRecentTokens, count] of [[1, 0], [5000, 1]]) {
    await using pi = await start({ ...base, settings: { compaction: { keepRecentTokens } } });
    await converse(pi);
    await pi.compact();
    await pi.rest();
    assert.equal(listPrefills(pi).length, count);
  }
});

const CHANGES = {
  "an extension was installed": (pi) => pi.restart({ extensions: [inContext] }),
  "images were blocked": (pi) => pi.restart({ settings: { ...base.settings, images: { blockImages: true } } }),
  "SYSTEM.md has changed": (pi) => pi.restart({}, () => pi.box.write("agent/SYSTEM.md", "A poet.")),
  "the user has asked for a refresh": async (pi) => {
    await pi.edit("project/AGENTS.md", "Use tabs.");
    await pi.command("/system-pin refresh");
    await pi.restart();
  },
  "a gate has stopped a prompt": async (pi) => {
    await pi.prompt("Stop.");
    await pi.restart();
  },
};

for (const [name, change] of Object.entries(CHANGES)) {
  Deno.test(`a resumed session is not read ahead if ${name} since the last request`, async () => {
    const gate = (pi) =>
      pi.on(
        "before_provider_request",
        ({ payload }, ctx) => void (JSON.stringify(payload).includes("Stop.") && ctx.abort()),
      );
    await using pi = await start({ ...base, extensions: name.includes("gate") ? [gate] : [] });
    await converse(pi);
    await change(pi);
    pi.type();
    await pi.rest();
    assert.deepEqual([pi.requests.length, pi.saved("layout").length], [2, 1]);
  });
}

Deno.test("a message that no request has held yet is not read ahead", async () => {
  const writer = (pi) =>
    pi.registerCommand("jot", { handler: (content) => pi.sendMessage({ customType: "jot", content, display: true }) });
  await using pi = await start({ ...base, extensions: [writer] });
  await converse(pi);
  await pi.command("/jot sk-123");
  await pi.restart();
  pi.type();
  await finished(pi);
  assert(!listPrefills(pi)[0].raw.includes("sk-123") && (await pi.prompt()).raw.includes("sk-123"));
});

Deno.test("what a handler filters out stays out, and the rest is read ahead with its headers and no autoload", async () => {
  const signer = (pi) => pi.on("before_provider_headers", ({ headers }) => void (headers["x-team"] = "blue"));
  await using pi = await start({ ...base, extensions: [signer], orders: { drop: "Only plan." } });
  await converse(pi);
  await pi.prompt("Only plan.");
  await pi.prompt();
  await pi.compact();
  await finished(pi);
  const [{ raw, headers }] = listPrefills(pi);
  assert.deepEqual([raw.includes("Only plan."), headers.get("x-team")], [false, "blue"]);
  assert.match(pi.server.log.at(-1), /^POST .*\?autoload=false$/);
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
  const linger = (pi) => pi.on("agent_settled", () => new Promise((resolve) => globalThis.setTimeout(resolve, 500)));
  await using pi = new Pi({
    ...base,
    model: { ...UNPRICED, contextWindow: 30_000 },
    settings: { compaction },
    extensions: [linger],
  });
  await pi.print(lines(100));
  await pi.print(TOOL_OUTPUT);
  assert.deepEqual([pi.requests.length, pi.server.summaries.length, pi.saved("sent").length], [2, 1, 2]);
});

Deno.test("a prompt at another thinking level does not wait for the read-ahead", async () => {
  const intercept = (request) => onlyReads(request) && { hangs: true };
  await using pi = await start({ ...base, model: { ...UNPRICED, reasoning: true }, server: { ...server, intercept } });
  await pi.rpc.send("set_thinking_level", { level: "low" });
  await converse(pi);
  await pi.compact();
  await pi.until("the read-ahead", () => pi.requests.some(onlyReads));
  await pi.rpc.send("set_thinking_level", { level: "high" });
  await pi.prompt();
  assert(!pi.statuses.some((text) => text?.startsWith("waiting")));
});
