// Each server of the twin test has the quirks of some real one.

import { CLAUDE, GPT, toTwinServer } from "../support/catalogue.ts";
import { ClaudeCache } from "../support/claude.ts";
import { ollama } from "../support/ollama.ts";
import { UNPRICED } from "../support/options.ts";
import { CACHELESS, dropsReasoning, rewindsLittle } from "../support/quirks.ts";
import { USER_AFTER_TOOL } from "../support/refusals.ts";

/** This is about 16,000 tokens. Only filler counts, so that a note's tags cannot bring one twin to the limit. */
const MAX_FILLER_LINES = 900;

/** It keeps the head, and drops as much of the oldest text as it must for the prompt to fit. */
function truncate({ head, bytes }) {
  return head + bytes.slice(head.length).split("Line ").slice(-MAX_FILLER_LINES).join("Line ");
}

const LLAMA = { name: "llama.cpp" };
const HOSTED = { lifetimeMinutes: 15 };

/** `model` is what models.json says besides. Where it has a `cost`, the history has no say in the prices. */
export const COMMON_SERVERS = {
  "plain": HOSTED,
  "llama.cpp": LLAMA,
  "drops reasoning": { ...LLAMA, render: dropsReasoning },
  "cannot rewind": { ...LLAMA, reuse: rewindsLittle },
  "sliding window": { ...LLAMA, render: dropsReasoning, reuse: rewindsLittle },
  "never answers /props": { ...LLAMA, stalls: "/props" },
  "truncates": { ...HOSTED, render: truncate, model: UNPRICED },
  "silent": { ...HOSTED, silent: true },
  "cacheless": CACHELESS,
  "strict roles": { ...HOSTED, refuses: [USER_AFTER_TOOL] },
  "Claude 4": {
    api: "anthropic-messages",
    cache: () => new ClaudeCache(),
    model: { promptCache: { short: 300 }, cost: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 } },
  },
  "Claude 5.5": toTwinServer(CLAUDE),
  "GPT": toTwinServer(GPT),
};

/** Ollama gets work in a pause only from a user who types, so only those histories have it. */
export const SERVERS = { ...COMMON_SERVERS, "Ollama": ollama() };
