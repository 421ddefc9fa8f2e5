// None of the server's other clients fails, or waits long, because of work in a pause.

import assert from "node:assert/strict";
import { globSync, statSync, utimesSync } from "node:fs";
import process from "node:process";
import { call, startLlama, startPi } from "./support/pi.ts";
import { approach, awaitWriting, COMPACTING, prolongSummary } from "./support/threshold.ts";
import { FEW_TOKENS, listPrefills, listSummaryRequests, makeText, submit, work } from "./support/user.ts";

const SLOW_SUMMARY = { ...COMPACTING, server: { intercept: prolongSummary } };

const listRunFiles = (pi) => globSync(pi.box.path("agent/cache/system-pin/server-*/run-*"));
const findLastReply = (pi) => pi.entries.findLast(({ message }) => message?.role === "assistant").message;

/** It starts a second pi, and returns once that is in a tool call, which lasts until `finish` is called. */
async function startLongCall(pi, prompt) {
  const begun = Promise.withResolvers();
  const ended = Promise.withResolvers();
  const holdCall = (api) =>
    api.on("tool_call", () => {
      begun.resolve();
      return ended.promise;
    });
  const other = await pi.startAnother({ extensions: [holdCall] });
  await other.rpc.send("set_auto_compaction", { enabled: false });
  const prompted = other.prompt(prompt, call("work"), { text: "All is well." });
  await begun.promise;
  const finish = () => {
    ended.resolve();
    return prompted;
  };
  return { other, finish, [Symbol.asyncDispose]: () => finish().finally(() => other[Symbol.asyncDispose]()) };
}

Deno.test("a pause near the threshold does not make a pi fail that is in a long tool call", async () => {
  await using llama = await startLlama({ toy: "dense", template: "keeping" });
  await using pi = await startPi(llama, SLOW_SUMMARY);
  // The two conversations do not fit the context together.
  await using long = await startLongCall(pi, makeText(16_000, "Other"));
  await approach(pi, 2_000);
  await pi.rest(true);
  if (pi.isWorkingAhead()) await awaitWriting(pi);
  await long.finish();

  assert.deepEqual(long.other.server.refusals, []);
  assert.equal(findLastReply(long.other).content[0].text, "All is well.");
});

for (const [who, parts] of [["another pi", undefined], ["a client without the package", false]]) {
  Deno.test(`a summary in a pause gives way to a prompt of ${who}`, async () => {
    await using llama = await startLlama({ toy: "dense", template: "keeping" });
    await using pi = await startPi(llama, SLOW_SUMMARY);
    await using other = await pi.startAnother({ parts });
    await other.rpc.send("set_auto_compaction", { enabled: false });
    await approach(pi, 2_000);
    await awaitWriting(pi);
    await other.prompt(makeText(16_000, "Other"), { text: "All is well." });

    assert.deepEqual(other.server.refusals, []);
    assert.equal(findLastReply(other).content[0].text, "All is well.");
    assert(pi.server.aborted.has(listSummaryRequests(pi)[0]));
  });
}

Deno.test("on a server with one slot, a summary in a pause gives way to another pi", async () => {
  await using llama = await startLlama({ toy: "dense", template: "keeping", flags: ["--parallel", "1"] });
  await using pi = await startPi(llama, SLOW_SUMMARY);
  await using other = await pi.startAnother();
  await approach(pi, 2_000);
  await awaitWriting(pi);
  await other.prompt();
  assert(pi.server.aborted.has(listSummaryRequests(pi)[0]));
});

/** It calls the model from a command, as pi's example of that name does. */
function handoff(pi) {
  pi.registerCommand("handoff", {
    async handler(_args, ctx) {
      const messages = [{ role: "user", content: "Write a handoff.", timestamp: 0 }];
      const reply = await ctx.modelRegistry.streamSimple(ctx.model, { messages }).result();
      ctx.ui.notify(reply.content[0].text);
    },
  });
}

Deno.test("on a server with one slot, a command that calls the model does not wait behind a summary", async () => {
  await using llama = await startLlama({ toy: "dense", template: "keeping", flags: ["--parallel", "1"] });
  await using pi = await startPi(llama, { ...SLOW_SUMMARY, extensions: [handoff] });
  await approach(pi, 2_000);
  await awaitWriting(pi);
  pi.server.script.push({ text: "The handoff." });

  assert.match(await pi.command("/handoff"), /The handoff\./);
  assert(pi.server.aborted.has(listSummaryRequests(pi)[0]));
});

Deno.test("another pi's tool call holds back a prefill however long it lasts, and no longer", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama);
  await using long = await startLongCall(pi, "Work.");
  const [runFile] = listRunFiles(pi);
  utimesSync(runFile, 0, 0);
  await pi.until("the other pi gave a sign of life", () => statSync(runFile).mtimeMs > 0);
  await work(pi, 1_500);
  await pi.rest();
  assert.equal(listPrefills(pi).length, 0);

  await long.finish();
  await long.other.rest();
  assert(await work(pi, 1_500) > FEW_TOKENS);
  await pi.rest();
  assert(await submit(pi) < FEW_TOKENS);
});

/** It runs in a process of its own. */
function dieInToolCall(pi) {
  pi.on("tool_call", () => process.kill(process.pid, "SIGKILL"));
}

Deno.test("what a killed pi has left holds back another for less than half a minute", async () => {
  await using llama = await startLlama();
  await using pi = await startPi(llama);
  await using killed = await pi.startAnother({ spawn: true, extensions: [dieInToolCall] });
  await assert.rejects(killed.prompt("Work.", call("work")), /pi exited/);
  assert.equal(listRunFiles(pi).length, 1);

  pi.skip(30);
  await work(pi, 1_500);
  await pi.rest();
  assert(await submit(pi) < FEW_TOKENS);
});
