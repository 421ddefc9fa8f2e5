// A random history has a server, a model, some neighbours, and what the user does.

import fc from "fast-check";
import { NEIGHBOURS } from "./neighbours.ts";
import { COMMON_SERVERS } from "./servers.ts";

/** This shrinks to the first of the choices. */
const pick = (...choices) => fc.nat({ max: choices.length - 1 }).map((index) => choices[index]);
const oneIn = (count) => fc.nat({ max: count - 1 }).map((roll) => roll === count - 1);
const step = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
const weigh = (weight, arbitrary) => ({ weight, arbitrary });

/** A size counts lines of about 12 tokens. */
const size = pick(1, 1, 40, 200, 600);

const turn = fc.record({
  size,
  secret: oneIn(10),
  tool: pick("work", "work", "work", "work", "load", "late"),
  fillsWindow: oneIn(8),
});

const prompt = step("prompt", {
  size: pick(1, 1, 40, 200, 400),
  secret: oneIn(10),
  turns: fc.array(turn, { maxLength: 3 }),
  ends: pick(
    ...Array(7).fill("answer"),
    "full window",
    "full window",
    "nearly full",
    "nearly full",
    "error",
    "overloaded",
    "Esc",
  ),
});

const anyStep = fc.oneof(
  weigh(14, prompt),
  weigh(3, step("compact")),
  weigh(2, step("tree", { back: pick(1, 1, 2, 3), summarize: fc.boolean() })),
  weigh(
    3,
    step("edit", { how: pick("add", "change", "add a secret", "change the secrets", "delete the secrets", "undo") }),
  ),
  weigh(1, step("section", { secret: oneIn(3) })),
  weigh(1, step("toggle", { tool: pick("write", "late") })),
  weigh(2, step("restart")),
  weigh(1, fc.oneof(step("refresh"), step("switch"))),
  weigh(2, fc.oneof(step("idle", { minutes: pick(2, 6, 20, 600) }), step("evict"))),
);

function listSteps(anyStep, pause) {
  const stepAndPause = fc.tuple(anyStep, pause).map(([step, pause]) => ({ ...step, pause }));
  return fc.array(stepAndPause, { minLength: 1, maxLength: 16, size: "max" });
}

const fields = {
  api: pick(...Array(4).fill("openai-completions"), "anthropic-messages", "openai-responses", "mistral-conversations"),
  model: pick("folding", "folding", "folding", "patches", "tools"),
  priced: oneIn(4),
  reasons: oneIn(3),
  server: pick("plain", "llama.cpp", "llama.cpp", "drops reasoning", "Claude 4", ...Object.keys(COMMON_SERVERS)),
  summaries: pick(...Array(8).fill("good"), "chat", "tool call", "tool call as text", "error"),
  hangs: oneIn(40),
  insist: fc.subarray(["summary", "warm"]),
  trims: oneIn(6),
  neighbours: fc.shuffledSubarray(Object.keys(NEIGHBOURS), { maxLength: 4 }),
  /** This many of them load before the package. */
  position: fc.nat(4),
  steps: listSteps(anyStep, pick(undefined, undefined, undefined, "alone", "alone", "alone", "beside a client")),
};

export const history = fc.noBias(fc.record(fields));

/** The user types in pauses, on a server where that starts a prefill. */
export const typingHistory = fc.noBias(fc.record({
  ...fields,
  api: pick("openai-completions"),
  server: pick("Ollama", "Ollama", "llama.cpp", "cannot rewind", "sliding window"),
  steps: listSteps(
    fc.oneof(weigh(8, anyStep), weigh(1, step("restartServer")), weigh(1, step("newSession"))),
    pick("typing", "typing", "alone", undefined, "beside a client"),
  ),
}));

/** The user has `compactWhenIdle` on, and lets a cache of five minutes run out. */
export const expiryHistory = fc.noBias(fc.record({
  ...fields,
  server: pick("Claude 4", "Claude 5.5"),
  steps: listSteps(fc.oneof(weigh(5, anyStep), weigh(1, step("expire"))), pick(undefined)),
}));
