// These tests play situations that users meet, each against a server that behaves as theirs does.

import assert from "node:assert/strict";
import { call, example, Pi, start, UNPRICED } from "../support/pi.ts";
import { dropsReasoning, truncating } from "../support/quirks.ts";
import { afterWait, converse, kindsIn, readReport, viewOf, warnings } from "../support/report.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../support/samples.ts";
import { since } from "../support/versions.ts";

/** Makes a cache for which one more field of the request counts. */
const keyedBy = (field) => ({ render: ({ body, bytes }) => JSON.stringify(body[field] ?? "") + bytes });

Deno.test("a thinking level is named where it is cached, after a restart too, and not where it is not", async () => {
  for (const [server, expected] of [[keyedBy("reasoning"), ["thinking-level", "thinking-level"]], [{}, []]]) {
    await using pi = await start({ api: "openai-responses", server, model: { reasoning: true } });
    await converse(pi);
    await pi.rpc.send("set_thinking_level", { level: "high" });
    await pi.prompt();
    await pi.restart();
    await pi.rpc.send("set_thinking_level", { level: "low" });
    await pi.prompt();
    assert.deepEqual(await kindsIn(pi), expected);
  }
});

Deno.test("a fork's new cache key is named", async () => {
  await using pi = await start({
    api: "openai-responses",
    server: { render: ({ body, bytes }) => body.prompt_cache_key + bytes },
  });
  await converse(pi);
  await pi.prompt("A dead end.");
  await pi.fork("A dead end.");
  await pi.prompt();
  assert.deepEqual(await kindsIn(pi), ["cache-key"]);
});

Deno.test("a fallback model is named", async () => {
  await using pi = await start();
  await converse(pi);
  await pi.prompt("Go on.", { model: "spare", evicted: true });
  assert.deepEqual((await readReport(pi)).findings.map(({ cause }) => cause), [{
    kind: "fallback-model",
    model: "local/spare",
  }]);
});

for (
  const [compat, advice] of [[{}, /with compat.chatTemplateKwargs.*while you are away/], [{
    thinkingFormat: "qwen-chat-template",
  }, /despite.*while you are away/]]
) {
  Deno.test(`a template that drops reasoning is named, with compat ${JSON.stringify(compat)}`, async () => {
    await using pi = await start({
      // The server does not show its template, and another client keeps prefills away.
      server: { render: dropsReasoning, name: "llama.cpp", stalls: "/apply-template", isBusy: () => true },
      parts: ["report", "warm"],
      model: { ...UNPRICED, reasoning: true, compat },
    });
    for (const task of ["One.", "Two.", "Three."]) {
      await pi.prompt(task, { thinking: "Hm.", ...call("work", { output: TOOL_OUTPUT }) });
    }
    assert.deepEqual(await kindsIn(pi), ["reasoning-dropped", "reasoning-dropped"]);
    assert.equal(warnings(pi).length, 1);
    assert.match(warnings(pi)[0], advice);
  });
}

Deno.test("where llama.cpp shows that its template rewrites a run, that is the cause", async () => {
  const server = { render: dropsReasoning, name: "llama.cpp" };
  await using pi = await start({ server, parts: ["report"], model: { ...UNPRICED, reasoning: true } });
  for (const task of ["One.", "Two."]) {
    await pi.prompt(task, { thinking: "Hm.", ...call("work", { output: TOOL_OUTPUT }) });
  }
  assert.deepEqual(await kindsIn(pi), ["template-rewrite"]);
});

for (const silent of [false, true]) {
  for (const [name, kind] of [["Ollama", "truncated"], [undefined, "shrunk"]]) {
    Deno.test(`a prompt that does not grow is ${kind} on ${name ?? "any"} server, silent: ${silent}`, async () => {
      await using pi = await start({ server: { ...truncating(5000), silent, name }, model: UNPRICED });
      for (let run = 0; run < 5; run++) await pi.prompt(lines(100, `Run ${run}`));
      assert.deepEqual([...new Set(await kindsIn(pi))], [kind]);
      assert.match(warnings(pi).join(), /contextWindow/);
      assert.equal(/server truncates history.*losing history/.test(warnings(pi).join()), kind === "truncated");
    });
  }
}

Deno.test("a priced model that never caches is named, and an unpriced one is not blamed", async () => {
  for (const [model, expected] of [[{}, ["no-caching", "no-caching", "no-caching"]], [UNPRICED, []]]) {
    await using pi = await start({ server: { silent: true }, model });
    await converse(pi);
    pi.order({ sections: { clock: "Noon." } });
    await pi.prompt();
    await pi.prompt();
    assert.deepEqual(await kindsIn(pi), expected);
    assert.doesNotMatch(await viewOf(pi), /Nothing broke|Saved/);
    assert.deepEqual(
      warnings(pi).map((text) => /never reported a cached token/.test(text)),
      expected.slice(0, 1).map(Boolean),
    );
  }
});

function editor(pi) {
  pi.on("agent_before_settle", (_event, ctx) => {
    const prompts = ctx.sessionManager.getBranch().filter(({ message }) => message?.role === "user");
    if (prompts.length === 3) {
      return { entries: [{ type: "context_edit", targetId: prompts[0].id, replacement: null }] };
    }
  });
}

Deno.test("a saved context_edit is named, also in a new process", async () => {
  for (const restarts of [false, true]) {
    await using pi = await start({ extensions: [editor] });
    await pi.prompt("Old.");
    await converse(pi);
    if (restarts) await pi.restart();
    await pi.prompt();
    assert.deepEqual(await kindsIn(pi), ["context-edit"]);
  }
});

function recaller(pi) {
  pi.on("context", ({ messages }) => {
    const block = { role: "user", content: `Recalled for ${messages.length} messages.`, timestamp: 1 };
    return { messages: [block, ...messages] };
  });
}

Deno.test("a changing block before the history is named, shown each time, and warned of once", async () => {
  await using pi = await start({ extensions: [recaller] });
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt("Go on.", afterWait(pi));
  await pi.prompt("Go on.", afterWait(pi));
  assert.deepEqual(await kindsIn(pi), ["leading-block", "leading-block"]);
  assert.equal(warnings(pi).length, 1);
  assert.match(warnings(pi)[0], /block before the history: message 1/);
  assert.deepEqual(
    pi.statuses.map((text) => text && /^~\$\S+ for ~7(\.\d)?k uncached tokens: block before the history/.test(text)),
    [true, undefined, true, undefined],
  );
});

Deno.test("with a process for each prompt, an extension's edit has its cause", async () => {
  await using pi = new Pi({ extensions: [recaller] });
  await pi.print(TOOL_OUTPUT);
  await pi.print("Go on.");
  const view = await viewOf(await pi.open());
  assert.match(view, /#2 history changed: message 1 or a later one/);
  assert.doesNotMatch(view, /no change seen/);
});

Deno.test("two unsaved messages that take Anthropic's cache breakpoint get a warning of the real size", async () => {
  const appender = (pi) =>
    pi.on("context", ({ messages }) => ({
      messages: [
        ...messages,
        ...["one", "two"].map((content) => ({ role: "custom", customType: "hint", content, timestamp: 1 })),
      ],
    }));
  await using pi = await start({ api: "anthropic-messages", extensions: [appender] });
  await converse(pi);
  await pi.prompt("Go on.", { evicted: true });
  const { cause, tokens } = (await readReport(pi)).findings.at(-1);
  assert.equal(cause.kind, "message-unsaved");
  assert.equal(cause.customType, "hint");
  assert(tokens > 8000);
  assert.match(warnings(pi).join(), /unsaved message: message 4 \(hint\)\. (8\.\d|9|9\.\d)k tokens missed the cache/);
});

Deno.test("plan mode's message is named by its type", async () => {
  // With the tools of plan mode on from the start, and none that it switches off, its message is what changes.
  const args = ["--tools", "read,bash,grep,find,ls"];
  await using pi = await start({ extensions: [example("plan-mode/index.ts")], args });
  await pi.command("/plan");
  await converse(pi);
  await pi.command("/plan");
  await pi.prompt();
  assert.match(await viewOf(pi), /old message removed: message \d+ \(plan-mode-context\)/);
});

Deno.test("pi's effort marker is no break, after a 503, an abort or a new level", async () => {
  const model = { reasoning: true, compat: { supportsMidConvoSystemMessages: true, supportsMidConvoEffort: true } };
  await using pi = await start({
    api: "anthropic-messages",
    model,
    settings: { retry: { enabled: false }, defaultThinkingLevel: "low" },
  });
  await converse(pi);
  await pi.prompt("Fail.", { status: 503 });
  await pi.prompt();
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt("Be aborted.", () => pi.rpc.send("abort").then(() => {}));
  await pi.rpc.send("set_thinking_level", { level: "high" });
  await pi.prompt();
  assert.deepEqual(await kindsIn(pi), []);
  assert.deepEqual(pi.saved("break"), []);
});

Deno.test(
  "Anthropic's strict-tools retry is pi's doing, and the next request extends it",
  since("1.10.0"),
  async () => {
    await using pi = await start({ api: "anthropic-messages", model: { compat: { supportsStrictTools: true } } });
    await converse(pi);
    await pi.prompt("Go on.", { status: 400, error: "The compiled grammar is too large" });
    await pi.prompt();
    assert.deepEqual(await kindsIn(pi), ["tools-strictness"]);
    assert.deepEqual(warnings(pi), []);
  },
);

Deno.test("after a refresh, the refresh is the cause and not the edited file", async () => {
  for (const restarts of [false, true]) {
    await using pi = await start({ files: { "project/AGENTS.md": AGENTS_MD } });
    await converse(pi);
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
    await pi.prompt();
    await pi.command("/system-pin refresh");
    if (restarts) await pi.restart();
    await pi.prompt();
    const view = await viewOf(pi);
    assert.match(view, /system prompt updated: \/system-pin refresh \(expected\)/);
    assert.doesNotMatch(view, /AGENTS\.md/);
    assert.deepEqual(warnings(pi), []);
  }
});

Deno.test("advice never names a part that is on, or asks the user for a tool that the model loaded", async () => {
  const loader = (pi) => {
    pi.registerTool({ name: "loaded", description: "Loaded late", parameters: { type: "object" }, execute() {} });
    pi.on("session_start", () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "loaded")));
  };
  await using pi = await start({ parts: ["report"], extensions: [loader] });
  await pi.prompt(TOOL_OUTPUT, call("work", { on: ["loaded"] }));
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  assert.equal((await viewOf(pi)).match(/Remove "keep": false/g).length, 1);
  await pi.restart({ parts: undefined });
  assert.doesNotMatch(await viewOf(pi), /Remove|before the first prompt|defaultTools/);
});
