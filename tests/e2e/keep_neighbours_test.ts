// keep beside extensions that edit the request on its way to the provider.

import assert from "node:assert/strict";
import { seal } from "../../lib/session/entries.ts";
import { breaks, start } from "../support/pi.ts";
import { AGENTS_MD, TOOL_OUTPUT } from "../support/samples.ts";
import { twins } from "../support/twins.ts";

const parts = ["keep"];
const files = { "project/AGENTS.md": AGENTS_MD };
const SECRET = "The key is sk-123.";
const force = "$PROMPT\n\nForced.";
const leaks = (requests) => requests.filter(({ raw }) => raw.includes("sk-123")).length;

const redactAll = (pi) =>
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("sk-123", "[x]")));
const redactPrompt = (pi) =>
  pi.on("before_provider_request", ({ payload: { messages: [system] } }) => {
    system.content = system.content.replaceAll("sk-123", "[x]");
  });

const redactMessages = (pi) =>
  pi.on("before_provider_request", ({ payload: { messages } }) => {
    messages.push(...JSON.parse(JSON.stringify(messages.splice(1)).replaceAll("sk-123", "[x]")));
  });

Deno.test("a note that one redactor has altered does not carry a secret past another", async () => {
  const redactMail = (pi) =>
    pi.on(
      "before_provider_request",
      ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("a@b.test", "[mail]")),
    );
  await using pi = await start({ parts, files, extensions: [redactMail, redactPrompt] });
  await pi.prompt(TOOL_OUTPUT);
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${SECRET} Ask a@b.test.`);
  assert.match((await pi.prompt()).system, /The key is \[x]\. Ask \[mail]/);
  await pi.prompt();
  assert.equal(leaks(pi.requests), 0);
});

Deno.test("a note that a redactor of messages has altered stays so, and so do the notes around it", async () => {
  await using pi = await start({ parts, files, extensions: [redactMessages] });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${SECRET}`);
  await pi.prompt();
  assert.match((await pi.prompt()).text, /<prompt_update>[^]*Noon\.[^]*<prompt_update>[^]*The key is \[x\]\./);
  assert.deepEqual([leaks(pi.requests), breaks(pi.requests), pi.notices], [0, [], []]);
});

const ORDERS = [[{}, true], [{}, false], [{ force }, true], [{ force }, false]];

for (const [kind, redactor] of Object.entries({ "the payload": redactAll, "the prompt alone": redactPrompt })) {
  for (const [orders, last] of ORDERS) {
    const setting = `${orders.force ? "a forced" : "pi's"} prompt, loaded ${last ? "before" : "after"} keep`;
    Deno.test(`a secret that enters ${setting}, is never sent past a redactor of ${kind}`, async () => {
      await using pi = await start({ parts, files, last, extensions: [redactor], orders });
      await pi.prompt(TOOL_OUTPUT);
      await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${SECRET}`);
      const { text, raw } = await pi.prompt();
      assert.deepEqual([text.split("The key is [x].").length, text.split("Rule 9:").length], [2, 2]);
      assert(!raw.includes("[[system-pin]]"));
      await pi.prompt();
      assert.equal(leaks(pi.requests), 0);
      assert.deepEqual(pi.notices.map((text) => text.includes("or text in it")), [true]);
    });

    Deno.test(`once a redactor of ${kind} has edited ${setting}, every request is pi's own`, async () => {
      const options = { parts, last, orders, extensions: [redactor] };
      const { ours, alone } = await twins(options, async (pi) => {
        await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${SECRET}`);
        await pi.prompt(TOOL_OUTPUT);
        await pi.edit("project/AGENTS.md", AGENTS_MD);
        await pi.prompt();
        await pi.restart();
        await pi.edit("project/AGENTS.md", `${SECRET}\n${AGENTS_MD}`);
        await pi.prompt();
      });
      assert.deepEqual(ours.requests.map(({ raw }) => raw), alone.requests.map(({ raw }) => raw));
      assert.deepEqual([leaks(ours.requests), ours.heads], [0, ["first-request", "edited", "edited"]]);
    });
  }
}

Deno.test("a head that a newly installed redactor has not seen is not swapped in behind it", async () => {
  await using pi = await start({ parts, orders: { force }, files: { "project/AGENTS.md": `${AGENTS_MD}\n${SECRET}` } });
  await pi.prompt(TOOL_OUTPUT);
  await pi.restart({ last: true, extensions: [redactAll] }, () => pi.box.write("project/AGENTS.md", AGENTS_MD));
  assert.equal(leaks([await pi.prompt()]), 0);
});

Deno.test("text that an earlier extension adds to a forced prompt stays, and the head holds", async () => {
  const signer = (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      const [system] = payload.messages;
      if (system.content.startsWith("You are")) system.content += "\nSigned.";
    });
  await using pi = await start({ parts, files, last: true, extensions: [signer], orders: { force } });
  await pi.prompt(TOOL_OUTPUT);
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
  const { system, newest } = await pi.prompt();
  assert(system.endsWith("Signed.") && newest.includes("Use tabs."));
  assert.deepEqual([breaks(pi.requests), pi.notices], [[], []]);
});

Deno.test("a section that a later handler deletes does not come back in a note", async () => {
  const censor = (pi) =>
    pi.on("context_with_system", ({ messages }) => messages.forEach((m) => delete m.sections?.vault));
  await using pi = await start({ parts, extensions: [censor], orders: { sections: { vault: "sk-123 one" } } });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { vault: "sk-123 two", clock: "Noon." } });
  assert.match((await pi.prompt()).newest, /Noon\./);
  assert.deepEqual([leaks(pi.requests), breaks(pi.requests)], [0, []]);
});

Deno.test("what a handler begins to take out of the prompt or the tools leaves the head at once", async () => {
  const censor = (pi) =>
    pi.on("context_with_system", ({ messages }) => {
      const asked = JSON.stringify(messages);
      if (asked.includes("Hide the vault")) delete messages[0].sections.vault;
      if (asked.includes("Hide bash")) messages[0].toolsAdded = messages[0].toolsAdded.filter((t) => t.name !== "bash");
    });
  await using pi = await start({ parts, extensions: [censor], orders: { sections: { vault: "sk-123" } } });
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt("Hide the vault.");
  assert(!(await pi.prompt("Hide bash.")).tools.includes("bash"));
  assert.equal(leaks(pi.requests), 1);
});

const GATES = {
  "messages": (pi) =>
    pi.on(
      "context_with_system",
      (_event, ctx) => void (ctx.getSystemPrompt().includes("sk-123") && ctx.abort()),
    ),
  "payloads": (pi) =>
    pi.on(
      "before_provider_request",
      ({ payload }, ctx) => void (JSON.stringify(payload).includes("sk-123") && ctx.abort()),
    ),
};

for (const [kind, gate] of Object.entries(GATES)) {
  Deno.test(`a prompt that a gate on ${kind} has stopped is not held once the user has mended it`, async () => {
    await using pi = await start({ parts, extensions: [gate], orders: { sections: { vault: "sk-123" } } });
    await pi.prompt(TOOL_OUTPUT);
    pi.order({ sections: { vault: "Empty." } });
    await pi.prompt();
    assert.deepEqual([pi.requests.length, leaks(pi.requests)], [1, 0]);
  });
}

Deno.test("a prompt that holds the divider of kept and current text arrives whole", async () => {
  await using pi = await start({ parts, files });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { memory: "One [[system-pin]] two." } });
  assert.match((await pi.prompt()).system, /Rule 399[^]*One \[\[system-pin]] two\./);
});

const RIVALS = {
  "replaced the system prompt": (pi) =>
    pi.on("before_provider_request", ({ payload }, ctx) => {
      payload.messages[0].content = ctx.getSystemPrompt();
    }),
  "removed its notes": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      for (const message of payload.messages) {
        if (message.role === "user") message.content = message.content.slice(0, 1);
      }
    }),
};

for (const [harm, rival] of Object.entries(RIVALS)) {
  Deno.test(`when another extension has ${harm}, keep stands down and says why`, async () => {
    const { ours, alone } = await twins({ parts, extensions: [rival] }, async (pi) => {
      for (const clock of ["Dawn.", "Noon.", "Dusk."]) {
        pi.order({ sections: { clock } });
        await pi.prompt();
        await pi.restart();
      }
    });
    assert.deepEqual(ours.requests.map(({ bytes }) => bytes), alone.requests.map(({ bytes }) => bytes));
    assert.equal(ours.notices.length, 1);
    assert(ours.notices[0].includes(`keep stands down for this session: another extension ${harm}`));
  });
}

for (const [harm, rival] of Object.entries(RIVALS)) {
  Deno.test(`with lateTools, standing down costs no further break when another extension has ${harm}`, async () => {
    const { ours, alone } = await twins({ parts: ["keep", "lateTools"], extensions: [rival] }, async (pi) => {
      await pi.prompt(TOOL_OUTPUT);
      pi.order({ sections: { clock: "Noon." } });
      for (let run = 0; run < 3; run++) await pi.prompt();
    });
    assert.deepEqual([breaks(alone.requests), breaks(ours.requests)], [[2], [2]]);
    assert(ours.requests.at(-1).system.includes("Noon."));
  });
}

Deno.test("a session in which an earlier release has stood down goes on with pi's own requests", async () => {
  await using pi = await start({ parts });
  await pi.prompt(TOOL_OUTPUT);
  await pi.command("/system-pin refresh");
  await pi.restart({}, () => pi.rewrite((entries) => entries.at(-1).data = seal({ reason: "defeated" })));
  await pi.prompt();
  pi.order({ sections: { clock: "Noon." } });
  assert((await pi.prompt()).system.includes("Noon."));
  assert.equal(pi.saved("head").length, 1);
});
