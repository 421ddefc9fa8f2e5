// keep beside extensions that edit the request on its way to the provider.

import assert from "node:assert/strict";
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

Deno.test("a redacted note stays as it is, and so do the notes around it", async () => {
  await using pi = await start({ parts, files, last: true, extensions: [redactAll] });
  await pi.prompt(TOOL_OUTPUT);
  pi.order({ sections: { clock: "Noon." } });
  await pi.prompt();
  await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${SECRET}`);
  await pi.prompt();
  assert.match((await pi.prompt()).text, /<prompt_update>[^]*Noon\.[^]*<prompt_update>[^]*The key is \[x\]\./);
  assert.deepEqual([leaks(pi.requests), breaks(pi.requests), pi.notices], [0, [], []]);
});

for (const [kind, redactor] of Object.entries({ "the payload": redactAll, "the prompt alone": redactPrompt })) {
  Deno.test(`a secret that enters a forced prompt is never sent past a redactor of ${kind}`, async () => {
    await using pi = await start({ parts, files, last: true, extensions: [redactor], orders: { force } });
    await pi.prompt(TOOL_OUTPUT);
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${SECRET}`);
    assert.match((await pi.prompt()).system, /The key is \[x\]\./);
    await pi.prompt();
    assert.equal(leaks(pi.requests), 0);
    assert.deepEqual(pi.notices.map((text) => text.includes("replaced its head, or text in it")), [true]);
  });

  for (const [orders, last] of [[{}, true], [{ force }, true], [{ force }, false]]) {
    // A later handler that returns a new payload cannot be seen. It gets the head and the notes to redact.
    if (!last && redactor === redactAll) continue;
    const setting = `${orders.force ? "a forced" : "pi's"} prompt, loaded ${last ? "before" : "after"} keep`;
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
  const files = { "project/AGENTS.md": `${AGENTS_MD}\n${SECRET}` };
  await using pi = await start({ parts, orders: { force }, files, spawn: true });
  await pi.prompt(TOOL_OUTPUT);
  await pi.restart({ last: true, extensions: [redactAll] }, () => pi.box.write("project/AGENTS.md", AGENTS_MD));
  assert.equal(leaks([await pi.prompt()]), 0);
});

Deno.test("text that an earlier extension adds to a forced prompt stays, and the head holds", async () => {
  const signer = (pi) =>
    pi.on("before_provider_request", ({ payload }) => void (payload.messages[0].content += "\nSigned."));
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
  assert.match((await pi.prompt()).system, /Noon\./);
  assert.equal(leaks(pi.requests), 0);
  assert.match(await pi.command("/system-pin"), /sends no notes: another extension edits the prompt/);
});

const RIVALS = {
  "replaced its head": (pi) =>
    pi.on("context_with_system", ({ messages: [head, ...rest] }, ctx) => ({
      messages: [{ ...head, content: ctx.getSystemPrompt(), sections: {} }, ...rest.filter((m) => m.role !== "system")],
    })),
  "removed its notes": (pi) =>
    pi.on("context_with_system", ({ messages }) => {
      for (const message of messages) if (message.role === "user") message.content = message.content.slice(0, 1);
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
    assert.equal(ours.requests[2].bytes, alone.requests[2].bytes);
    assert.equal(ours.notices.length, 1);
    assert(ours.notices[0].includes(`keep stands down for this session: another extension ${harm}`));
    assert.equal(ours.requests[1].system.includes("Noon."), !ours.notices[0].includes("lacks the latest"));
  });
}
