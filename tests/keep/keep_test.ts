import assert from "node:assert/strict";
import fc from "fast-check";
import { seal } from "../../lib/session/entries.ts";
import { Anchors } from "../../lib/keep/anchors.ts";
import { findChanges } from "../../lib/keep/changes.ts";
import { applySplices, diffText } from "../../lib/keep/diff.ts";
import { isRejection } from "../../lib/keep/ledger.ts";
import { renderNote } from "../../lib/keep/note.ts";
import { deliver, swapHead } from "../../lib/keep/payload.ts";
import { renderNoteEntry } from "../../lib/keep/render.ts";
import { assistant, branchOf, custom, deepFreeze, user } from "../support/entries.ts";
import { lines } from "../support/samples.ts";

const section = (name, text) => `<${name}>\n${text}\n</${name}>`;
const noteFor = (told, wanted) => renderNote(findChanges(told, wanted), { off: [], on: [] });

Deno.test("splices turn any text into any other, also past the size that pi's diff is given", () => {
  const line = fc.oneof(fc.constantFrom("", "a", "},", "\\n", "\r", "@@ -1,1 +1,1"), fc.nat(400).map(String));
  const text = fc.array(line, { maxLength: 600, size: "max" }).map((all) => all.join("\n"));
  const roundTrips = (a, b) => applySplices(a, diffText(a, b)) === b;
  fc.assert(fc.property(text, text, roundTrips), { seed: 1, numRuns: 60 });
  // Short texts of few letters share their ends, which may overlap.
  const short = fc.string({ unit: fc.constantFrom("a", "\n"), maxLength: 6 });
  fc.assert(fc.property(short, short, roundTrips), { seed: 1, numRuns: 1000 });
});

Deno.test("two edits far apart in a long file are two small changes", () => {
  const edited = lines(5000).replace("Rule 10:", "Law:").replace("Rule 4990:", "Law:");
  const changes = findChanges(section("rules", lines(5000)), section("rules", edited));
  assert.deepEqual(changes.map(({ removed }) => removed.split(":")[0]), ["Rule 10", "Rule 4990"]);
});

Deno.test("a note says where, what no longer applies and what applies now", () => {
  const file = (text) => section("project_context", `<project_instructions path="/p/AGENTS.md">\nStyle\n${text}`);
  assert.equal(
    renderNote(findChanges(file("Use spaces."), file("Use tabs.")), { off: ["write"], on: [] }),
    `<prompt_update>
Your system prompt has changed.

In section "project_context", file "/p/AGENTS.md", after the line "Style":
No longer applies:
\`\`\`
Use spaces.
\`\`\`
Applies now:
\`\`\`
Use tabs.
\`\`\`

The tool "write" is not available now. Do not call it.
</prompt_update>`,
  );
});

Deno.test("a long removed block is identified, not repeated", () => {
  const note = noteFor(section("rules", `Keep.\n${lines(200)}`), section("rules", "Keep."));
  assert.match(note, /the 200 lines from "Rule 0: .*" to ".*Rule 199: [^"]*"\./);
  assert(note.length < 400);
});

Deno.test("an added or removed skill is quoted whole", () => {
  const entry = (name) => `  <skill>\n    <name>${name}</name>\n  </skill>`;
  const [few, more] = [["a", "c"], ["a", "b", "c"]].map((names) => section("skills", names.map(entry).join("\n")));
  assert.equal(findChanges(few, more)[0].added, entry("b"));
  assert.equal(findChanges(more, few)[0].removed, entry("b"));
});

Deno.test("line endings, empty lines and the order of sections make no note", () => {
  const [a, b] = [section("a", "x\ny"), section("b", "z")];
  assert.equal(noteFor(`${a}\n\n${b}`, `${b}\n\n${section("a", "x\r\n\r\ny")}`), "");
});

Deno.test("messages with one timestamp are told apart, and not guessed at", () => {
  const [a, b, twin] = [user(1, "a"), user(1, "b"), user(1, "a")];
  const locate = (messages) => ["e0", "e1", "e2"].map((id) => new Anchors(branchOf(a, b, twin), messages).locate(id));
  assert.deepEqual(locate([a, b, twin]), [0, 1, 2]);
  assert.deepEqual(locate([a, twin]), [0, -1, 1]);
  assert.deepEqual(locate([b, twin]), [-1, 0, -1]);
});

Deno.test("only a fault in the request counts as a rejection", () => {
  const rejected = (errorMessage) => isRejection(assistant(1, { stopReason: "error", errorMessage }));
  assert.deepEqual(["400 bad tool", "422 schema", "Invalid tool schema"].map(rejected), [true, true, true]);
  assert(!["401 no key", "429 slow down", "503 busy", "Connection error."].some(rejected));
});

const expected = { head: "OLD", wanted: "NEW", superseded: ["OLD"], notes: ["NOTE"] };

Deno.test("the swap changes the head alone, in a payload that is not plain JSON", () => {
  const rest = { tools: [{ description: "NEW" }], signal: new AbortController().signal, bytes: new Uint8Array(1) };
  const payload = { system: [{ text: "NEW" }], messages: deepFreeze([{ role: "user", content: "NEW" }]), ...rest };
  const swapped = swapHead(Object.freeze(payload), expected);
  assert.deepEqual(swapped.system, [{ text: "OLD" }]);
  for (const key of ["messages", "tools", "signal", "bytes"]) assert.equal(swapped[key], payload[key]);
});

Deno.test("a kept head never goes out without its notes", () => {
  const send = (content) => deliver({ system: "OLD", messages: [{ role: "user", content }] }, expected, false);
  assert.deepEqual([send("hi\nNOTE").payload.system, send("hi\nNOTE").missing], ["OLD", undefined]);
  assert.deepEqual([send("hi").payload.system, send("hi").missing], ["NEW", "notes"]);
});

Deno.test("the transcript shows a note as one line, its text on demand, and no flood of repeats", () => {
  const show = (streak, expanded) => {
    const entry = custom("note", seal({ text: "first\n\x1b[2Jsecond", summary: "a\nb", streak }));
    return renderNoteEntry(entry, { expanded }, { fg: (_color, text) => text })?.render(80).map((line) => line.trim());
  };
  assert.deepEqual(show(1, false), ["Prompt change sent as a note: a\\u000ab"]);
  assert.match(show(2, false)[0], /repeats are hidden/);
  assert.equal(show(3, false), undefined);
  assert.deepEqual(show(3, true).slice(1), ["first", "\\u001b[2Jsecond"]);
});
