// In these cases the user has waited for more tokens than with pi alone, which the twin test's rule 6 forbids.
// A test pins how many, so that it fails if the miss grows, or if one that was mended returns.

import assert from "node:assert/strict";
import { CLAUDE_4_8 } from "../support/catalogue.ts";
import { countRead, measureTwins } from "../support/measure.ts";
import { UNPRICED } from "../support/pi.ts";
import { truncating } from "../support/quirks.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { World } from "./world.ts";

/** pi's own prompt and the paths in it differ a little between machines. */
const TOLERANCE = 0.1;

function assertExcess({ ours, alone }, expected) {
  const excess = ours - alone;
  assert(Math.abs(excess - expected) < TOLERANCE * expected, `we read ${excess} more: ${ours} against ${alone}`);
}

function countTwins(options, scenario) {
  return measureTwins(options, (pi) => countRead(pi, () => scenario(pi)));
}

async function playTwins(changes) {
  const history = {
    api: "openai-completions",
    model: "folding",
    summaries: "good",
    insist: [],
    neighbours: [],
    trims: false,
    ...changes,
  };
  const play = async (withPackage) => (await new World(history, withPackage).play()).at(-1).waited;
  const [ours, alone] = await Promise.all([play(true), play(false)]);
  return { ours, alone };
}

const prompt = (changes) => ({ kind: "prompt", size: 1, turns: [], ends: "answer", ...changes });

/** The project's rules have about 2,700 tokens, and follow the user's own in the system prompt. */
const PROJECT_RULES = lines(200, "Rule");
const FILES = { "agent/AGENTS.md": "Be brief.", "project/AGENTS.md": `${PROJECT_RULES}\nUse tabs.` };

/** The rule arrives when the cache is lost anyway, so that its note has saved nothing. */
async function addRuleToColdCache(pi, opening) {
  await pi.prompt(opening);
  await pi.edit("agent/AGENTS.md", "Be brief.\n\nBe kind.");
  pi.server.cache.clear();
  await pi.prompt();
}

async function changeLastRule(pi, rule) {
  await pi.edit("project/AGENTS.md", `${PROJECT_RULES}\n${rule}`);
  await pi.prompt();
}

Deno.test("when a server begins to truncate, putting the notes back costs the head from there on once", async () => {
  const reads = await countTwins({ files: FILES, model: UNPRICED, server: truncating(8_000) }, async (pi) => {
    await addRuleToColdCache(pi, "Hello.");
    for (const size of [200, 200, 1]) await pi.prompt(lines(size, "Line"));
  });
  assertExcess(reads, 5_200);
});

Deno.test("a new head that takes in a note costs the text between that note's place and the change", async () => {
  const reads = await countTwins({ files: FILES }, async (pi) => {
    await addRuleToColdCache(pi, TOOL_OUTPUT);
    await changeLastRule(pi, "Use spaces.");
  });
  assertExcess(reads, 2_500);
});

Deno.test("going back to a head that the server has dropped costs that text at the next prompt", async () => {
  const reads = await measureTwins({ files: FILES }, async (pi) => {
    await addRuleToColdCache(pi, TOOL_OUTPUT);
    await changeLastRule(pi, "Use spaces.");
    return await countRead(pi, () => changeLastRule(pi, "Use tabs."));
  });
  assertExcess(reads, 2_800);
});

Deno.test("on Claude, an undo in a conversation shorter than the system prompt costs that prompt", async () => {
  const folding = { ...CLAUDE_4_8, model: { ...CLAUDE_4_8.model, compat: {} } };
  const reads = await countTwins({ ...folding, files: FILES }, async (pi) => {
    await addRuleToColdCache(pi, "Hello.");
    await changeLastRule(pi, "Use spaces.");
    await changeLastRule(pi, "Use tabs.");
  });
  assertExcess(reads, 3_500);
});

Deno.test("on Claude, a preset that returns while old replies are rewritten costs the first prompt", async () => {
  const wait = { kind: "idle", minutes: 0 };
  const reads = await playTwins({
    server: "Claude 4",
    neighbours: ["switches between presets", "stubs old replies"],
    steps: [prompt(), prompt(), wait, wait, prompt()],
  });
  assertExcess(reads, 5_200);
});

// The branch ends with the patch that changed the tools. A prefill would leave that out and have the tools from before,
// and so would take the server's one slot from the head that the next prompt has.
Deno.test("a pause after /tree has gone back to a prompt that changed the tools costs nothing", async () => {
  const reads = await playTwins({
    server: "llama.cpp",
    insist: ["warm"],
    neighbours: ["writes some summaries"],
    steps: [
      prompt(),
      { kind: "toggle", tool: "late" },
      prompt(),
      { kind: "toggle", tool: "late" },
      prompt(),
      { kind: "tree", back: 1, summarize: true, pause: "alone" },
      prompt(),
    ],
  });
  assert.equal(reads.ours, reads.alone);
});

Deno.test("a prompt that comes before the cache is rewound from a summary costs the conversation", async () => {
  const reads = await playTwins({
    server: "cannot rewind",
    hangs: "prefills",
    steps: [prompt(), prompt({ size: 200, ends: "nearly full", pause: "alone" }), prompt()],
  });
  assertExcess(reads, 10_000);
});

Deno.test("a note that arrives just as a server begins to truncate costs what it repeats, in each request", async () => {
  const turns = [{ size: 1, tool: "work" }];
  const add = { kind: "edit", how: "add" };
  // The first reload switches a tool on, and so starts a new head.
  const steps = [add, prompt({ size: 200 }), add, prompt({ size: 400, turns })];
  assertExcess(await playTwins({ server: "truncates", steps }), 1_600);
});
