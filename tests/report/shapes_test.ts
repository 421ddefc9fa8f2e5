// Misses in a session from before the install, which only their figures explain.

import assert from "node:assert/strict";
import { analyzeSession } from "../../lib/core.ts";
import { renderSize } from "../../lib/report/text/render.ts";
import { advise, describe } from "../../lib/report/text/wording.ts";
import { assistant, branchOf, result, unpriced, user } from "../support/entries.ts";

const SETUP = { parts: { warm: "unknown" }, findModel() {} };
const findingsOf = (...items) => analyzeSession(branchOf(...items)).findings;
const local = (at, fields) => unpriced(assistant(at, { provider: "llama.cpp", model: "gpt-oss", ...fields }));

Deno.test("a miss without a cause says when it came, and where the cache ended", () => {
  const findings = findingsOf(
    user(0),
    assistant(0, { cacheWrite: 20_000 }),
    result(1, "subagent"),
    assistant(2, { cacheRead: 3_000, cacheWrite: 17_100 }),
    user(3),
    assistant(3, { cacheWrite: 20_200 }),
  );
  assert.deepEqual(findings.map(describe), [
    "cause not recorded, after subagent, with only 3k tokens cached",
    "cause not recorded, at a new prompt, with nothing cached",
  ]);
});

Deno.test("llama.cpp reading all again after reasoning is a model that cannot wind back, and not Qwen's template", () => {
  const content = [{ type: "thinking", thinking: "Hm." }];
  const run = [user(0), local(0, { input: 100, cacheRead: 20_000, content })];
  const [finding] = findingsOf(...run, user(1), local(1, { input: 20_200 }));
  assert.match(describe(finding), /drops reasoning, and the model cannot wind back/);
  assert.doesNotMatch(advise(finding, SETUP).text, /qwen/i);
});

Deno.test("a prompt that gets shorter on llama.cpp is not said to be cut", () => {
  const run = [user(0), local(0, { input: 100, cacheRead: 20_000 })];
  const findings = findingsOf(...run, user(1), local(1, { input: 10_000, cacheRead: 2_000 }));
  assert.deepEqual(findings.map(({ cause }) => cause.kind), ["unknown"]);
});

Deno.test("a cost that is no number counts as none", () => {
  const miss = assistant(1, { cacheWrite: 20_000 });
  miss.usage.cost.cacheWrite = NaN;
  const { requests, findings } = analyzeSession(branchOf(assistant(0, { cacheWrite: 20_000 }), miss));
  assert.deepEqual([requests[1].cost, renderSize(findings[0])], [0, "20k tokens"]);
});
