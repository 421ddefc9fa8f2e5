// A session gets another server, or another terminal. tests/servers has the scenarios that need a real server.

import assert from "node:assert/strict";
import { asksForSummary, onlyReads, Pi, start, SUMMARY, UNPRICED } from "../support/pi.ts";
import { ollama } from "../support/ollama.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { ModelServer } from "../support/server.ts";
import { EMBEDDED_ONLY } from "../support/versions.ts";

const LLAMA = { server: { name: "llama.cpp" }, model: UNPRICED };
const PROGRESS = ["Unrecognized request argument: return_progress", ({ body }) => "return_progress" in body];

async function converseWithProgress(pi) {
  await pi.prompt();
  assert.equal((await pi.prompt()).body.return_progress, true);
}

Deno.test("a resumed session sends no field of llama.cpp's once baseUrl names a strict server", async () => {
  await using pi = await start(LLAMA);
  await using stack = new AsyncDisposableStack();
  const strict = stack.adopt(new ModelServer("openai-completions", { refuses: [PROGRESS] }), (one) => one.close());
  await converseWithProgress(pi);
  await pi.restart({}, () => pi.box.configure(strict, UNPRICED));
  await pi.prompt();
  await pi.prompt();

  assert.deepEqual(strict.refusals, []);
  assert.equal(strict.requests.length, 2);
});

Deno.test("nor once a strict server has taken llama.cpp's place at the same address", async () => {
  await using pi = await start({ ...LLAMA, server: { ...LLAMA.server } });
  await converseWithProgress(pi);
  await pi.restart({}, () => Object.assign(pi.server.quirks, { name: undefined, refuses: [PROGRESS] }));
  await pi.prompt();
  await pi.prompt();
  assert.deepEqual(pi.server.refusals, []);
});

Deno.test("a server that cannot be asked answers the questions with 404, and is asked only once", async () => {
  await using pi = await start({ model: UNPRICED });
  await pi.prompt();
  const asked = pi.server.questions.length;
  await pi.prompt();
  await pi.rest();

  assert(asked > 0);
  assert.equal(pi.server.questions.length, asked);
  assert.equal(pi.requests.length, 2);
  assert.deepEqual(pi.notices, []);
});

Deno.test("a model with prices is asked nothing", async () => {
  await using pi = await start();
  await pi.prompt();
  await pi.rest();
  assert.deepEqual(pi.server.questions, []);
});

for (const isSlow of [false, true]) {
  Deno.test(`keepalive renews a model on Ollama${isSlow ? " that was slow to answer after the run" : ""}`, async () => {
    await using pi = await start({ model: UNPRICED, server: ollama({ keepAliveMinutes: 0.2 }) });
    const { quirks, questions } = pi.server;
    await pi.prompt();
    await pi.command("/system-pin keepalive");
    await pi.prompt(TOOL_OUTPUT, () => void (quirks.stalls = isSlow ? "/api/ps" : undefined));
    await pi.rest();
    quirks.stalls = undefined;
    const earlier = questions.length;
    await pi.until("the renewal", () => questions.slice(earlier).some(({ path }) => path === "/api/generate"));
  });
}

/** It opens the session of `pi` in another terminal, and returns the request for one prompt there. */
async function promptElsewhere(pi, text) {
  await using other = new Pi({ parts: false });
  other.box.cwd = pi.box.cwd;
  other.sessionFile = pi.sessionFile;
  await other.open();
  return await other.prompt(text);
}

/** pi resumes a session at its last entry, so one of ours after the other terminal's turn would hide that turn. */
async function assertTurnSurvives(pi) {
  await pi.rest();
  const resumed = await promptElsewhere(pi, "Where were we?");
  assert(resumed.text.includes("From the other terminal."), "The turn is lost");
}

const PAUSES = {
  "a prefill": {
    compaction: { enabled: false, keepRecentTokens: 5_000 },
    isWork: onlyReads,
    async begin(pi) {
      await pi.prompt(lines(100));
      await pi.prompt(TOOL_OUTPUT);
      await pi.compact();
    },
  },
  "a summary": {
    compaction: { enabled: true, keepRecentTokens: 10_000, reserveTokens: 20_000 },
    isWork: asksForSummary,
    async begin(pi) {
      await pi.prompt(lines(900, "Start"));
      await pi.prompt(lines(200, "Two"));
      await pi.prompt(lines(550, "Three"));
    },
  },
};

for (const [name, { compaction, isWork, begin }] of Object.entries(PAUSES)) {
  Deno.test(`a turn in another terminal is not lost to ${name} that ends after it`, async () => {
    const reply = Promise.withResolvers();
    const intercept = (request) => isWork(request) ? reply.promise : undefined;
    const model = { ...UNPRICED, contextWindow: 50_000 };
    await using pi = await start({ model, server: { ...LLAMA.server, intercept }, settings: { compaction } });
    try {
      await begin(pi);
      await pi.until("the work in the pause began", () => pi.requests.some(isWork));
      await promptElsewhere(pi, "From the other terminal.");
    } finally {
      reply.resolve({ text: SUMMARY });
    }
    await pi.until("the server answered", () => pi.server.open.size === 0);
    await assertTurnSurvives(pi);
  });
}

Deno.test("a turn in another terminal is not lost to typing in this one", EMBEDDED_ONLY, async () => {
  await using pi = await start(LLAMA);
  await pi.prompt(TOOL_OUTPUT);
  await pi.restart({}, () => pi.server.restart());
  await promptElsewhere(pi, "From the other terminal.");
  pi.type();
  await assertTurnSurvives(pi);
});
