// These cases need an account or a neighbour that a scripted server cannot stand in for.

import assert from "node:assert/strict";
import { getBuiltinModel } from "@earendil-works/pi-ai/providers/all";
import { addBreakpoints, judgeBreakpoints } from "../../lib/wire/breakpoint_support.ts";
import { toPlain } from "../../lib/wire/breakpoints.ts";
import { sameContent } from "../../lib/wire/equal.ts";
import { responses } from "../../lib/wire/responses.ts";
import { deepFreeze } from "../support/entries.ts";

const BREAKPOINT = { prompt_cache_breakpoint: { mode: "explicit" } };
const prompt = (fields = {}) => ({ role: "user", content: [{ type: "input_text", text: "Go on.", ...fields }] });
const result = { type: "function_call_output", call_id: "one", output: "Done." };

Deno.test("GPT takes a breakpoint with an API key, and none with ChatGPT sign-in", () => {
  const model = getBuiltinModel("openai", "gpt-5.6-sol");
  const judge = (usesOAuth) => judgeBreakpoints({ wire: responses, model, usesOAuth }, { input: [prompt()] });
  assert.equal(judge(false), "available");
  assert.equal(judge(true), "unavailable");
});

Deno.test("an earlier GPT needs no breakpoint", () => {
  const model = getBuiltinModel("openai", "gpt-5.4");
  assert.equal(judgeBreakpoints({ wire: responses, model, usesOAuth: false }, { input: [prompt()] }), "needless");
});

Deno.test("beside two breakpoints of another extension, GPT gets only the later of ours", () => {
  const input = deepFreeze([prompt(BREAKPOINT), prompt(BREAKPOINT), prompt(), prompt(), prompt()]);
  const payload = addBreakpoints(responses, { input }, [3, 4]);
  assert.deepEqual(payload.input, input.with(3, prompt(BREAKPOINT)));
});

Deno.test("a tool result that was wrapped to take a breakpoint is the same content", () => {
  const [wrapped] = addBreakpoints(responses, { input: [result, prompt()] }, [1]).input;
  assert.deepEqual(wrapped.output, [{ type: "input_text", text: "Done.", ...BREAKPOINT }]);
  assert(sameContent(result, wrapped));
  assert(!sameContent({ ...result, output: "Failed." }, wrapped));
  assert.equal(JSON.stringify(toPlain(wrapped)), JSON.stringify(toPlain(result)));
});
