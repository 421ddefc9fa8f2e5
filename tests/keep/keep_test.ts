// These tests check keep's decisions, on prompts and saved layouts of any kind.

import assert from "node:assert/strict";
import fc from "fast-check";
import { Arranger } from "../../lib/keep/arrange.ts";
import { completions } from "../../lib/wire/chat.ts";
import { seeded } from "../support/seed.ts";
import { BASE, noteOf, play } from "./play.ts";

Deno.test("a line that changes the meaning of old ones takes them out of the head", () => {
  const ROWS = [
    ["Push.", "<!--\nPush.\n-->"],
    ["**Allowed**\n- Pull.\n- Push.", "**Allowed**\n- Pull.\n**Forbidden**\n- Push."],
    ["- Pull.\n- Push.", "- Pull.\n\nNever do the following.\n- Push."],
    ["| Allowed |\n| - |\n| Push. |", "| Allowed |\n| - |\n| Push. |\n| Pull. |"],
    ["Task | Allowed\n--- | ---\nPush. | no", "Task | Allowed\n--- | ---\nPush. | no\nPull. | yes"],
    ["- A\n\n  | Allowed |\n  | - |\n  | Push. |", "- A\n\n  | Allowed |\n  | - |\n  | Push. |\n  | Pull. |"],
    ["- Push.", "- Push.\n  But never to main."],
    ["- Allowed\n  - Push.", "- Allowed\n- Forbidden\n  - Push."],
    ["You may\nPush.", "You may\nnever\nPush."],
    ["# Safety\n## Git\nPush.", "# Safety\nNever do what follows.\n## Git\nPush."],
    ["Run:\n\n    make\n    Push.", "Run:\n\n    make\n    cd scratch\n    Push."],
  ];
  for (const texts of ROWS) {
    const [, { ours, layout }] = play(texts.map((text) => `${BASE}\n\n${text}`));
    assert.equal(layout.reason, "changed");
    assert.equal(ours.system.includes("Push."), false);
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
  assert.equal(noteOf(old, `${fresh}\n${old}`), `<instructions>\n${fresh}\n${old}\n</instructions>`);
  assert.equal(play([old, fresh].map((text) => `${BASE}\n${text}`))[1].layout.reason, "changed");
});

Deno.test("a block of only empty lines stays in the head", () => {
  const [first, second] = play(["A.", "A.\nB."].map((text) => [BASE, "\n\n", text]));
  assert.equal(second.ours.head, first.alone.head);
  assert.equal(second.layout.notes.length, 1);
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
