// Ways in which work in a pause, or a wrong belief about the server, could leave the user worse off.

import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { AgentSession } from "@earendil-works/pi-coding-agent";
import { Listener } from "../support/listener.ts";
import { rewritesLastRun } from "../support/llama.ts";
import { ollama } from "../support/ollama.ts";
import { call, onlyReads, Pi, start, UNPRICED } from "../support/pi.ts";
import { RESUMES_FROM_END } from "../support/quirks.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { EMBEDDED_ONLY } from "../support/versions.ts";

const llama = (quirks = {}) => ({ model: UNPRICED, server: { name: "llama.cpp", ...quirks } });
const countPrefills = (pi) => pi.requests.filter(onlyReads).length;
const work = (pi) => pi.prompt(TOOL_OUTPUT, { thinking: "Hm.", ...call("work") });

async function type(pi) {
  pi.type();
  await pi.rest();
}

Deno.test("typing after a move in the tree does not hide the later turns from a resume", EMBEDDED_ONLY, async () => {
  await using pi = await start(llama());
  for (const text of [TOOL_OUTPUT, "Second.", "Third."]) await pi.prompt(text);
  await pi.restart({}, () => pi.server.restart());
  await pi.tree("Second.");
  await type(pi);
  await pi.restart();
  await type(pi);
  assert.equal(countPrefills(pi), 1);
  assert.match((await pi.prompt()).text, /Second\.[^]*Third\./);
});

for (const [name, server] of Object.entries({ "llama.cpp": { name: "llama.cpp" }, "Ollama": ollama() })) {
  Deno.test(`a resumed session is prefilled only if ${name} may have lost it`, EMBEDDED_ONLY, async () => {
    await using pi = await start({ model: UNPRICED, server: { ...server, ...RESUMES_FROM_END } });
    await pi.prompt(TOOL_OUTPUT);
    const { sessionFile } = pi;
    await pi.restart();
    await type(pi);
    assert.equal(countPrefills(pi), 0);
    assert(pi.server.readings.get(await pi.prompt()).read < 100);

    await pi.newSession();
    await pi.prompt();
    await pi.switchSession(sessionFile);
    await type(pi);
    assert.equal(countPrefills(pi), 1);
  });
}

Deno.test(
  "an Ollama that unloads the model after each request gets one useless prefill at most",
  EMBEDDED_ONLY,
  async () => {
    await using pi = await start({ model: UNPRICED, server: ollama() });
    await pi.prompt(TOOL_OUTPUT);
    pi.server.quirks.ollama.keepAliveMinutes = 0;
    pi.server.restart();
    for (let key = 0; key < 4; key++) {
      await type(pi);
      pi.skip(3);
    }
    assert.equal(countPrefills(pi), 1);
  },
);

Deno.test("a cache that another client has taken after a prefill starts no cooldown", async () => {
  for (const isOtherClient of [true, false]) {
    await using pi = await start(llama({ render: rewritesLastRun }));
    await work(pi);
    await pi.rest();
    if (isOtherClient) pi.server.serveOtherClient();
    else pi.server.cache.clear();
    await pi.prompt();
    assert.equal(pi.notices.some((text) => text.includes("none is sent for a week")), !isOtherClient);
  }
});

Deno.test("an Ollama that did not answer the first probe is asked again, and loses no rule", async () => {
  await using pi = await start({ model: UNPRICED, server: { ...ollama({ window: 16_384 }), stalls: "/props" } });
  await pi.prompt();
  pi.server.quirks.stalls = undefined;
  await pi.prompt();
  pi.order({ sections: { mode: "Never touch prod." } });
  const first = pi.requests.length;
  await pi.prompt("Work.", ...[..."ABCDEFG"].map((name) => call("work", { output: lines(180, name) })));
  const rendered = pi.requests.slice(first).map(pi.server.quirks.render);
  assert.equal(rendered.filter((prompt) => !prompt.includes("Never touch prod.")).length, 0);
});

/** It passes everything on to llama.cpp, but has the model "two" from another provider, which may be strict. */
function openGateway(pi, { isStrict }) {
  return new Listener(async (http) => {
    const { pathname, search } = new URL(http.url);
    const body = http.method === "POST" ? await http.text() : undefined;
    const isHosted = pathname.endsWith("/completions") && JSON.parse(body).model === "two";
    if (isHosted && isStrict && body.includes("return_progress")) {
      return Response.json({ error: { message: "Unknown argument" } }, { status: 400 });
    }
    const answer = await fetch(new URL(pathname + search, pi.server.url), { method: http.method, body });
    const headers = { "content-type": answer.headers.get("content-type"), server: isHosted ? "other" : "llama.cpp" };
    return new Response(await answer.arrayBuffer(), { status: answer.status, headers });
  });
}

for (const isStrict of [true, false]) {
  Deno.test(`a ${isStrict ? "strict" : "lenient"} provider that shares a gateway with llama.cpp is told from it`, async () => {
    await using pi = new Pi(llama({ render: rewritesLastRun }));
    await using stack = new AsyncDisposableStack();
    const gateway = stack.adopt(openGateway(pi, { isStrict }), (one) => one.close());
    pi.options.model = { ...UNPRICED, baseUrl: `${gateway.url}/v1` };
    pi.configure();
    await pi.open();
    await work(pi);
    await pi.rest();
    assert.equal(countPrefills(pi), 1);

    await pi.switchModel("two");
    await pi.prompt();
    await pi.restart();
    await work(pi);
    await pi.rest();
    const replies = pi.entries.filter(({ message }) => message?.role === "assistant");
    assert.equal(replies.filter(({ message }) => message.stopReason === "error").length, isStrict ? 1 : 0);
    assert.equal(pi.requests.at(-1).body.model, "two");
    assert.equal(countPrefills(pi), 1);
  });
}

/** An unhandled rejection would end this test's process. */
Deno.test("an SDK program may dispose of a session during a prefill, or just after a key", EMBEDDED_ONLY, async () => {
  const { promise: reply, resolve: release } = Promise.withResolvers();
  const intercept = (request) => onlyReads(request) && reply;
  const { bindExtensions } = AgentSession.prototype;
  const sessions = [];
  AgentSession.prototype.bindExtensions = function (bindings) {
    sessions.push(this);
    return bindExtensions.call(this, bindings);
  };
  const pi = await start({ ...llama({ render: rewritesLastRun, intercept }), puppet: false });
  AgentSession.prototype.bindExtensions = bindExtensions;
  await pi.prompt(TOOL_OUTPUT, call("ls"));
  await pi.until("the prefill", () => countPrefills(pi) === 1);
  pi.type();
  sessions[0].dispose();
  release({});

  const listMarks = () => globSync("agent/cache/system-pin/*/work-*", { cwd: pi.box.dir });
  assert.equal(listMarks().length, 1);
  await pi.until("the end of the job", () => listMarks().length === 0);
  await setImmediate();
  await pi.server.close();
  pi.box[Symbol.dispose]();
});
