// keep's decisions, on prompts and saved layouts of any kind.

import assert from "node:assert/strict";
import fc from "fast-check";
import { Arranger } from "../../lib/keep/arrange.ts";
import { BasePrompt } from "../../lib/pi/prompt.ts";
import { completions } from "../../lib/wire/chat.ts";
import { branchOf, deepFreeze, user } from "../support/entries.ts";
import { findMisplaced } from "../support/moves.ts";
import { Request } from "../support/request.ts";
import { seeded } from "../support/seed.ts";

const BASE = "You are pi.";

/** One request for each prompt, each given the layout of the one before, as `damage` leaves it. */
function play(prompts, damage = (last) => last) {
  const arranger = new Arranger();
  const messages = [];
  let last;
  return prompts.map((prompt, index) => {
    messages.push(...index > 0 ? [{ role: "assistant", content: "ok" }] : [], {
      role: "user",
      content: `Task ${index}.`,
    });
    const content = Array.isArray(prompt) ? prompt.map((text) => ({ type: "text", text })) : prompt;
    const wanted = deepFreeze({ model: "m", messages: [{ role: "system", content }, ...messages] });
    const branch = branchOf(user(0, `Task ${index}.`));
    const situation = {
      wire: completions,
      model: "m",
      branch,
      base: new BasePrompt(BASE, 0),
      ownPrompt: 0,
      last: last && damage(last),
    };
    const { payload, layout } = arranger.arrange(wanted, situation);
    last = layout;
    const [ours, alone] = [payload, wanted].map((body) => new Request(JSON.stringify(body)));
    assert.equal(findMisplaced(ours, alone), undefined);
    return { ours, alone, layout };
  });
}

const noteOf = (before, after) => {
  const [first, second] = play([before, after].map((text) => `${BASE}\n\n${text}`));
  assert.equal(second.ours.head, first.ours.head);
  return second.ours.newest.replace("\n\nTask 1.", "");
};

Deno.test("a note has the tags, headings and lead-in that its lines have in the prompt, and no others", () => {
  const file = (text) =>
    `<file path="a">\n# Style\n- Tabs.\n\n## Tests\nNever do this:\n- Mock.${text}\n# End\n</file>`;
  assert.equal(
    noteOf(file(""), file("\n- Sleep.")),
    '<file path="a">\n# Style\n\n## Tests\nNever do this:\n- Sleep.\n</file>',
  );
  assert.equal(noteOf("- A\n  - one", "- A\n  - one\n  - two"), "<instructions>\n- A\n  - two\n</instructions>");
  assert.equal(noteOf("A.", "A.\n\nB.\n\n<x>\nC.\n</x>"), "<instructions>\nB.\n</instructions>\n\n<x>\nC.\n</x>");
});

Deno.test("a new line comes with the words that give it its meaning", () => {
  const ROWS = [
    ["**Allowed**\n- Pull.\n\n**Never**\n- Rebase.", "- Push.", "**Never**"],
    ["Never\n=====\n\nRebase.", "Push.", "Never"],
    ["Never run these.\n\n- rm", "- dd", "Never run these."],
    ["Never run:\nrm -rf.", "dd", "Never run:"],
    ["Always push to main", "unless a test fails.", "Always push to main"],
    ["Never run:\nrm.\n\nBe brief.", "Use tabs.", undefined],
    ["Never run these:\n\n`rm`\n\n`mv`", "\n`dd`", "Never run these:"],
    ["Never run these.\n\n```\nrm\n```", "\n```\ndd\n```", "Never run these."],
    ["Never run any in the\nfollowing list:\n\n- rm", "- dd", "Never run any in the\nfollowing list:"],
    ["Be brief.\n\nNever run these.\nAsk if in doubt.\n- rm", "- dd", "Never run these.\nAsk if in doubt."],
    ["- Run tests, and\n  never these:\n  - rm", "  - dd", "- Run tests, and\n  never these:"],
    ["Never do this:\n```\nrm\n```", "\n- Test.", "Never do this:\n```\nrm\n```"],
    ["Never edit these.\n\n<!-- sorted -->\n- a.ts", "- b.ts", "Never edit these.\n\n<!-- sorted -->"],
    ["❌ **Don't**\nRebase.", "Push.", "❌ **Don't**"],
    ["禁止执行以下命令：\nrm", "dd", "禁止执行以下命令："],
    [`${"A rule.\n".repeat(20)}The last.`, "- dd", "The last."],
  ];
  for (const [before, line, context] of ROWS) {
    const note = noteOf(before, `${before}\n${line}`).split("\n").slice(1, -1).join("\n");
    assert.equal(note, context ? `${context}\n${line}` : line);
  }
});

Deno.test("a line that changes the meaning of old ones takes them out of the head", () => {
  const ROWS = [
    ["Push.", "<!--\nPush.\n-->"],
    ["**Allowed**\n- Pull.\n- Push.", "**Allowed**\n- Pull.\n**Forbidden**\n- Push."],
    ["- Pull.\n- Push.", "- Pull.\n\nNever do the following.\n- Push."],
    ["| Allowed |\n| - |\n| Push. |", "| Allowed |\n| - |\n| Push. |\n| Pull. |"],
    ["Task | Allowed\n--- | ---\nPush. | no", "Task | Allowed\n--- | ---\nPush. | no\nPull. | yes"],
    ["- A\n\n  | Allowed |\n  | - |\n  | Push. |", "- A\n\n  | Allowed |\n  | - |\n  | Push. |\n  | Pull. |"],
    ["1. Test.\n1. Push.", "1. Test.\n1. Ask me.\n1. Push."],
    ["Run:\n\n    make\n    Push.", "Run:\n\n    make\n    cd scratch\n    Push."],
  ];
  for (const texts of ROWS) {
    const [, { ours, layout }] = play(texts.map((text) => `${BASE}\n\n${text}`));
    assert.deepEqual([layout.reason, ours.system.includes("Push.")], ["changed", false]);
  }
});

Deno.test("an element moves whole, also before one that begins like it", () => {
  const skill = (name) => `<skill>\n<kind>task</kind>\n<name>${name}</name>\n</skill>`;
  const skills = (...names) => `<skills>\n${names.map(skill).join("\n")}\n</skills>`;
  assert.equal(noteOf(skills("b"), skills("a", "b")), skills("a"));
  assert.equal(noteOf(skills("a", "c"), skills("a", "b", "c", "d")), skills("b", "d"));
});

Deno.test("a code block moves whole, and a line that is added to one starts a new head", () => {
  const [old, fresh] = ["```sh\nmake\n```", "```sh\nmake\n\n# all\n<x>\n```"];
  assert.equal(noteOf(old, `${fresh}\n${old}`), `<instructions>\n${fresh}\n</instructions>`);
  assert.equal(play([old, fresh].map((text) => `${BASE}\n${text}`))[1].layout.reason, "changed");
});

Deno.test("a block of only empty lines stays in the head", () => {
  const [first, second] = play(["A.", "A.\nB."].map((text) => [BASE, "\n\n", text]));
  assert.deepEqual([second.ours.head, second.layout.notes.length], [first.alone.head, 1]);
});

Deno.test("a payload of another shape is left alone", () => {
  for (const payload of [undefined, "text", { messages: "text" }, { messages: [null] }]) {
    assert.equal(new Arranger().arrange(payload, { wire: completions, base: BASE, branch: [] }), undefined);
  }
});

const LINES = [
  "",
  "",
  "\r",
  " ",
  "A.",
  "A.\r",
  "B.",
  "C:",
  "- d",
  "  - e",
  "# F",
  "## G",
  "<x>",
  "</x>",
  "<y a>",
  "</y>",
  "```",
  "    f",
  "1. g",
  "| h |",
  "é🙂",
];
const text = fc.array(fc.constantFrom(...LINES), { maxLength: 14 });

/** Each prompt is the one before with some lines spliced. */
const prompts = fc.tuple(text, fc.array(fc.tuple(fc.nat(14), fc.constantFrom(0, 0, 0, 1, 3), text), { maxLength: 5 }))
  .map(([first, edits]) => {
    const all = [first];
    for (const [at, removed, added] of edits) all.push(all.at(-1).toSpliced(at, removed, ...added.slice(0, 4)));
    return all.map((lines) => [BASE, ...lines].join("\n"));
  });

Deno.test("every request has exactly pi's lines, and one that repeats a prompt extends the last", () => {
  const property = fc.property(prompts, fc.boolean(), (prompts, isSplit) => {
    const shaped = prompts.map((prompt) => isSplit ? prompt.split(/\n(?=# F|B\.)/) : prompt);
    const requests = play(shaped.flatMap((prompt) => [prompt, prompt]));
    assert.equal(requests[0].ours.raw, requests[0].alone.raw);
    for (let index = 1; index < requests.length; index += 2) {
      assert(requests[index].ours.bytes.startsWith(requests[index - 1].ours.bytes));
    }
  });
  fc.assert(property, seeded(1_000));
});

Deno.test("a saved layout that is wrong in any way never gives a wrong prompt", () => {
  const property = fc.property(prompts, fc.infiniteStream(fc.nat(9)), (prompts, rolls) => {
    const spoil = (hashes) => hashes.flatMap((hash) => [[], [hash, hash], [hash + 1]][rolls.next().value] ?? [hash]);
    play(prompts, ({ head, notes, ...rest }) => ({
      ...rest,
      head: rolls.next().value < 5 ? head : spoil(head),
      notes: notes.map(({ anchor, hashes }) => ({ anchor, hashes: spoil(hashes) })),
    }));
  });
  fc.assert(property, seeded(1_000));
});
