// Ollama silently drops the oldest messages that do not fit its window, which is smaller than pi believes.

import assert from "node:assert/strict";
import { lines } from "../support/samples.ts";
import { isPrefill, startOllama, startPi } from "./support/pi.ts";

const RULE = "Never touch the migrations.";
const AGENTS_MD = `# Rules\n\n${lines(20)}`;
/** The run fills the window more than once, which takes half a minute on a busy machine. */
const RUN_TIMEOUT_MS = 180_000;

/** It returns the text that the model was given for each request since the rule was added. */
async function outgrowWindow(pi) {
  await pi.prompt("The oldest message.");
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n\n# Database\n\n${RULE}`);
  const earlier = pi.requests.length;
  // Each result has 9 KB.
  const calls = Array.from({ length: 6 }, () => pi.callFor(lines(180, "0x7F")));
  await pi.prompt("Read all six files.", ...calls);
  return pi.requests.slice(earlier).filter((request) => !isPrefill(request)).map((one) => pi.server.prompts.get(one));
}

Deno.test("a rule that is added in mid-session reaches the model when Ollama truncates", async (t) => {
  await using ollama = await startOllama({ context: 16_384 });
  let noticesBeforeLoss;
  const onReading = (request) => {
    const hasLostNothing = pi.server.prompts.get(request).includes("The oldest message.");
    if (hasLostNothing) noticesBeforeLoss = pi.notices;
  };
  const files = { "project/AGENTS.md": AGENTS_MD };
  await using pi = await startPi(ollama, { files, server: { onReading }, timeoutMs: RUN_TIMEOUT_MS });
  const prompts = await outgrowWindow(pi);

  await t.step("every request has the rule, though the last has lost the message that first held it", () => {
    assert.doesNotMatch(prompts.at(-1), /Read all six/);
    assert.equal(prompts.filter((prompt) => !prompt.includes(RULE)).length, 0);
  });

  await t.step("one warning gives both windows and the setting, before anything is lost", () => {
    const [warning, ...others] = noticesBeforeLoss.filter((notice) => notice.includes("contextWindow"));
    assert.deepEqual(others, []);
    assert.match(warning, /16,?384|16(\.4)?k/);
    assert.match(warning, /128,?000|128k/);
  });
});

Deno.test("a rule reaches the model when Ollama has been started again with a smaller window", async () => {
  await using ollama = await startOllama({ context: 32_768 });
  await using pi = await startPi(ollama, { files: { "project/AGENTS.md": AGENTS_MD } });
  await pi.prompt("The oldest message.");
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n\n# Database\n\n${RULE}`);
  const { system } = await pi.prompt("Read the file.", pi.callFor(lines(250, "Line")));
  assert(!system.includes(RULE), "The rule is not in a note");
  ollama.options.context = 4_096;
  await ollama.start();
  const prompt = pi.server.prompts.get(await pi.prompt());

  assert(!prompt.includes("Read the file."), "Nothing was dropped");
  assert(prompt.includes(RULE), "The rule is lost");
});

Deno.test("there is no warning where pi knows Ollama's window", async () => {
  await using ollama = await startOllama({ context: 32_768 });
  await using pi = await startPi(ollama, { model: { contextWindow: 32_768 } });
  await pi.prompt();
  await pi.prompt();
  assert.deepEqual(pi.notices, []);
});
