// The servers of the twin test, each with the quirks of some real one.

import { CACHELESS, dropsReasoning, rewindsLittle } from "../support/quirks.ts";
import { USER_AFTER_TOOL } from "../support/refusals.ts";

/** About 16,000 tokens. Only filler counts, so that a note's tags cannot make one twin reach the limit first. */
const MAX_FILLER_LINES = 900;

/** It keeps the head, and drops as much of the oldest text as it must for the prompt to fit. */
function cut({ head, bytes }) {
  return head + bytes.slice(head.length).split("Line ").slice(-MAX_FILLER_LINES).join("Line ");
}

const LLAMA = { name: "llama.cpp", minutes: Infinity };

/** `minutes` is how long the cache lives, and `model` what models.json says besides. */
export const SERVERS = {
  "plain": { minutes: 15 },
  "llama.cpp": LLAMA,
  "drops reasoning": { ...LLAMA, render: dropsReasoning },
  "cannot wind back": { ...LLAMA, reuse: rewindsLittle },
  "sliding window": { ...LLAMA, render: dropsReasoning, reuse: rewindsLittle },
  "never answers /props": { ...LLAMA, stalls: "/props" },
  "cuts": { render: cut, minutes: 15 },
  "silent": { silent: true, minutes: 15 },
  "cacheless": { ...CACHELESS, minutes: 0 },
  "strict roles": { refuses: [USER_AFTER_TOOL], minutes: 15 },
  "Claude": {
    api: "anthropic-messages",
    marked: true,
    billsWrites: true,
    minutes: 5,
    model: { promptCache: { short: 300 } },
  },
};
