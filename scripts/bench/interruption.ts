// A prompt that comes while a real llama-server, with its default slots, is writing a summary in a pause.
// pi runs on Node and talks to the server directly, so the abort and the questions about slots are real too.

import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isReply } from "../../lib/session/messages.ts";
import { installPi } from "../../tests/support/node.ts";
import { type Pi, start, UNPRICED } from "../../tests/support/pi.ts";
import { lines } from "../../tests/support/samples.ts";
import { LlamaServer } from "./llama.ts";
import { formatCount, judge, printTable } from "./table.ts";

const MAX_DELAY_MS = 1_000;
const MAX_READ_TOKENS = 20;
const ROUNDS = 3;
const WRITTEN_TOKENS = 20;
const MAX_POLLS = 600;

/** The toy model never stops by itself. This ends each turn after one word, and a summary sets a limit of its own. */
function sayOneWord(pi: ExtensionAPI): void {
  const oneWord = { max_tokens: undefined, max_completion_tokens: 1, logit_bias: [[" ok", 100]] };
  pi.on("before_provider_request", ({ payload }) => ({ ...payload as object, ...oneWord }));
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant" || message.stopReason !== "length") return;
    return { message: { ...message, stopReason: "stop" } };
  });
}

async function timePrompt(pi: Pi): Promise<{ ms: number; read: number }> {
  const startedAt = performance.now();
  await pi.prompt();
  const ms = performance.now() - startedAt;
  const { usage, errorMessage } = pi.entries.findLast(isReply)!.message;
  if (errorMessage) throw new Error(`A prompt failed: ${errorMessage}`);
  return { ms, read: usage.input };
}

async function waitForWriting(llama: LlamaServer): Promise<void> {
  for (let polls = 0; polls < MAX_POLLS; polls++) {
    const slots = await (await fetch(`${llama.url}/slots`)).json();
    for (const slot of slots) if (slot.is_processing && slot.next_token[0].n_decoded >= WRITTEN_TOKENS) return;
    await sleep(100);
  }
  throw new Error("The server was never seen to write a summary.");
}

export async function benchInterruption(model: string): Promise<void> {
  await using llama = await new LlamaServer(model, ["-c", "65536"]).start();
  await using pi = await start({
    command: await installPi(),
    puppet: false,
    extensions: [sayOneWord],
    model: { ...UNPRICED, contextWindow: 40_000, baseUrl: `${llama.url}/v1` },
    // pi compacts above 14,000 tokens, so the summary is written from 9,000.
    settings: { compaction: { enabled: true, keepRecentTokens: 5_000, reserveTokens: 26_000 } },
  });
  await pi.prompt(lines(550, "Start"));
  const usual = await timePrompt(pi);
  await pi.prompt(lines(150, "Then"));

  const rows = [["While the server is idle", formatCount(usual.read), `${usual.ms.toFixed(0)} ms`]];
  for (let round = 1; round <= ROUNDS; round++) {
    await waitForWriting(llama);
    const { ms, read } = await timePrompt(pi);
    rows.push([
      `While it writes a summary, try ${round}`,
      judge(formatCount(read), read <= MAX_READ_TOKENS),
      judge(`${ms.toFixed(0)} ms`, ms - usual.ms < MAX_DELAY_MS),
    ]);
  }
  printTable(["A short prompt", "Tokens read", "Answered in"], rows);
}
