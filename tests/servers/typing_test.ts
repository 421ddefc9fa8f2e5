// The user begins to type while the server does not have the conversation.

import assert from "node:assert/strict";
import { startLlama, startOllama, startPi } from "./support/pi.ts";
import { comeBackAndType, FEW_TOKENS, listPrefills, makeText, submit, work } from "./support/user.ts";

const FILE_TOKENS = 3_000;
const PROJECT = { "project/AGENTS.md": makeText(FILE_TOKENS, "Rule") };

const LOSSES = {
  "llama-server has restarted": { start: () => startLlama(), lose: (llama) => llama.start() },
  "llama-server has slept": { start: () => startLlama({ sleeps: true }), lose: (llama) => llama.fallAsleep() },
  "Ollama has unloaded the model": { start: () => startOllama(), lose: (ollama) => ollama.unload() },
};

for (const [loss, { start, lose }] of Object.entries(LOSSES)) {
  Deno.test(`a prompt that is typed after ${loss} reads little`, async () => {
    await using server = await start();
    const measureWait = async (options) => {
      await using pi = await startPi(server, options);
      await work(pi, FILE_TOKENS);
      await pi.rest();
      await lose(server);
      await comeBackAndType(pi);
      return await submit(pi);
    };

    const wait = await measureWait({});
    assert(wait < FEW_TOKENS, `The prompt read ${wait}`);
    assert(await measureWait({ parts: false }) > FILE_TOKENS);
  });
}

Deno.test("typing is quiet while llama-server is down, and is used once it is back", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama);
  await work(pi, FILE_TOKENS);
  await pi.rest();
  await llama.stop();
  await comeBackAndType(pi);
  assert.deepEqual(pi.notices, []);

  await llama.start();
  await comeBackAndType(pi);
  const wait = await submit(pi);
  assert(wait < FEW_TOKENS, `The prompt read ${wait}`);
});

Deno.test("a resumed session is prefilled once the user types, and not for being opened", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama);
  await work(pi, FILE_TOKENS);
  await pi.rest();
  const earlier = pi.requests.length;
  await pi.restart({}, () => llama.start());
  await pi.rest();
  assert.equal(pi.requests.length, earlier);

  await comeBackAndType(pi);
  const wait = await submit(pi);
  assert(wait < FEW_TOKENS, `The prompt read ${wait}`);
});

for (const [name, start] of [["llama-server", startLlama], ["Ollama", startOllama]]) {
  Deno.test(`a new session's first prompt reads little in a project that ${name} has seen`, async () => {
    await using server = await start();
    const measureWait = async (options) => {
      await using yesterday = await startPi(server, { ...options, files: PROJECT });
      await submit(yesterday);
      await yesterday.rest();
      await server.start();
      await using today = await yesterday.startAnother({ ...options, shares: "project" });
      await today.rest();
      assert.equal(today.requests.length, 0);
      await comeBackAndType(today);
      return await submit(today);
    };

    const wait = await measureWait({});
    assert(wait < FEW_TOKENS, `The prompt read ${wait}`);
    assert(await measureWait({ parts: false }) > FILE_TOKENS);
  });
}

Deno.test("typing in a new session sends no line that the server has never had", async () => {
  await using llama = await startLlama();
  await using yesterday = await startPi(llama, { files: PROJECT });
  await submit(yesterday);
  await yesterday.rest();
  await llama.start();
  yesterday.box.write("project/AGENTS.md", `${PROJECT["project/AGENTS.md"]}\nThe key is sk-123.`);
  await using today = await yesterday.startAnother({ shares: "project" });
  await comeBackAndType(today);

  assert.equal(listPrefills(today).length, 1);
  assert.doesNotMatch(today.requests[0].raw, /sk-123/);
  assert.match((await today.prompt()).system, /sk-123/);
});

Deno.test("typing sends nothing while the server has the conversation", async () => {
  await using llama = await startLlama({ template: "keeping" });
  await using pi = await startPi(llama);
  await work(pi, FILE_TOKENS);
  await comeBackAndType(pi);
  assert.equal(listPrefills(pi).length, 0);
});
