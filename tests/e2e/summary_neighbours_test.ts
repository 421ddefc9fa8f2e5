// These tests run summary beside other extensions, in either load order.

import assert from "node:assert/strict";
import { asksForSummary, call, example, Pi, start, UNPRICED } from "../support/pi.ts";
import { lines, PIXEL, TOOL_OUTPUT } from "../support/samples.ts";
import { since } from "../support/versions.ts";

const lastSummary = (pi) => pi.entries.findLast(({ summary }) => summary)?.summary;
const listAsked = (pi) => pi.requests.filter(asksForSummary);
const leaks = (requests) => requests.some(({ raw }) => raw.includes("sk-123"));

async function converse(pi) {
  await pi.prompt(
    `The first thing. ${TOOL_OUTPUT}`,
    call("read", { path: pi.box.write("old.txt", "An old result, whole.") }),
  );
  await pi.prompt();
}

const supplier = (pi) =>
  pi.on("session_before_compact", ({ preparation }) => ({ compaction: { ...preparation, summary: "Theirs." } }));
const veto = (pi) => pi.on("session_before_compact", () => ({ cancel: true }));
const editor = (pi) =>
  pi.on("session_before_compact", ({ preparation }) => {
    preparation.messagesToSummarize.push({ role: "user", content: "An afterthought.", timestamp: 1 });
  });
const pruner = (pi) =>
  pi.on("context", ({ messages }) => ({ messages: messages.slice(messages.findLastIndex((m) => m.role === "user")) }));
const stubber = (pi) =>
  pi.on("context", ({ messages }) => {
    for (const old of messages) if (old.role === "toolResult") old.content = [{ type: "text", text: "(Gone.)" }];
  });
const gate = (pi) =>
  pi.on(
    "before_provider_request",
    ({ payload }, ctx) => void (JSON.stringify(payload).includes("sk-123") && ctx.abort()),
  );
const redactor = (pi) =>
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("sk-123", "[x]")));
const restorer = (pi) =>
  pi.on("message_end", ({ message }) => ({ message: JSON.parse(JSON.stringify(message).replaceAll("[x]", "sk-123")) }));

/** Each has pi summarize a `text` that the last request lacks. */
const HIDERS = {
  "an editor": { extension: editor, text: "An afterthought." },
  "a pruner": { extension: pruner, text: "The first thing." },
};

for (const last of [false, true]) {
  const order = `loaded ${last ? "before" : "after"} us`;
  const open = (extensions, options) => start({ model: UNPRICED, last, extensions, ...options });

  Deno.test(`the summary of an extension ${order} stands, and costs no request or line`, async () => {
    await using pi = await open([supplier]);
    await converse(pi);
    await pi.compact();
    assert.equal(lastSummary(pi), "Theirs.");
    assert.deepEqual(listAsked(pi), []);
    assert.deepEqual(pi.notices, []);
  });

  Deno.test(`so does that of pi's custom-compaction example, ${order}`, async () => {
    await using pi = new Pi({ model: UNPRICED, last, extensions: [example("custom-compaction.ts")] });
    const { providers: { local } } = JSON.parse(pi.box.read("agent/models.json"));
    const google = { ...local, models: [{ id: "gemini-2.5-flash", api: local.api, baseUrl: local.baseUrl }] };
    pi.box.write("agent/models.json", { providers: { local, google } });
    await pi.open();
    // It supplies none when its own model fails.
    for (const [reply, summary] of [[{ text: " " }, /From the cache\./], [{ text: "Theirs." }, /^Theirs\./]]) {
      await converse(pi);
      pi.server.script.push(reply);
      await pi.compact();
      assert.match(lastSummary(pi), summary);
    }
    assert.equal(listAsked(pi).length, 1);
  });

  Deno.test(`a veto ${order} costs no request`, async () => {
    await using pi = await open([veto]);
    await converse(pi);
    await assert.rejects(pi.compact(), /cancelled/);
    assert.deepEqual(listAsked(pi), []);
  });

  for (const [name, { extension, text }] of Object.entries(HIDERS)) {
    Deno.test(`beside ${name} ${order}, pi summarizes, and sees what the last request lacked`, async () => {
      await using pi = await open([extension]);
      await converse(pi);
      await pi.compact();
      assert.deepEqual(listAsked(pi), []);
      assert(pi.server.summaries.some(({ raw }) => raw.includes(text)));
    });
  }

  Deno.test(`a tool result that an extension ${order} has stubbed comes with the instruction`, async () => {
    await using pi = await open([stubber]);
    await converse(pi);
    await pi.compact();
    assert.match(listAsked(pi)[0].newest, /\[Tool result]: An old result, whole\./);
  });

  Deno.test(`a request that a gate ${order} has stopped is not sent for a summary`, async () => {
    await using pi = await open([gate], { settings: { compaction: { keepRecentTokens: 100 } } });
    await converse(pi);
    await pi.prompt(`The key is sk-123. ${lines(20)}`);
    await pi.compact();
    assert.equal(listAsked(pi).length, 1);
    assert(!leaks(pi.requests));
  });

  Deno.test(`what a redactor ${order} has replaced is not quoted, nor sent in the reply that it restored`, async () => {
    await using pi = await open([redactor, restorer], { settings: { compaction: { keepRecentTokens: 100 } } });
    await converse(pi);
    await pi.prompt(`The key is sk-123. ${lines(20)}`, { text: "I will use [x] for that." });
    await pi.compact();
    assert.match(listAsked(pi)[0].text, /I will use \[x][^]*\(your last reply\)/);
    assert(!leaks(pi.requests));
    assert.match(JSON.stringify(pi.entries), /I will use sk-123/);
  });
}

Deno.test("text that a saved edit has taken out of the conversation is not sent again", async () => {
  const eraser = (pi) =>
    pi.on("agent_before_settle", (_event, ctx) => {
      const { id, message } = ctx.sessionManager.getBranch().findLast(({ message }) => message?.role === "user");
      const edit = { type: "context_edit", targetId: id, replacement: { content: "Go on." } };
      return JSON.stringify(message).includes("sk-123") ? { entries: [edit] } : undefined;
    });
  await using pi = await start({ model: UNPRICED, extensions: [eraser] });
  await converse(pi);
  await pi.prompt("Go on. The key is sk-123.");
  await pi.compact();
  assert.deepEqual(listAsked(pi), []);
  assert(!leaks(pi.server.summaries));
});

Deno.test("an extension that clips long tool results is not taken for a server that truncates", async () => {
  const clipper = (pi) =>
    pi.on("context", ({ messages }) => {
      for (const { role, content } of messages) {
        if (role === "toolResult") content[0].text = content[0].text.slice(0, 2500);
      }
    });
  await using pi = await start({ extensions: [clipper] });
  await pi.prompt(lines(1200), call("read", { path: pi.box.write("big.txt", lines(900, "Long")) }));
  await pi.prompt();
  await pi.compact();
  assert.deepEqual(pi.saved("hazard"), []);
  assert.equal(listAsked(pi).length, 1);
});

Deno.test("a label from another extension stays on our branch summary", async () => {
  await using pi = await start({ extensions: [(pi) => pi.on("session_before_tree", () => ({ label: "Left." }))] });
  await converse(pi);
  await pi.prompt("A dead end.", { text: lines(100) });
  await pi.prompt(lines(400));
  await pi.tree("A dead end.", { summarize: true });
  assert.match(lastSummary(pi), /From the cache\./);
  assert.equal(pi.entries.find(({ type }) => type === "label").label, "Left.");
});

Deno.test("a side request has the key of the moment, and the headers that pi's own would", since("1.0.0"), async () => {
  await using pi = new Pi({ files: { key: "old" } });
  const { providers: { local } } = JSON.parse(pi.box.read("agent/models.json"));
  const models = local.models.map((model) => ({ ...model, input: ["text", "image"] }));
  const copilot = { ...local, models, apiKey: `!cat ${pi.box.path("key")}` };
  pi.box.write("agent/models.json", { providers: { "github-copilot": copilot } });
  pi.box.write("agent/settings.json", {
    ...JSON.parse(pi.box.read("agent/settings.json")),
    defaultProvider: "github-copilot",
  });
  await pi.open();
  await pi.promptWithImage(TOOL_OUTPUT, PIXEL);
  const last = await pi.prompt();
  pi.box.write("key", "new");
  await pi.compact();

  const [asked] = listAsked(pi);
  assert.equal(last.headers.get("authorization"), "Bearer old");
  assert.equal(asked.headers.get("authorization"), "Bearer new");
  const rest = ({ headers }) => [...headers].filter(([name]) => !["authorization", "content-length"].includes(name));
  assert.deepEqual(rest(asked), rest(last));
  assert.equal(asked.headers.get("copilot-vision-request"), "true");
});
