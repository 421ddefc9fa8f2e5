// The scripted GPT-5.6, against the examples and limits in OpenAI's documentation.

import assert from "node:assert/strict";
import { MINUTE_MS } from "./support/cache.ts";
import { GptCache } from "./support/gpt.ts";
import { Request } from "./support/request.ts";

const EXPLICIT = { mode: "explicit" };

/** A text of a little more than the shortest prefix that is saved. */
const long = (word) => word.padEnd(4_200, ".");
const text = (word, prompt_cache_breakpoint) => ({ type: "input_text", text: long(word), prompt_cache_breakpoint });
const user = (...content) => ({ role: "user", content });
const developer = (...content) => ({ role: "developer", content });
const result = (output) => ({ type: "function_call_output", call_id: "call", output });
const REPLY = { role: "assistant", content: [{ type: "output_text", text: "Done." }] };
const toRequest = (body) => new Request(JSON.stringify(body));

function send(cache, input, options = {}, minutes = 0) {
  return cache.read(toRequest({ input, ...options }), { model: "gpt", now: minutes * MINUTE_MS });
}

const sizeOf = (input) => send(new GptCache(), input).read;

/** The tokens that the second request takes from the cache. */
function readAfter(first, second, options = {}) {
  const cache = new GptCache();
  send(cache, first);
  return send(cache, second, options).cached;
}

Deno.test("a shared developer message is cached only with a breakpoint of its own", () => {
  const ask = (question, breakpoint) => [developer(text("Rules", breakpoint)), user(text(question))];
  assert.equal(readAfter(ask("One"), ask("Two")), 0);
  assert.equal(readAfter(ask("One", EXPLICIT), ask("Two", EXPLICIT)), sizeOf([developer(text("Rules"))]));
});

Deno.test("a request finds an earlier one within 20 endings, and further back only at a breakpoint", () => {
  const first = [user(text("First"))];
  const turns = (count) => Array.from({ length: count }, () => [REPLY, user(text("Go on"))]).flat();
  assert.equal(readAfter(first, [...first, ...turns(20)]), sizeOf(first));
  assert.equal(readAfter(first, [...first, ...turns(21)]), 0);
  assert.equal(readAfter(first, [user(text("First", EXPLICIT)), ...turns(21)]), sizeOf(first));
});

Deno.test("a message that has grown, and explicit mode, miss an implicit write", () => {
  const first = [user(text("A"))];
  assert.equal(readAfter(first, [user(text("A"), text("B"))]), 0);
  assert.equal(readAfter(first, [...first, user(text("B", EXPLICIT))], { prompt_cache_options: EXPLICIT }), 0);
});

Deno.test("a tool's output is the same as a string and as a block with a breakpoint", () => {
  const first = [user(text("Work")), result(long("Log"))];
  const second = [user(text("Work")), result([text("Log", EXPLICIT)]), result("More.")];
  assert.equal(readAfter(first, second), sizeOf(first));
  assert(toRequest({ input: second }).bytes.startsWith(toRequest({ input: first }).bytes));
});

Deno.test("a request writes its implicit breakpoint and its latest three explicit ones", () => {
  const marked = ["A", "B", "C", "D"].map((word) => text(word, EXPLICIT));
  const first = [user(...marked, text("End"))];
  assert.equal(readAfter(first, [user(marked[0], text("Other"))]), 0);
  assert.equal(readAfter(first, [user(marked[0], marked[1], text("Other"))]), sizeOf([user(marked[0], marked[1])]));
});

Deno.test("what follows the last breakpoint is plain input, and so is a short prompt", () => {
  const prompt = user(text("Work"));
  assert.equal(send(new GptCache(), [prompt, developer(text("Be brief"))]).written, sizeOf([prompt]));
  assert.equal(send(new GptCache(), [prompt], { prompt_cache_options: EXPLICIT }).written, 0);
  assert.equal(send(new GptCache(), [{ role: "user", content: "Hi." }]).written, 0);
});

Deno.test("a prefix lives for 30 minutes from its last use, and belongs to one cache key", () => {
  const cache = new GptCache();
  const input = [user(text("Work"))];
  send(cache, input);
  assert.equal(send(cache, input, { prompt_cache_key: "other" }).cached, 0);
  assert.equal(send(cache, input, {}, 29).read, 0);
  assert.equal(send(cache, input, {}, 58).read, 0);
  assert.equal(send(cache, input, {}, 89).cached, 0);
});

Deno.test("a breakpoint goes on a block of input, and not on a message or a reply", () => {
  const check = (body) => new GptCache().findRefusal(toRequest(body));
  const breakpoint = { prompt_cache_breakpoint: EXPLICIT };
  assert.equal(check({ input: [user(text("Work", EXPLICIT)), result([text("Log", EXPLICIT)])] }), undefined);
  assert.equal(check({ messages: [user({ type: "text", text: "Work", ...breakpoint })] }), undefined);
  assert.match(check({ input: [{ ...result("Log"), ...breakpoint }] }), /input\[0\]\.prompt_cache_breakpoint/);
  assert.match(check({ input: [{ ...REPLY, content: [{ ...REPLY.content[0], ...breakpoint }] }] }), /content\[0\]/);
});
