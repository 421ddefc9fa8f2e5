import assert from "node:assert/strict";
import { buildSessionProjection } from "@earendil-works/pi-coding-agent";
import fc from "fast-check";
import { seal } from "../../lib/session/entries.ts";
import { Anchors } from "../../lib/keep/note/anchors.ts";
import { applySplices, diffText } from "../../lib/keep/diff.ts";
import { readHead, storeHead } from "../../lib/keep/ledger/stored_head.ts";
import { countFailedRuns } from "../../lib/keep/ledger/history.ts";
import { renderNoteEntry } from "../../lib/keep/note/transcript.ts";
import { assistant, branchOf, custom, user } from "../support/entries.ts";
import { lines } from "../support/samples.ts";
import { seeded } from "../support/seed.ts";

Deno.test("splices turn any text into any other, also past the size that pi's diff is given", () => {
  const line = fc.oneof(fc.constantFrom("", "a", "},", "\\n", "\r", "@@ -1,1 +1,1"), fc.nat(400).map(String));
  const text = fc.array(line, { maxLength: 600, size: "max" }).map((all) => all.join("\n"));
  const roundTrips = (a, b) => applySplices(a, diffText(a, b)) === b;
  fc.assert(fc.property(text, text, roundTrips), seeded(60));
  // Short texts of few letters share their ends, which may overlap.
  const short = fc.string({ unit: fc.constantFrom("a", "\n"), maxLength: 6 });
  fc.assert(fc.property(short, short, roundTrips), seeded(1000));
});

Deno.test("messages with one timestamp are told apart, and not guessed at", () => {
  const [a, b, twin] = [user(1, "a"), user(1, "b"), user(1, "a")];
  const project = () => buildSessionProjection(branchOf(a, b, twin)).entries;
  const locate = (messages) => ["e0", "e1", "e2"].map((id) => new Anchors(project, messages).locate(id));
  assert.deepEqual(locate([a, b, twin]), [0, 1, 2]);
  assert.deepEqual(locate([a, twin]), [0, -1, 1]);
  assert.deepEqual(locate([b, twin]), [-1, 0, -1]);
});

Deno.test("a run counts as failed once it has ended in an error, whatever pi retried on the way", () => {
  const [ok, error] = [assistant(1), assistant(1, { stopReason: "error" })];
  const count = (...messages) => countFailedRuns(branchOf(...messages), "p/m");
  assert.equal(count(user(1), error, error), 0);
  assert.equal(count(user(1), error, ok, user(1)), 0);
  assert.equal(count(user(1), error, error, error, user(1)), 1);
  assert.equal(count(user(1), error, user(1), error), 1);
  assert.equal(count(user(1), ok, error, user(1), ok, error, user(1)), 2);
  assert.equal(count(user(1), error, user(1), ok, user(1), error, user(1)), 1);
});

Deno.test("saved heads grow with the changes, and each reads back", () => {
  const rules = lines(400).split("\n");
  const branch = [];
  const sizes = [];
  for (let count = 1; count <= 1000; count++) {
    rules[count * 7 % 400] = `Law ${count}.`;
    const head = { content: "", sections: { rules: rules.join("\n") } };
    branch.push(custom("head", seal({ head: storeHead(head, branch) })));
    if (count % 50 === 0) assert.deepEqual(readHead(branch, branch.length - 1), head);
    if (count === 100 || count === 1000) sizes.push(JSON.stringify(branch).length);
  }
  assert(sizes[1] < 11 * sizes[0] && sizes[1] < 500_000, `${sizes}`);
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
