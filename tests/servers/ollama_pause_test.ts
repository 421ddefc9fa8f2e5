// In a pause, Ollama unloads a model and its cache some time after the last request.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { readFooter } from "../support/report.ts";
import { readEvents } from "./support/chunks.ts";
import { startOllama, startPi } from "./support/pi.ts";
import { comeBackAndType, FEW_TOKENS, listPrefills, submit, work } from "./support/user.ts";

/** The status line speaks of a re-read only from 4,000 tokens on. */
const FILE_TOKENS = 4_000;
const KEY_INTERVAL_MS = 250;

/** `Date.now` may still be ahead by the time that an earlier test has skipped. */
const readClock = () => performance.timeOrigin + performance.now();

async function getExpiry(ollama) {
  const [model] = await ollama.listLoaded();
  return model ? Date.parse(model.expires_at) : 0;
}

async function writesAtLeast(chunks, ollama, body) {
  let count = 0;
  // With tools, Ollama holds back text that might be a call.
  for await (const _event of readEvents(await ollama.send("/v1/chat/completions", { ...body, tools: undefined }))) {
    if (++count >= chunks) return true;
  }
  return false;
}

Deno.test("a prefill stops at the first output, though Ollama ignores pi's usual cap", async () => {
  await using ollama = await startOllama();
  await using pi = await startPi(ollama);
  const turn = await pi.prompt();
  await work(pi, FILE_TOKENS);
  await ollama.unload();
  await comeBackAndType(pi);
  const [prefill] = listPrefills(pi);

  assert("max_completion_tokens" in turn.body);
  assert(await writesAtLeast(20, ollama, { ...turn.body, max_completion_tokens: 2 }));
  assert(pi.server.begun.has(prefill));
  // A reply that is capped at two tokens ends with a chunk for the reason and one for the usage.
  assert(pi.server.aborted.has(prefill) || pi.server.outputChunks.get(prefill) <= 4);
  await pi.until("the prefill ended", () => pi.server.open.size === 0);
});

Deno.test("typing does not make Ollama unload another model", async () => {
  await using ollama = await startOllama();
  await using pi = await startPi(ollama);
  await work(pi, FILE_TOKENS);
  await ollama.ask("/api/generate", { model: "two" });
  await comeBackAndType(pi);
  assert.deepEqual((await ollama.listLoaded()).map(({ name }) => name), ["two:latest"]);
});

Deno.test("the status line counts down to the time that Ollama gives", async () => {
  await using ollama = await startOllama({ keepAlive: "45s" });
  await using pi = await startPi(ollama);
  const readSeconds = () => Number(readFooter(pi)?.match(/(\d+) s until Ollama unloads the model/)?.[1]);
  await work(pi, FILE_TOKENS);
  await pi.until("the countdown began", readSeconds);
  const first = readSeconds();
  await pi.until("it counted down", () => readSeconds() < first);

  const secondsLeft = (await getExpiry(ollama) - readClock()) / 1_000;
  assert(Math.abs(readSeconds() - secondsLeft) <= 10, `It shows ${readSeconds()} s with ${secondsLeft} s left`);
});

/** It pauses until the model's first expiry has passed, and tells what the next prompt finds. */
async function outstay({ options, command, key }) {
  await using ollama = await startOllama({ keepAlive: "15s" });
  await using pi = await startPi(ollama, options);
  await work(pi, FILE_TOKENS);
  if (command) await pi.command(command);
  const end = await getExpiry(ollama) + 2_000;
  while (readClock() < end) {
    if (key) pi.type(key);
    await setTimeout(KEY_INTERVAL_MS);
  }
  const isLoaded = await getExpiry(ollama) > 0;
  return { isLoaded, prefills: listPrefills(pi).length, readsLittle: await submit(pi) < FEW_TOKENS };
}

Deno.test("typing or keepalive keeps the model loaded, and nothing else does", async () => {
  // They spend most of their time waiting, so they run side by side.
  const [typing, keepalive, away, alone] = await Promise.all([
    outstay({ key: "a" }),
    outstay({ command: "/system-pin keepalive" }),
    outstay({}),
    outstay({ key: "a", options: { parts: false } }),
  ]);
  const kept = { isLoaded: true, prefills: 0, readsLittle: true };
  const lost = { isLoaded: false, prefills: 0, readsLittle: false };
  assert.deepEqual({ typing, keepalive, away, alone }, { typing: kept, keepalive: kept, away: lost, alone: lost });
});
