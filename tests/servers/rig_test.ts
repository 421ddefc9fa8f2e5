// These tests check the rig itself, since every scenario on a real server relies on it.

import assert from "node:assert/strict";
import { lines } from "../support/samples.ts";
import { call, isPrefill, startLlama, startOllama, startPi } from "./support/pi.ts";
import { waitFor } from "./support/program.ts";

const WORK = { thinking: "Let me see.", ...call("work", { output: "Some output." }) };
const listReplies = (pi) => pi.entries.map(({ message }) => message).filter((message) => message?.role === "assistant");

/** Its command asks the model for next to no reply, as a prefill does. */
function askForOneToken(pi) {
  pi.registerCommand("one", {
    async handler(_args, ctx) {
      const messages = [{ role: "user", content: "Hello.", timestamp: 0 }];
      await ctx.modelRegistry.streamSimple(ctx.model, { messages }, { maxTokens: 1 }).result();
    },
  });
}

for (const [toy, template] of [["hybrid", "qwen"], ["window", "gemma"]]) {
  Deno.test(`the ${toy} toy writes scripted replies in ${template}'s format, and has them in its cache`, async () => {
    await using llama = await startLlama({ toy, template });
    await using pi = await startPi(llama, { parts: false, thinking: true });
    await pi.prompt("One.", WORK, { thinking: "Done.", text: "All is well." });
    const [first, second] = listReplies(pi);

    assert.deepEqual(first.content.map(({ type }) => type), ["thinking", "toolCall"]);
    assert.equal(second.content.at(-1).text, "All is well.");
    // The token that ends a reply is never read.
    assert.equal(second.usage.cacheRead, first.usage.totalTokens - 1);
    assert.deepEqual(pi.server.readings.get(pi.requests[1]), {
      read: second.usage.input,
      cached: second.usage.cacheRead,
    });
  });
}

Deno.test("an abort reaches llama-server, and the aborted request has its counts", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama, { parts: false });
  const isBusy = async () => (await llama.ask("/slots")).some((slot) => slot.is_processing);
  const prompted = pi.prompt("One.", { hangs: true });
  await pi.until("the reply began", () => pi.server.begun.size > 0);
  assert(await isBusy());
  await pi.rpc.send("abort");
  const request = await prompted;

  await waitFor("the slot was free", async () => !await isBusy());
  assert(pi.server.aborted.has(request));
  assert(pi.readFor(request) > 1_000);
});

Deno.test("a step that never answers does not keep the proxy from closing", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama, { parts: false });
  const prompted = pi.prompt("One.", () => new Promise(() => {}));
  await pi.until("the request came", () => pi.server.open.size > 0);
  await pi.rpc.send("abort");
  assert(!pi.server.readings.has(await prompted));
});

Deno.test("a prefill takes no step of the script, and other endpoints pass through with their headers", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama, { parts: false, extensions: [askForOneToken] });
  pi.server.script.push({ text: "For the prompt." });
  await pi.command("/one");
  await pi.prompt();
  const response = await fetch(new URL("/props", pi.server.url));

  assert.deepEqual(pi.requests.map(isPrefill), [true, false]);
  assert.equal(listReplies(pi)[0].content[0].text, "For the prompt.");
  assert.equal(response.headers.get("server"), "llama.cpp");
  assert.equal((await response.json()).is_sleeping, false);
});

Deno.test("two pis share an address and an agent dir, and each has its own script and record", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama, { parts: false });
  await using other = await pi.startAnother({ parts: false });
  await Promise.all([pi.prompt("One.", WORK, { text: "First." }), other.prompt("Two.", { text: "Second." })]);

  assert.equal(pi.requests.length, 2);
  assert.equal(listReplies(pi).at(-1).content[0].text, "First.");
  assert.equal(listReplies(other).at(-1).content[0].text, "Second.");
  assert.equal(other.requests[0].headers.get("host"), pi.requests[0].headers.get("host"));
  assert(other.sessionFile.startsWith(pi.box.path("agent")));
});

Deno.test("llama-server loses its cache when it sleeps or is started again, and only then", async () => {
  await using llama = await startLlama({ template: "keeping", sleeps: true });
  await using pi = await startPi(llama, { parts: false });
  const findsCache = async () => pi.server.readings.get(await pi.prompt()).cached > 0;
  await pi.prompt();
  assert(await findsCache());
  await llama.fallAsleep();
  assert(!await findsCache());
  assert(await findsCache());
  await llama.start();
  assert(!await findsCache());
});

Deno.test("on Ollama a request has its scripted reply, the log's counts and the prompt as truncated", async () => {
  await using ollama = await startOllama({ context: 4_096 });
  await using pi = await startPi(ollama, { parts: false });
  const second = await pi.prompt("The oldest message.", pi.callFor(lines(120)), { text: "All is well." });
  const reply = listReplies(pi).at(-1);
  const { read, cached } = pi.server.readings.get(second);
  assert.equal(reply.content[0].text, "All is well.");
  assert.equal(reply.stopReason, "stop");
  assert.equal(read + cached, reply.usage.input);
  assert(cached > 1_000);
  assert.match(pi.server.prompts.get(second), /The oldest message/);

  assert.doesNotMatch(pi.server.prompts.get(await pi.prompt(lines(120))), /The oldest message/);
  await ollama.unload();
  assert.equal(pi.server.readings.get(await pi.prompt()).cached, 0);
  await ollama.start();
  assert.equal(pi.server.readings.get(await pi.prompt()).cached, 0);
});
