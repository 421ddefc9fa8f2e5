// These tests compare what the status line says before a prompt with what the provider then bills.

import assert from "node:assert/strict";
import { join } from "node:path";
import { CLAUDE, GPT } from "../support/catalogue.ts";
import { age, assertNear, hosted, pause } from "../support/hosted.ts";
import { call, start, UNPRICED } from "../support/pi.ts";
import { readFooter } from "../support/report.ts";
import { TIMEOUT_MS } from "../support/rpc.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../support/samples.ts";
import { ROOT } from "../support/sandbox.ts";
import { EMBEDDED_ONLY, OWN_VERSIONS, since } from "../support/versions.ts";

const pricesIn = (text) => [...text.matchAll(/\$([\d.]+\d)/g)].map(([, price]) => Number(price));
const state = async (pi) => (await pi.command("/system-pin")).split("\n")[0];

async function shown(pi, pattern) {
  await pi.until(`showing ${pattern}`, () => pattern.test(readFooter(pi)));
  return pricesIn(readFooter(pi));
}

async function billFor(pi, action) {
  const spent = async () => (await pi.rpc.send("get_session_stats")).cost;
  const before = await spent();
  await action();
  return await spent() - before;
}

/** Each run adds about 8,000 tokens. */
async function work(pi, runs) {
  for (let run = 0; run < runs; run++) await pi.prompt(lines(10), call("work", { output: lines(300, `Run ${run}`) }));
}

/** This model writes summaries of a usual length. */
const summarizing = ({ system }) => system.includes("summarization assistant") && { text: lines(70, "Fact") };

for (const choice of ["Enter", "/compact first"]) {
  Deno.test(`after an expiry, the price of ${choice} is what the provider bills`, async () => {
    await using pi = await start({ ...hosted(), server: { billsWrites: true, intercept: summarizing } });
    for (let run = 0; run < 15; run++) {
      pi.box.write(`project/${run}.txt`, lines(600, `File ${run}`));
      await pi.prompt(lines(10), call("read", { path: `${run}.txt` }), { text: lines(10, "Seen") });
    }
    assert.equal(readFooter(pi), undefined);
    await pause(pi, 600);
    const [enter, compacted] = await shown(pi, /^~\$\S+, or ~\$\S+ with \/compact: cache expired$/);
    const billed = await billFor(pi, async () => {
      if (choice !== "Enter") await pi.compact();
      await pi.prompt();
    });
    assertNear(choice === "Enter" ? enter : compacted, billed);
    assert.equal(readFooter(pi), undefined);
  });
}

const PRICINGS = {
  "without a price for cache writes": hosted({ cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 0 } }),
  "with long retention": { ...hosted(), env: { PI_CACHE_RETENTION: "long" } },
};
for (const [name, options] of Object.entries(PRICINGS)) {
  Deno.test(`${name}, the price is right too, and /compact is not named where it saves little`, async () => {
    await using pi = await start({ ...options, server: { billsWrites: options.model.cost.cacheWrite > 0 } });
    await pi.prompt(TOOL_OUTPUT);
    await pi.prompt();
    await pause(pi, 4000);
    const [price] = await shown(pi, /^~\$\S+ next prompt: cache expired$/);
    assertNear(price, await billFor(pi, () => pi.prompt()));
  });
}

Deno.test("the status line counts down to the end of a lifetime, and leaves a small prompt alone", async () => {
  await using pi = await start(hosted());
  await pi.prompt();
  await pause(pi, 600);
  assert.match(await state(pi), /cache expired/);
  assert.equal(readFooter(pi), undefined);

  await pi.prompt(TOOL_OUTPUT);
  await pi.restart({}, () => age(pi, 100));
  assert.match(await state(pi), /^Now +~9(\.\d)?k tokens cached for another 3 min$/);
  assert.equal(readFooter(pi), undefined);
  await pi.restart({}, () => age(pi, 150));
  await shown(pi, /^\d0 s until the cache expires, then ~\$0\.05\d$/);
  await pi.restart({}, () => age(pi, 47));
  await shown(pi, /: cache expired$/m);
});

Deno.test("a lifetime that is not stated is not invented", async () => {
  await using pi = await start();
  await work(pi, 2);
  await pause(pi, 4 * 60);
  assert.match(await state(pi), /tokens cached$/);
  await pause(pi, 20 * 60);
  await shown(pi, /^~\$\S+ next prompt: cache probably expired$/);
});

Deno.test("going back to an old prompt, by /tree or by a fork, is not taken for a pause", async () => {
  await using pi = await start(hosted());
  await pi.prompt(TOOL_OUTPUT);
  await pi.restart({}, () => age(pi, 600));
  await pi.prompt("A dead end.");
  await pi.tree("A dead end.");
  assert.match(await state(pi), /tokens cached for another/);
  await pi.fork("A dead end.");
  assert.match(await state(pi), /nothing known/);
});

for (const server of [{ name: "llama.cpp" }, { silent: true }]) {
  Deno.test(`no expiry is claimed of a server with ${JSON.stringify(server)}`, async () => {
    await using pi = await start({ model: UNPRICED, server });
    await work(pi, 2);
    await pi.restart({}, () => age(pi, 7200));
    assert.doesNotMatch(await state(pi), /expired/);
    assert.equal(readFooter(pi), undefined);
  });
}

Deno.test("another model or thinking level is priced, until the user goes back", async () => {
  await using pi = await start(hosted({ reasoning: true }));
  await pi.rpc.send("set_thinking_level", { level: "low" });
  await pi.prompt(TOOL_OUTPUT);
  await pi.rpc.send("set_thinking_level", { level: "high" });
  await shown(pi, /^up to ~\$\S+ next prompt: thinking level changed$/);
  await pi.rpc.send("set_thinking_level", { level: "low" });
  await pi.until("an empty status line", () => !readFooter(pi));

  await pi.switchModel("two");
  const [price] = await shown(pi, /^up to ~\$\S+ next prompt: model switched$/);
  assertNear(price, await billFor(pi, () => pi.prompt()));
  assert.equal(readFooter(pi), undefined);
});

Deno.test("a thinking level that the model takes in the conversation costs nothing", since("1.10.0"), async () => {
  const compat = { supportsMidConvoEffort: true, forceAdaptiveThinking: true };
  await using pi = await start(hosted({ reasoning: true, compat }));
  await pi.prompt(TOOL_OUTPUT);
  await pi.rpc.send("set_thinking_level", { level: "low" });
  assert.match(await state(pi), /tokens cached/);
});

for (const sent of [true, false]) {
  Deno.test(`refresh says what it will cost, ${sent ? "after" : "before"} a change has gone out as a note`, async () => {
    await using pi = await start({ ...hosted(), files: { "project/AGENTS.md": "Use tabs." } });
    await pi.prompt(lines(2000));
    await pi.edit("project/AGENTS.md", "Use tabs.\nBe brief.");
    if (sent) await pi.prompt();
    const [price] = pricesIn(await pi.command("/system-pin refresh"));
    const [shownPrice] = await shown(pi, /next prompt: refresh pending$/);
    assert.equal(shownPrice, price);
    assertNear(price, await billFor(pi, () => pi.prompt()));
  });
}

const LONG_RULES = { "project/AGENTS.md": AGENTS_MD };
const PROVIDERS = { "a prefix cache": {}, "Claude": CLAUDE, "GPT": GPT };

for (const [name, provider] of Object.entries(PROVIDERS)) {
  for (const sent of [true, false]) {
    Deno.test(`on ${name}, refresh allows for the start of a long prompt, ${sent ? "after" : "before"} a note`, async () => {
      await using pi = await start({ ...provider, files: LONG_RULES });
      await pi.prompt(lines(500));
      await pi.prompt();
      await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n\n## Tabs\n\nUse tabs.`);
      if (sent) await pi.prompt();
      const [price] = pricesIn(await pi.command("/system-pin refresh"));
      assertNear(price, await billFor(pi, () => pi.prompt()));
    });
  }
}

Deno.test("two swapped lines of AGENTS.md are priced, and an appended one is not", async () => {
  await using pi = await start({ files: { "project/AGENTS.md": "- Use tabs.\n- Be brief." } });
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  await pi.edit("project/AGENTS.md", "- Use tabs.\n- Be brief.\n- Write tests.");
  assert.match(await state(pi), /tokens cached$/);
  await pi.edit("project/AGENTS.md", "- Be brief.\n- Use tabs.");
  const [price] = await shown(pi, /next prompt: system prompt changed$/);
  assertNear(price, await billFor(pi, () => pi.prompt()));
});

/** Prints each status. It either leaves its session open, or disposes of it without an event and goes on. */
const SDK_PROGRAM = `
  import { createAgentSession, DefaultResourceLoader, getAgentDir, SessionManager } from "@earendil-works/pi-coding-agent";
  import systemPin from "@scope/system-pin";
  const [file, ending] = Deno.args;
  const resourceLoader = new DefaultResourceLoader({ cwd: ".", agentDir: getAgentDir(), extensionFactories: [systemPin] });
  await resourceLoader.reload();
  const { session } = await createAgentSession({ resourceLoader, sessionManager: SessionManager.open(file) });
  const uiContext = { ...session.extensionRunner.getUIContext(), setStatus: (_key, text) => console.log(text) };
  await session.bindExtensions({ uiContext, mode: "rpc" });
  if (ending === "dispose") {
    session.dispose();
    // Timers go off in order, so the status line's, which is due within a second, comes before this one.
    setTimeout(() => {}, 1500);
  }
`;

Deno.test("the status line's timer neither keeps a program alive nor outlives its session", OWN_VERSIONS, async () => {
  await using pi = await start(hosted());
  await pi.prompt(TOOL_OUTPUT);
  await pause(pi, 600);
  const program = ["run", "-A", "--config", join(ROOT, "deno.json"), pi.box.write("program.js", SDK_PROGRAM)];
  for (const ending of ["leave", "dispose"]) {
    const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
      args: [...program, pi.sessionFile, ending],
      cwd: pi.box.cwd,
      env: { PI_CODING_AGENT_DIR: pi.env.PI_CODING_AGENT_DIR, PI_OFFLINE: "1" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).output();
    assert(success, new TextDecoder().decode(stderr));
    assert.match(new TextDecoder().decode(stdout), /: cache expired$/m);
  }
});

Deno.test(
  "without prices the status line gives tokens, and seconds once a miss has been timed",
  EMBEDDED_ONLY,
  async () => {
    await using pi = await start({ model: UNPRICED });
    await pi.prompt(TOOL_OUTPUT);
    await pi.prompt();
    await pause(pi, 3600);
    await shown(pi, /^~\d[\d.]*k uncached tokens next prompt: cache probably expired$/);
    await pi.prompt("Slow.", () => pi.skip(2));
    await pause(pi, 3600);
    await shown(pi, /^~\d+ s next prompt: /);
  },
);

const SMALL = { model: { contextWindow: 32_768 }, settings: { compaction: {} } };

Deno.test("a small window gets one warning, and its settings end the run of compactions", async () => {
  const warnings = (pi) => pi.notices.filter((text) => text.includes("compact again"));
  const compactions = (pi) => pi.entries.filter(({ type }) => type === "compaction").length;
  const run = async (pi) => {
    for (let turn = 0; turn < 16; turn++) await pi.prompt(lines(200, `Turn ${turn}`));
  };
  await using pi = await start(SMALL);
  await run(pi);
  assert.equal(warnings(pi).length, 1);

  const settings = JSON.parse(`{${warnings(pi)[0].match(/"compaction".*/)[0]}}`);
  assert.deepEqual(settings.compaction.modelOverrides, {
    "local/one": { reserveTokens: 6000, keepRecentTokens: 6000 },
  });
  await using better = await start({ ...SMALL, settings });
  await run(better);
  assert.deepEqual(warnings(better), []);
  assert(compactions(better) > 0);
  assert(3 * compactions(better) <= compactions(pi));
});

Deno.test("where the system prompt fills the window, the warning gives no settings", async () => {
  const settings = { compaction: { reserveTokens: 4000, keepRecentTokens: 4000 } };
  await using pi = await start({
    model: { contextWindow: 16_384 },
    settings,
    files: { "project/AGENTS.md": AGENTS_MD },
  });
  for (const word of "ABC") await pi.prompt(lines(250, word));
  assert.match(pi.notices.join("\n"), /after a turn or two\. Only a larger contextWindow helps\./);
});

Deno.test("a cache of an hour that another extension has asked for is not given up after five minutes", async () => {
  const hour = (pi) =>
    pi.on(
      "before_provider_request",
      ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll('"ephemeral"', '"ephemeral","ttl":"1h"')),
    );
  await using pi = await start({ ...hosted(), extensions: [hour] });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  const last = await pi.prompt();
  await pause(pi, 600);
  assert.match(await state(pi), /cached for another 50 min/);
  assert((await pi.prompt()).bytes.startsWith(last.bytes));
});

Deno.test("a model that has reported no cache is not said to have one", async () => {
  await using pi = await start({ ...hosted(), server: { silent: true } });
  await work(pi, 2);
  assert.match(await state(pi), /nothing known to be cached/);
});

Deno.test("on a subscription, a price is called a list price", async () => {
  const subscription = `export default (pi) => pi.registerProvider("local", { oauth: { name: "Plan",
    login() {}, refreshToken: (credentials) => credentials, getApiKey: () => "none" } });`;
  const files = {
    "agent/extensions/subscription.js": subscription,
    "agent/auth.json": { local: { type: "oauth", access: "none", refresh: "none", expires: Date.now() + 3_600_000 } },
  };
  await using pi = await start({ ...hosted(), files });
  await pi.prompt(TOOL_OUTPUT);
  await pause(pi, 600);
  await shown(pi, /^~\$\S+ list price next prompt: cache expired$/);
});

Deno.test("a change is priced after one request, although no server has anything cached for that", async () => {
  await using pi = await start();
  await pi.prompt(TOOL_OUTPUT);
  assert.equal(pi.server.readings.get(pi.requests[0]).cached, 0);
  await pi.tools({ on: ["grep"] });
  await shown(pi, /^up to ~\$\S+ next prompt: tools changed$/);
});

Deno.test("after a compaction and an expiry, the price includes the system prompt", async () => {
  await using pi = await start({
    ...hosted(),
    files: LONG_RULES,
    settings: { compaction: { keepRecentTokens: 2000 } },
  });
  for (const word of "ABC") await pi.prompt(lines(200, word));
  await pi.compact();
  await pause(pi, 3600);
  const [price] = await shown(pi, /: cache expired$/);
  assertNear(price, await billFor(pi, () => pi.prompt()));
});
