// The scripted Claude, against the examples and limits in Anthropic's documentation.

import assert from "node:assert/strict";
import { MINUTE_MS } from "./support/cache.ts";
import { ClaudeCache } from "./support/claude.ts";
import { findRefusal } from "./support/refusals.ts";
import { Request } from "./support/request.ts";

const SHORT = { type: "ephemeral" };
const LONG = { type: "ephemeral", ttl: "1h" };
const DROP = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } };

/** A block of about 1,000 tokens. */
const text = (word, cache_control) => ({ type: "text", text: word.padEnd(4_000, "."), cache_control });
const user = (...content) => ({ role: "user", content });
const assistant = (...content) => ({ role: "assistant", content });
const toRequest = (body) => new Request(JSON.stringify(body));
const total = ({ read, cached }) => read + cached;

function send(cache, body, minutes = 0) {
  return cache.read(toRequest(body), { model: "claude", now: minutes * MINUTE_MS });
}

/** A request of `count` blocks. `breakpoints` has their numbers, from 1, as keys. */
function numbered(count, breakpoints = { [count]: SHORT }) {
  return { messages: [user(...Array.from({ length: count }, (_, at) => text(`Block ${at}`, breakpoints[at + 1])))] };
}

const sizeOf = (count) => total(send(new ClaudeCache(), numbered(count)));

Deno.test("a breakpoint finds an earlier write in 20 blocks, its own included, and no further back", () => {
  const readAfterFifteen = (body) => {
    const cache = new ClaudeCache();
    send(cache, numbered(15));
    return send(cache, body).cached;
  };
  assert.equal(readAfterFifteen(numbered(34)), sizeOf(15));
  assert.equal(readAfterFifteen(numbered(35)), 0);
  assert.equal(readAfterFifteen(numbered(35, { 15: SHORT, 35: SHORT })), sizeOf(15));
});

Deno.test("parallel tool calls and their results count as two blocks", () => {
  const cache = new ClaudeCache();
  send(cache, numbered(2));
  const ids = Array.from({ length: 30 }, (_, at) => `call_${at}`);
  const calls = assistant(...ids.map((id) => ({ type: "tool_use", id })));
  const results = user(...ids.map((id) => ({ type: "tool_result", tool_use_id: id })));
  const body = { messages: [...numbered(2, {}).messages, calls, results], cache_control: SHORT };
  assert.equal(send(cache, body).cached, sizeOf(2));
});

Deno.test("stable blocks before a breakpoint that changes are never saved", () => {
  const cache = new ClaudeCache();
  const at = (time) => ({ messages: [user(text("Rules"), text("Examples"), text(time, SHORT))] });
  send(cache, at("Noon"));
  assert.equal(send(cache, at("Night")).cached, 0);
});

Deno.test("the bill has reads, then writes for an hour, then writes for five minutes, then plain input", () => {
  const cache = new ClaudeCache();
  send(cache, numbered(2, { 2: LONG }));
  const { cached, writtenLong, written, read } = send(cache, numbered(9, { 4: LONG, 7: SHORT }));
  assert.equal(cached, sizeOf(2));
  assert.equal(cached + writtenLong, sizeOf(4));
  assert.equal(cached + written, sizeOf(7));
  assert.equal(cached + read, sizeOf(9));
});

Deno.test("a prefix under the model's minimum is neither saved nor billed as a write", () => {
  const cache = new ClaudeCache({ minTokens: 4_096 });
  assert.equal(send(cache, numbered(4)).written, 0);
  assert.equal(send(cache, numbered(5)).written, sizeOf(5));
});

Deno.test("a prefix lives for five minutes or an hour from its last use", () => {
  for (const [cacheControl, minutes] of [[SHORT, 5], [LONG, 60]]) {
    const cache = new ClaudeCache();
    const body = numbered(2, { 2: cacheControl });
    send(cache, body);
    assert.equal(send(cache, body, minutes - 1).read, 0);
    assert.equal(send(cache, body, 2 * minutes - 2).read, 0);
    assert.equal(send(cache, body, 3 * minutes).cached, 0);
  }
});

Deno.test("a system message at the end keeps the cache, and other thinking settings keep only the head", () => {
  const cache = new ClaudeCache();
  const system = [text("Rules"), text("More rules", SHORT)];
  const first = send(cache, { system, ...numbered(2) });
  const messages = [...numbered(2, {}).messages, { role: "system", content: [text("Be brief.", SHORT)] }];
  assert.equal(send(cache, { system, messages }).cached, total(first));
  const head = send(new ClaudeCache(), { system, messages: [] });
  assert.equal(send(cache, { system, messages, thinking: { type: "adaptive" } }).cached, total(head));
});

const THINKING = { type: "thinking", thinking: "Hm." };
const CACHE_POINT = { cachePoint: { type: "default" } };
const FOUR = { 1: SHORT, 2: SHORT, 3: SHORT, 4: SHORT };

const REFUSED = {
  "five breakpoints": [numbered(5, { ...FOUR, 5: SHORT }), /maximum of 4.*Found 5/],
  "four and a top-level one": [{ ...numbered(5, FOUR), cache_control: SHORT }, /maximum of 4.*Found 5/],
  "an hour after five minutes": [numbered(2, { 1: SHORT, 2: LONG }), /^messages.0.content.1: .*must not come after/],
  "two lifetimes on the last block": [{ ...numbered(1, { 1: LONG }), cache_control: SHORT }, /matching TTLs/],
  "a breakpoint on thinking": [{ messages: [assistant({ ...THINKING, cache_control: SHORT })] }, /not permitted/],
  "a breakpoint inside a tool result": [
    { messages: [user({ type: "tool_result", content: [text("Done", SHORT)] })] },
    /within `tool_result.content`/,
  ],
  "a cache point after reasoning": [{ messages: [assistant({ reasoningContent: {} }, CACHE_POINT)] }, /reasoning/],
  "a cache point that starts a message": [{ messages: [user(CACHE_POINT, { text: "Hi." })] }, /nothing available/],
};

for (const [name, [body, error]] of Object.entries(REFUSED)) {
  Deno.test(`Claude refuses ${name}`, () => assert.match(findRefusal("anthropic-messages", toRequest(body)), error));
}

Deno.test("Claude takes four breakpoints, with the longer lifetime first", () => {
  assert.equal(findRefusal("anthropic-messages", toRequest(numbered(4, { ...FOUR, 1: LONG }))), undefined);
});

/** Adds a prompt, and a reply with signed thinking. */
function converse(cache, messages, prompt) {
  const asked = [...messages, user(text(prompt))];
  const signature = cache.sign(toRequest({ messages: asked }));
  return [...asked, assistant({ ...THINKING, signature }, text("Done"))];
}

Deno.test("an edit drops the thinking after it unbilled, and later thinking is valid again", () => {
  const cache = new ClaudeCache({ bindsThinking: true });
  const messages = converse(cache, converse(cache, [], "One"), "Two");
  const before = send(cache, { messages, thinking: DROP });
  assert.deepEqual(before.dropped, []);

  const edited = messages.with(2, user(text("Owt")));
  const after = send(cache, { messages: edited, thinking: DROP });
  assert.deepEqual(after.dropped, ["messages.3.content.0"]);
  assert(total(after) < total(before));
  assert.deepEqual(send(cache, { messages: converse(cache, edited, "Three"), thinking: DROP }).dropped, after.dropped);

  assert.equal(cache.findRefusal(toRequest({ messages: edited, thinking: DROP })), undefined);
  assert.match(cache.findRefusal(toRequest({ messages: edited })), /bound to a different conversation/);
});

Deno.test("moving a breakpoint or leaving out the oldest thinking is no edit, but a gap in the thinking is", () => {
  const cache = new ClaudeCache({ bindsThinking: true });
  const all = ["One", "Two", "Three"].reduce((messages, prompt) => converse(cache, messages, prompt), []);
  const listDropped = (messages) => send(cache, { messages, thinking: DROP }).dropped;
  assert.deepEqual(listDropped(all.with(0, user(text("One", SHORT)))), []);
  assert.deepEqual(listDropped(all.with(1, assistant(text("Done")))), []);
  assert.deepEqual(listDropped(all.with(3, assistant(text("Done")))), ["messages.5.content.0"]);
});

Deno.test("a pi-messages gateway sets its own breakpoints, and passes on none of the client's", () => {
  const cache = new ClaudeCache();
  const toBody = (...content) => ({ context: { messages: [{ role: "system", content: "Rules" }, user(...content)] } });
  const first = send(cache, toBody(text("One"), text("Two", SHORT), text("Three")));
  assert.equal(first.written, first.read);
  assert.equal(send(cache, toBody(text("One"), text("Two", SHORT), text("Other"))).cached, 0);
});
