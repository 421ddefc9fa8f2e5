// Changes that travel as notes. Each scenario also runs without the package, where it breaks the cache.

import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { renderHeadEntry, renderNoteEntry } from "../../lib/keep/note/transcript.ts";
import { APIS, breaks, call, example, MID_CONVERSATION, newHeads, start } from "../support/pi.ts";
import { AGENTS_MD, TOOL_OUTPUT } from "../support/samples.ts";
import { record, twins } from "../support/twins.ts";
import { FLAWED, OWN_VERSIONS, since } from "../support/versions.ts";

const parts = ["pin", "keep"];
const files = { "project/AGENTS.md": AGENTS_MD };
const countNotes = ({ text }) => text.split("<prompt_update>").length - 1;

for (
  const [kind, order] of Object.entries({ section: (clock) => ({ sections: { clock } }), "forced prompt": forced })
) {
  Deno.test(`a changing ${kind} holds across reload, resume, steering, a retry, an abort, /tree and a fork`, async () => {
    const told = [];
    const { ours, alone } = await twins({ parts }, async (pi) => {
      let hour = 0;
      const prompt = async (text, ...steps) => {
        const [first, clock] = [pi.requests.length, `It is ${++hour} o'clock.`];
        pi.order(order(clock));
        await pi.prompt(text, ...steps);
        told.push(pi.requests[first].text.includes(clock));
      };
      await prompt(TOOL_OUTPUT);
      await prompt("Reload next.");
      await pi.reload();
      await prompt("Resume next.");
      await pi.restart();
      await prompt("Be steered.", () => pi.rpc.send("steer", { message: "This way." }).then(() => call("work")));
      await prompt("Retry.", { status: 500 });
      await prompt("Be aborted.", () => pi.rpc.send("abort").then(() => {}));
      await prompt("A dead end.");
      await pi.tree("A dead end.");
      await prompt("Another dead end.");
      await pi.fork("Another dead end.");
      await prompt("Done.");
    });
    assert.deepEqual(newHeads(alone.requests), [2, 3, 4, 6, 8, 9, 10, 11]);
    assert.deepEqual(breaks(ours.requests), [10, 11]);
    for (const moved of ours.requests.slice(9)) assert(moved.bytes.startsWith(ours.requests[7].bytes));
    assert.deepEqual(ours.requests.map(countNotes), [0, 1, 2, 3, 3, 4, 4, 5, 6, 6, 6]);
    assert(told.every(Boolean));
  });
}

function forced(text) {
  return { force: `$PROMPT\n\n${text}` };
}

for (const [i, api] of APIS.entries()) {
  Deno.test(`${api}: a forced prompt that appends, prepends or edits holds on a mid-conversation model`, async () => {
    const edit = (pi) =>
      pi.on("before_agent_start", ({ prompt, systemPrompt }) => {
        if (prompt === "Edit.") return { systemPrompt: systemPrompt.replace("Be concise", "Be thorough") };
      });
    const options = { api, parts, last: i === 1, model: MID_CONVERSATION, extensions: [edit] };
    const { ours, alone } = await twins(options, async (pi) => {
      await pi.prompt();
      for (const force of ["$PROMPT\n\nAppended.", "Prepended.\n$PROMPT"]) {
        pi.order({ force });
        await pi.prompt();
      }
      pi.order({});
      await pi.prompt("Edit.");
    });
    assert.deepEqual([breaks(alone.requests), breaks(ours.requests)], [[2, 3, 4], []]);
    assert.match(ours.requests[1].newest, /outside any section:\n```\nAppended\./);
    assert.match(ours.requests[2].newest, /No longer in the prompt:\n```\nAppended\.[^]*Prepended\./);
    assert.match(ours.requests[3].newest, /Removed:\n```\n- Be concise[^]*Be thorough/);
  });
}

Deno.test("an upgrade of pi travels as a note", OWN_VERSIONS, async () => {
  const { ours, alone } = await twins({ version: "1.9.1", parts }, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    await pi.restart({ version: "1.10.0" });
    await pi.prompt();
  });
  assert.deepEqual([breaks(alone.requests), breaks(ours.requests)], [[2], []]);
  assert.match(ours.requests[1].newest, /1\.10\.0.README/);
});

Deno.test("one edited line adds under 1 KB, and the file grows with the changes", async () => {
  await using pi = await start({ parts, files });
  const before = await pi.prompt(TOOL_OUTPUT);
  await pi.edit("project/AGENTS.md", AGENTS_MD.replace("Rule 7:", "Rule seven:"));
  const after = await pi.prompt();
  assert(after.bytes.length - before.bytes.length < 1000);
  assert.match(after.newest, /In the file ".*AGENTS.md":\nCorrection: instead of "Rule 7:/);

  const size = statSync(pi.sessionFile).size;
  for (let run = 0; run < 20; run++) {
    pi.order(forced(`Run ${run}.`));
    if (run % 5 === 4) await pi.command("/system-pin refresh");
    await pi.prompt();
  }
  assert((statSync(pi.sessionFile).size - size) / 20 < after.system.length / 10);
});

Deno.test("a dropped tool stays declared and never runs, and restoring it is free", async () => {
  await using pi = await start({ parts });
  const write = call("write", { path: "made.txt", content: "x" });
  const { tools } = await pi.prompt();
  await pi.tools({ off: ["write"] });
  const refused = await pi.prompt("Write it.", write);
  assert.deepEqual(refused.tools, tools);
  assert.match(refused.newest, /Tool write not found/);
  assert(!existsSync(pi.box.path("project/made.txt")));

  await pi.tools({ on: ["write"] });
  assert.match((await pi.prompt("Write it now.", write)).text, /"write" is available again/);
  assert.deepEqual([pi.box.read("project/made.txt"), breaks(pi.requests)], ["x", []]);
});

Deno.test("toggling pi's plan-mode example changes the head once, although it deletes messages", async () => {
  const extensions = [example("plan-mode/index.ts")];
  const { ours, alone } = await twins({ parts, extensions }, async (pi) => {
    await pi.prompt(TOOL_OUTPUT);
    for (let toggles = 0; toggles < 4; toggles++) {
      await pi.command("/plan");
      await pi.prompt();
    }
  });
  assert.deepEqual([newHeads(alone.requests), newHeads(ours.requests)], [[2, 3, 4, 5], [2]]);
  const states = ours.requests.map(({ text }) => text.match(/"write" is (not )?available/g)?.at(-1).includes("not"));
  assert.deepEqual(states, [undefined, true, false, true, false]);
});

Deno.test("when a note's message is filtered out, one fresh note replaces it and the later ones", async () => {
  await using pi = await start({ parts });
  await pi.prompt(TOOL_OUTPUT);
  for (const [text, sections] of [["Kept.", { a: "A" }], ["Doomed.", { a: "A", b: "B" }], ["Late.", { b: "BB" }]]) {
    pi.order({ sections });
    await pi.prompt(text);
  }
  pi.order({ sections: { b: "BB" }, drop: "Doomed." });
  const request = await pi.prompt();
  assert.equal(countNotes(request), 2);
  assert.match(
    request.newest,
    /Removed from the prompt, the section "a"[^]*Added to the prompt, the section "b":\n```\nBB/,
  );
  await pi.prompt();
  assert.deepEqual([newHeads(pi.requests), breaks(pi.requests)], [[], [5]]);
});

Deno.test("switching back to a model finds its old prefix", async () => {
  const { ours, alone } = await twins({ parts }, async (pi) => {
    await pi.prompt();
    await pi.switchModel("two");
    pi.order({ sections: { clock: "Noon." } });
    await pi.prompt();
    await pi.switchModel("one");
    await pi.prompt();
  });
  const [one, two, back] = ours.requests;
  assert.equal(two.bytes, alone.requests[1].bytes);
  assert.deepEqual([breaks([alone.requests[0], alone.requests[2]]), breaks([one, back])], [[2], []]);
  assert.match(back.newest, /Noon\./);
});

Deno.test("a later handler sees the held head's sections", async () => {
  const spy = (pi) =>
    pi.on("context_with_system", ({ messages }, ctx) => ctx.ui.notify(`saw ${messages[0].sections.clock}`));
  await using pi = await start({ parts, extensions: [spy], orders: { sections: { clock: "Noon." } } });
  await pi.prompt();
  pi.order({ sections: { clock: "Dusk." } });
  await pi.prompt();
  assert.match(pi.notices[1], /^saw <clock>\nNoon\./);
});

Deno.test("a change that comes with a custom run joins its message", since("1.2.0"), async () => {
  const { ours, alone } = await twins({ parts }, async (pi) => {
    await pi.prompt();
    pi.order({ sections: { clock: "Noon." } });
    await pi.wake();
  });
  assert.deepEqual([breaks(alone.requests), breaks(ours.requests)], [[2], []]);
  assert.match(ours.requests[1].newest, /^A job has finished\.\n<prompt_update>[^]*Noon\./);
});

for (const version of FLAWED) {
  Deno.test(`on pi ${version}, the parts together hold wake-ups and edits, and each alone its share`, async () => {
    const day = (parts) =>
      record({ version, parts, files, orders: { sections: { memory: "MEMORY" } } }, async (pi) => {
        await pi.prompt(TOOL_OUTPUT);
        await pi.wake();
        await pi.prompt();
        await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
        assert.match((await pi.prompt()).text, /Use tabs\./);
      });
    const runs = await Promise.all([["pin", "trim", "keep"], ["pin"], ["keep"], ["trim"]].map(day));
    assert.deepEqual(runs.map(({ requests }) => breaks(requests)), [[], [5], [3], [3, 4, 5]]);
    assert.match(runs[0].requests[4].system, /<name>pi-docs</);
  });

  Deno.test(`on pi ${version}, a custom run keeps the forced prompt that pi loses, also after a restart`, async () => {
    const { ours, alone } = await twins({ version, orders: forced("FORCED") }, async (pi) => {
      await pi.prompt();
      await pi.wake();
      await pi.restart();
      await pi.wake();
      await pi.prompt();
    });
    assert(!alone.requests[2].text.includes("FORCED"));
    assert.deepEqual(breaks(ours.requests), []);
    assert(ours.requests.every((request) => request.system.endsWith("FORCED") && countNotes(request) === 0));
  });
}

Deno.test("a change that comes with run after run is counted, so that the transcript can hide it", async () => {
  await using pi = await start({ parts });
  for (const clock of ["1", "2", "3", "4", "4", "5"]) {
    pi.order({ sections: { clock } });
    await pi.prompt();
  }
  assert.deepEqual(pi.saved("note").map(({ streak }) => streak), [1, 2, 3, 1]);
});

Deno.test("each of three edits of AGENTS.md in a row gets its line in the transcript, and so does a deletion", async () => {
  await using pi = await start({ parts, files });
  await pi.prompt(TOOL_OUTPUT);
  for (const added of ["One.", "One.\nTwo.", "One.\nTwo.\nThree.", "One.\nThree."]) {
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\n${added}`);
    await pi.prompt();
  }
  const theme = { fg: (_color, text) => text };
  const drawn = pi.entries.flatMap((entry) =>
    [renderNoteEntry, renderHeadEntry].flatMap((draw) => draw(entry, {}, theme) ?? [])
  );
  assert.deepEqual(drawn.flatMap((component) => component.render(100)).map((line) => line.trim()), [
    ...Array(3).fill("Prompt change sent as a note: AGENTS.md"),
    "Prompt sent anew: a context file lost lines, and a model would still follow them.",
  ]);
  assert.doesNotMatch(pi.requests.at(-1).text, /Two\./);
});

for (const version of FLAWED) {
  Deno.test(`on pi ${version}, a head that a custom run starts holds through an edit`, async () => {
    await using pi = await start({ version, parts, files });
    await pi.prompt(TOOL_OUTPUT);
    await pi.prompt();
    await pi.compact();
    await pi.restart();
    await pi.wake();
    await pi.edit("project/AGENTS.md", `${AGENTS_MD}\nUse tabs.`);
    assert.match((await pi.prompt()).newest, /Use tabs\./);
    assert.deepEqual(pi.saved("head").map(({ reason }) => reason), ["first-request", "compaction"]);
  });
}
