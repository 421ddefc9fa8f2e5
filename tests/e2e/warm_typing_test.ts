// The user begins to type while the scripted llama.cpp or Ollama does not have the conversation.

import assert from "node:assert/strict";
import { ollama } from "../support/ollama.ts";
import { onlyReads, start, UNPRICED } from "../support/pi.ts";
import { PrefillProxy } from "../support/prefill_proxy.ts";
import { AGENTS_MD, TOOL_OUTPUT } from "../support/samples.ts";
import { EMBEDDED_ONLY } from "../support/versions.ts";

const LLAMA = { name: "llama.cpp" };
const SERVERS = { "llama.cpp": LLAMA, "Ollama": ollama() };
const listPrefills = (pi) => pi.requests.filter(onlyReads);

async function converse(pi) {
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  await pi.rest();
}

async function typeAndRest(pi) {
  pi.type();
  await pi.rest();
}

const LOSSES = {
  "llama.cpp has slept": { server: LLAMA, lose: (server) => server.sleep() },
  "llama.cpp has restarted": { server: LLAMA, lose: (server) => server.restart() },
  "Ollama has unloaded the model": { server: ollama(), lose: (server) => server.sleep() },
};

for (const [loss, { server, lose }] of Object.entries(LOSSES)) {
  Deno.test(`once ${loss}, typing starts a prefill, and nothing else does`, EMBEDDED_ONLY, async () => {
    const play = async ({ isLost, types }) => {
      await using pi = await start({ server, model: UNPRICED });
      await converse(pi);
      if (isLost) lose(pi.server);
      await (types ? typeAndRest(pi) : pi.rest());
      const prefills = listPrefills(pi).length;
      const { read } = pi.server.readings.get(await pi.prompt());
      return { prefills, waitsLong: read > 200 };
    };
    assert.deepEqual(await play({ isLost: true, types: true }), { prefills: 1, waitsLong: false });
    assert.deepEqual(await play({ isLost: true, types: false }), { prefills: 0, waitsLong: true });
    assert.deepEqual(await play({ isLost: false, types: true }), { prefills: 0, waitsLong: false });
  });
}

const redactor = (pi) =>
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("sk-123", "[x]")));

const WITH_KEY = `${AGENTS_MD}\nThe key is sk-123.`;

/** Returns the prefill and the first prompt of a project's second session, which the server has restarted before. */
async function openSecondSession({ server, first, second, extensions }) {
  await using pi = await start({ server, model: UNPRICED, extensions, files: { "project/AGENTS.md": first } });
  await pi.prompt();
  await pi.rest();
  pi.server.restart();
  pi.box.write("project/AGENTS.md", second);
  await pi.newSession();
  await typeAndRest(pi);
  const prefills = listPrefills(pi);
  assert.equal(prefills.length, 1);
  const prompt = await pi.prompt();
  return { prefill: prefills[0], prompt, read: pi.server.readings.get(prompt).read };
}

for (const [name, server] of Object.entries(SERVERS)) {
  Deno.test(`a new session's prefill holds all lines that ${name} has had`, EMBEDDED_ONLY, async () => {
    const { prefill, read } = await openSecondSession({ server, first: WITH_KEY, second: WITH_KEY });
    assert.match(prefill.system, /The key is sk-123\./);
    assert(read < 200, `The prompt read ${read} tokens.`);
  });

  Deno.test(
    `a new session's prefill on ${name} ends before a line that is new in AGENTS.md`,
    EMBEDDED_ONLY,
    async () => {
      const { prefill, prompt } = await openSecondSession({ server, first: AGENTS_MD, second: WITH_KEY });
      assert.match(prefill.system, /Rule 399:/);
      assert.doesNotMatch(prefill.raw, /The key is/);
      assert.match(prompt.system, /The key is sk-123\./);
    },
  );

  Deno.test(
    `a new session's prefill on ${name} ends before a line that an extension redacts`,
    EMBEDDED_ONLY,
    async () => {
      const { prefill, prompt } = await openSecondSession({
        server,
        first: WITH_KEY,
        second: WITH_KEY,
        extensions: [redactor],
      });
      assert.match(prefill.system, /Rule 399:/);
      assert.doesNotMatch(prefill.raw, /The key is/);
      assert.match(prompt.system, /The key is \[x]\./);
    },
  );
}

const WORD = { choices: [{ index: 0, delta: { content: "And " } }] };

for (const [name, server] of Object.entries(SERVERS)) {
  Deno.test(`a prefill is stopped if ${name} ignores its cap`, EMBEDDED_ONLY, async () => {
    // A prefill's cap is two tokens at most.
    await using proxy = new PrefillProxy(() => [WORD, WORD, WORD]);
    await using pi = await start({ server, model: { ...UNPRICED, baseUrl: proxy.url } });
    proxy.target = pi.server.url;
    await converse(pi);
    pi.server.restart();
    await typeAndRest(pi);

    assert.equal(proxy.prefills.length, 1);
    await pi.until("pi hung up", () => proxy.prefills[0].signal.aborted);
    const outcomes = pi.saved("warm").map(({ occasion, failed }) => ({ occasion, failed }));
    assert.deepEqual(outcomes, [{ occasion: "resume", failed: undefined }]);
  });
}
