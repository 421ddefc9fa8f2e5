// The scripted llama.cpp and Ollama of the other tests stand in for the real ones. Each check here runs against both.

import assert from "node:assert/strict";
import { rewritesLastRun } from "../support/llama.ts";
import { dropsReasoning } from "../support/quirks.ts";
import { lines } from "../support/samples.ts";
import { waitFor } from "./support/program.ts";
import { startRealLlama, startRealOllama, startScriptedLlama, startScriptedOllama, WINDOW } from "./support/subject.ts";

const user = (content) => ({ role: "user", content });
const chat = (...messages) => ({ model: "one", messages: [{ role: "system", content: "Be brief." }, ...messages] });
const conversation = (word, count = 60) => chat(user(lines(count, word)));
const extend = (body, ...messages) => ({ ...body, messages: [...body.messages, ...messages] });
const goOn = (body) => extend(body, { role: "assistant", content: "ok" }, user("Go on."));

/** It returns the last request of a run with one tool call, and the reply to that request. */
function makeRun(thinking) {
  const reasoning = (text) => thinking ? { reasoning_content: text } : {};
  const call = { id: "a", type: "function", function: { name: "read", arguments: "{}" } };
  const request = {
    ...chat(
      user(lines(60)),
      { role: "assistant", content: "", ...reasoning("Let me see."), tool_calls: [call] },
      { role: "tool", tool_call_id: "a", content: lines(100, "Line") },
    ),
    chat_template_kwargs: { enable_thinking: thinking },
  };
  return { request, reply: { role: "assistant", content: "Done.", ...reasoning('It says "yes".\nGood.') } };
}

const getProps = (server) => server.ask("/props?model=one&autoload=false");
const getSlot = async (server) => (await server.ask("/slots?model=one&autoload=false"))[0];
const render = async (server, body) => (await server.ask("/apply-template", body)).prompt;

for (const [kind, start] of [["scripted", startScriptedLlama], ["real", startRealLlama]]) {
  Deno.test(`a ${kind} llama.cpp`, async (t) => {
    await using server = await start({ toy: "dense", template: "keeping", sleeps: true });

    await t.step("names itself, and gives its window", async () => {
      const response = await server.send("/props");
      const props = await response.json();
      assert.equal(response.headers.get("server"), "llama.cpp");
      assert.equal(props.default_generation_settings.n_ctx, WINDOW);
      assert.equal(props.total_slots, 1);
      assert.equal(props.endpoint_slots, true);
      assert.equal(props.is_sleeping, false);
      assert.equal(await server.getStatus("/api/ps"), 404);
      assert.equal(await server.getStatus("/v1/props"), 404);
    });

    await t.step("shows a task only after a request, and a higher one after the next", async () => {
      const fresh = await getSlot(server);
      await server.complete(conversation("One"));
      const first = await getSlot(server);
      await server.complete(conversation("Two"));
      const second = await getSlot(server);
      assert.equal(fresh.n_ctx, WINDOW);
      assert.equal(fresh.id_task, undefined);
      assert(second.id_task > first.id_task);
    });

    await t.step("shows that it is at work, until the client hangs up", async () => {
      const hangUp = server.hang(conversation("Three"));
      await waitFor("it was at work", async () => (await getSlot(server)).is_processing);
      await hangUp();
      await waitFor("it was free", async () => !(await getSlot(server)).is_processing);
    });

    await t.step("reports its progress only if asked, and begins with what it has cached", async () => {
      const quiet = await server.complete(conversation("Four"));
      const { chunks, cached, promptTokens } = await server.complete({
        ...extend(conversation("Four"), { role: "assistant", content: "ok" }, user(lines(60))),
        return_progress: true,
      });
      const [first, ...later] = chunks.flatMap((chunk) => chunk.prompt_progress ?? []);
      assert(quiet.chunks.every((chunk) => !chunk.prompt_progress));
      assert(cached > 600);
      assert.deepEqual({ ...first, time_ms: 0 }, { total: promptTokens, cache: cached, processed: cached, time_ms: 0 });
      assert.equal(later.at(-1).processed, promptTokens);
    });

    await t.step("sleeps on through /props, and wakes for /slots with no task and no cache", async () => {
      await server.complete(conversation("Five"));
      const awake = await getProps(server);
      await server.sleep();
      await getProps(server);
      const asleep = await getProps(server);
      assert.equal(asleep.is_sleeping, true);
      assert.equal(asleep.media_marker, awake.media_marker);

      assert.equal((await getSlot(server)).id_task, undefined);
      assert.equal((await getProps(server)).is_sleeping, false);
      assert.equal((await server.complete(goOn(conversation("Five")))).cached, 0);
    });

    await t.step("wakes for /apply-template", async () => {
      await server.sleep();
      await render(server, conversation("Six"));
      assert.equal((await getProps(server)).is_sleeping, false);
    });

    await t.step("has another media marker, no task and no cache after a restart", async () => {
      await server.complete(conversation("Seven"));
      const before = await getProps(server);
      await server.restart();
      assert.notEqual((await getProps(server)).media_marker, before.media_marker);
      assert.equal((await getSlot(server)).id_task, undefined);
      assert.equal((await server.complete(goOn(conversation("Seven")))).cached, 0);
    });
  });

  /** `rewrites` lists the values of `enable_thinking` with which a new prompt rewrites a run that has a tool call. */
  const TEMPLATES = [
    { template: "qwen", render: rewritesLastRun, rewrites: [false, true] },
    { template: "gemma", render: dropsReasoning, rewrites: [true] },
    { template: "keeping", render: undefined, rewrites: [] },
  ];
  for (const { rewrites, ...options } of TEMPLATES) {
    Deno.test(`a ${kind} llama.cpp renders the ${options.template} template as its cache has it`, async () => {
      await using server = await start({ toy: "dense", ...options });
      for (const thinking of [false, true]) {
        const { request, reply } = makeRun(thinking);
        const next = extend(request, reply, user("Go on."));
        const rendered = await render(server, next);
        const isExtended = rendered.startsWith(await render(server, request));
        await server.complete(request);
        const { read } = await server.complete(next);

        const isRewritten = rewrites.includes(thinking);
        assert.equal(isExtended, !isRewritten);
        assert.equal(read > 1_000, isRewritten);
        if (thinking) assert.equal(rendered.includes(reply.reasoning_content), !isRewritten);
      }
    });
  }
}

const listLoaded = async (server) => (await server.ask("/api/ps")).models;
const getExpiry = async (server) => Date.parse((await listLoaded(server))[0].expires_at);

for (const [kind, start] of [["scripted", startScriptedOllama], ["real", startRealOllama]]) {
  Deno.test(`a ${kind} Ollama`, async (t) => {
    await using server = await start();

    await t.step("has no Server header and none of llama.cpp's endpoints, and loads nothing for /api/ps", async () => {
      const response = await server.send("/api/ps");
      assert.equal(response.headers.get("server"), null);
      assert.deepEqual(await response.json(), { models: [] });
      assert.equal(await server.getStatus("/props"), 404);
      assert.equal(await server.getStatus("/slots"), 404);
      assert.equal(await server.getStatus("/apply-template", conversation("One")), 404);
      assert.deepEqual(await listLoaded(server), []);
    });

    await t.step("names itself in each chunk, and reports no cached tokens", async () => {
      await server.complete(conversation("One"));
      const { chunks, cached } = await server.complete(goOn(conversation("One")));
      assert(chunks.every((chunk) => chunk.system_fingerprint === "fp_ollama"));
      assert(!chunks.at(-1).usage.prompt_tokens_details?.cached_tokens);
      assert(cached > 600);
    });

    await t.step("lists the model with its window, to be unloaded five minutes after the request", async () => {
      const sentAt = Date.now();
      await server.complete(conversation("Two"));
      const [{ name, model, context_length }] = await listLoaded(server);
      const renewedAt = await getExpiry(server) - 5 * 60_000;
      assert.equal(name, "one:latest");
      assert.equal(model, "one:latest");
      assert.equal(context_length, WINDOW);
      // The scripted server's clock and the system's may be a few milliseconds apart.
      assert(renewedAt > sentAt - 1_000 && renewedAt < Date.now() + 1_000);
    });

    await t.step("puts that off for /api/generate with only a name, and keeps the cache", async () => {
      await server.complete(conversation("Three"));
      const before = await getExpiry(server);
      await waitFor("it renewed", async () => {
        const answer = await server.ask("/api/generate", { model: "one" });
        assert.equal(answer.done_reason, "load");
        return await getExpiry(server) > before;
      });
      assert((await server.complete(goOn(conversation("Three")))).cached > 600);
    });

    await t.step("loses the cache with the model, which /api/generate loads again", async () => {
      await server.complete(conversation("Four"));
      await server.sleep();
      assert.deepEqual(await listLoaded(server), []);
      await server.ask("/api/generate", { model: "one" });
      assert.equal((await listLoaded(server)).length, 1);
      assert.equal((await server.complete(goOn(conversation("Four")))).cached, 0);
    });

    await t.step("silently drops the oldest message of a prompt that does not fit", async () => {
      const reply = { role: "assistant", content: "ok" };
      const { promptTokens } = await server.complete(chat(user(lines(300, "Old")), reply, user(lines(60, "New"))));
      assert(promptTokens > 600 && promptTokens < 1_000);
    });

    await t.step("has no model loaded after a restart", async () => {
      await server.restart();
      assert.deepEqual(await listLoaded(server), []);
    });
  });
}
