// Text that pi has taken out is gone, what other extensions do stands, and errors change nothing.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { breaks, call, example, newHeads, start, UNPRICED } from "../support/pi.ts";
import { dropsReasoning, truncating } from "../support/quirks.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../support/samples.ts";
import { movedOnly } from "../support/twins.ts";
import { since } from "../support/versions.ts";

const parts = ["keep"];
const files = { "project/AGENTS.md": AGENTS_MD };
const WITH_KEY = `${lines(50)}\nAPI_KEY=hunter2\n${lines(50, "Law")}`;

Deno.test("after /preset, the first preset of pi's example is gone", async () => {
  const presets = { plan: { instructions: "You are in PLANNING MODE." }, build: { instructions: "Now BUILD it." } };
  const options = {
    extensions: [example("preset.ts")],
    files: { "agent/presets.json": presets },
    args: ["--preset", "plan"],
  };
  const { ours } = await movedOnly(options, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    for (const preset of ["build", "plan"]) {
      await pi.command(`/preset ${preset}`);
      await pi.prompt();
    }
  });
  assert.deepEqual(ours.requests.map(({ raw }) => raw.match(/PLANNING|BUILD/g)), [["PLANNING"], ["BUILD"], [
    "PLANNING",
  ]]);
  assert.deepEqual(newHeads(ours.requests), [2]);
});

Deno.test("text that an extension adds for a while is neither sent afterwards nor saved", async () => {
  await using pi = await start();
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ force: "$PROMPT\n\nFor now, change no file." });
  assert.match((await pi.prompt()).newest, /change no file/);
  pi.order({});
  assert.doesNotMatch((await pi.prompt()).raw, /change no file/);
  assert.doesNotMatch(readFileSync(pi.sessionFile, "utf8"), /change no file/);
  assert.deepEqual(newHeads(pi.requests), []);
});

for (const successor of ["API_KEY=<redacted>", "Ask for the key."]) {
  Deno.test(`a key that is overwritten with "${successor}" is gone from the head, and from a note`, async () => {
    const { ours, alone } = await movedOnly({ files: { "project/AGENTS.md": WITH_KEY } }, async (pi) => {
      await pi.prompt(TOOL_OUTPUT);
      const clean = WITH_KEY.replace("API_KEY=hunter2", successor);
      for (const text of [clean, `${clean}\nAPI_KEY=hunter2`, `${clean}\n${successor}`]) {
        await pi.edit("project/AGENTS.md", text);
        await pi.prompt();
      }
    });
    assert.deepEqual(ours.requests.map(({ raw }) => raw.includes("hunter2")), [true, false, true, false]);
    assert.equal(ours.requests[1].bytes, alone.requests[1].bytes);
  });
}

Deno.test("a redactor of systemPrompt that is installed in mid-session has its effect at once", async () => {
  const redactor = 'export default (pi) => pi.on("before_agent_start", (event) => ' +
    '({ systemPrompt: event.systemPrompt.replaceAll("hunter2", "[x]") }))';
  const { ours } = await movedOnly({ spawn: true, files: { "project/AGENTS.md": WITH_KEY } }, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    await pi.edit("agent/extensions/redactor.js", redactor);
    await pi.prompt();
  });
  assert.doesNotMatch(ours.requests[1].raw, /hunter2/);
});

const HANDLERS = {
  "caps the prompt": (pi) =>
    pi.on("before_provider_request", ({ payload: { messages: [system] } }) => {
      system.content = system.content.slice(0, 30_000);
    }),
  "splits the prompt into blocks": (pi) =>
    pi.on("before_provider_request", ({ payload: { messages: [system] } }) => {
      system.content = system.content.split(/(?=<project_context>|<cwd>|<memory>)/).map((text) => ({
        type: "text",
        text,
      }));
    }),
  "redacts only the prompt": (pi) =>
    pi.on("before_provider_request", ({ payload: { messages: [system] } }) => {
      system.content = system.content.replaceAll("hunter2", "[x]");
    }),
  "keeps one block of each prompt": (pi) =>
    pi.on("before_provider_request", ({ payload: { messages } }) => {
      for (const message of messages) if (message.role === "user") message.content = message.content.slice(0, 1);
    }),
};

for (const [name, handler] of Object.entries(HANDLERS)) {
  for (const last of [false, true]) {
    Deno.test(`beside a payload handler that ${name}, loaded ${last ? "first" : "last"}, new lines move`, async () => {
      const { ours, alone } = await movedOnly({ files, last, extensions: [handler] }, async (pi) => {
        await pi.prompt(TOOL_OUTPUT);
        await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nThe key is hunter2.`);
        await pi.prompt();
        await pi.prompt();
      });
      assert.deepEqual(breaks(alone.requests), [2]);
      assert.deepEqual(breaks(ours.requests), []);
      assert.deepEqual(ours.notices, []);
    });
  }
}

Deno.test("with a note out, failed prompts cost no re-read, and nor does a change that only they had", async () => {
  await using pi = await start({ parts, files, settings: { retry: { enabled: false } } });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  const answered = await pi.prompt();
  await pi.prompt("Fail.", { status: 529 });
  await pi.edit("project/AGENTS.md", lines(399));
  await pi.prompt("Fail again.", { status: 529 });
  await pi.edit("project/AGENTS.md", AGENTS_MD);
  assert((await pi.prompt()).bytes.startsWith(answered.bytes));
});

Deno.test("on a server that truncates, changes go in the head", async () => {
  const server = truncating(4000);
  await using pi = await start({ parts, server, model: UNPRICED });
  await pi.prompt();
  pi.order({ sections: { clock: "Noon." } });
  for (let run = 0; run < 5; run++) await pi.prompt(lines(60, `Run ${run}`));
  assert.doesNotMatch(pi.requests[1].system, /Noon\./);
  assert.match(server.render(pi.requests.at(-1)), /Noon\./);
  pi.order({ sections: { clock: "Dusk." } });
  assert.match((await pi.prompt(lines(60))).system, /Dusk\./);
  assert.match(await pi.command("/system-pin"), /the server drops old messages/);
});

Deno.test("a prompt that shrinks for another reason is not taken for truncation", async () => {
  await using pi = await start({ parts, server: { render: dropsReasoning }, model: { reasoning: true } });
  await pi.prompt(`Doomed. ${TOOL_OUTPUT}`, { thinking: lines(200), ...call("work") });
  await pi.prompt();
  pi.order({ drop: "Doomed." });
  await pi.prompt();
  const sizes = [...pi.server.readings.values()].map(({ read, cached }) => read + cached);
  assert(sizes[2] < sizes[1] && sizes[3] < sizes[2]);
  assert.deepEqual(pi.saved("hazard"), []);
});

Deno.test("a move in the tree keeps the head that the server has, as with pi alone", async () => {
  const { ours } = await movedOnly({ files }, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
    await pi.prompt("Second.");
    await pi.tools({ on: ["ls"] });
    await pi.prompt("Third.");
    await pi.tools({ off: ["ls"] });
    await pi.prompt("Fourth.");
    await pi.tree("Second.");
    await pi.prompt();
  });
  assert.equal(ours.requests.at(-1).head, ours.requests.at(-2).head);
});

Deno.test("under a virtual model keep does nothing, and /system-pin says so", since("0.99.0"), async () => {
  const router = (pi) =>
    pi.registerVirtualModel({
      provider: "router",
      id: "auto",
      name: "Auto",
      route: (_request, ctx) => ({ model: ctx.modelRegistry.find("local", "one"), thinkingLevel: "off" }),
    });
  const { ours, alone } = await movedOnly({ extensions: [router] }, async (pi) => {
    await pi.switchModel("auto", "router");
    await pi.prompt();
    pi.order({ sections: { clock: "Noon." } });
    await pi.prompt();
    if (pi.options.parts) assert.match(await pi.command("/system-pin"), /keep does nothing under a virtual model/);
  });
  assert.equal(ours.requests[1].bytes, alone.requests[1].bytes);
});

Deno.test("a cache-warming replay warms what was really sent, also after a reload", async () => {
  const warm = (pi) => pi.on("cache_warming_decision", () => ({ action: "warm" }));
  // pi warms a cache ten seconds before its end.
  const model = { promptCache: { short: 10.3 } };
  await using pi = await start({ model, settings: { cacheWarming: "idle" }, extensions: [warm] });
  const replay = () =>
    new Promise((resolve, reject) => {
      pi.server.script.push(resolve);
      AbortSignal.timeout(30_000).onabort = () => reject(new Error("pi did not warm the cache"));
    });
  await pi.prompt();
  pi.order({ force: "$PROMPT\n\nForced." });
  const sent = await pi.prompt("Again.");
  assert.match(sent.newest, /Forced\./);
  assert.equal((await replay()).bytes, sent.bytes);
  await pi.edit("agent/APPEND_SYSTEM.md", "Be kind.");
  assert.equal((await replay()).bytes, sent.bytes);
  assert.deepEqual(newHeads(pi.requests), []);
  assert.deepEqual(pi.saved("break"), []);
  assert.deepEqual(pi.notices, []);
});

Deno.test("a note whose message another extension edits at each prompt is not read again and again", async () => {
  const stamp = (pi) =>
    pi.on("context", ({ messages }) => {
      messages.findLast(({ role }) => role === "user").content.push({ type: "text", text: "Open file: a.ts" });
      return { messages };
    });
  const { ours, alone } = await movedOnly({ extensions: [stamp] }, async (pi) => {
    await pi.prompt();
    pi.order({ sections: { rules2: lines(60) } });
    for (let prompt = 0; prompt < 20; prompt++) await pi.prompt();
  });
  const [read, own] = [ours, alone].map(({ readings }) => readings.reduce((sum, { read }) => sum + read, 0));
  assert(read < own + 2_000, `${read} against ${own}`);
});
