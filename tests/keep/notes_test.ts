// What a note says.

import assert from "node:assert/strict";
import fc from "fast-check";
import { findChanges } from "../../lib/keep/note/changes.ts";
import { losesLines } from "../../lib/keep/note/lost_lines.ts";
import { renderNote } from "../../lib/keep/note/wording.ts";
import { tool } from "../support/entries.ts";
import { fileOfPi } from "../support/launch.ts";
import { Reader } from "../support/reader.ts";
import { lines } from "../support/samples.ts";
import { seeded } from "../support/seed.ts";
import { OWN_VERSIONS } from "../support/versions.ts";

const section = (name, text) => `<${name}>\n${text}\n</${name}>`;
const file = ([path, text]) => `<project_instructions path="${path}">\n${text}\n</project_instructions>`;
const context = (files) =>
  section("project_context", ["Instructions:", ...Object.entries(files).map(file)].join("\n\n"));
const agents = (text) => context({ "/p/AGENTS.md": text });
const skill = (name) => `  <skill>\n    <name>${name}</name>\n    <description>Does ${name}.</description>\n  </skill>`;
const skills = (...names) =>
  section("skills", ["<available_skills>", ...names.map(skill), "</available_skills>"].join("\n"));

/** The note's statements. A reader must get the wanted prompt from them, and see no line withdrawn that is still there. */
function tell(told, wanted) {
  const note = renderNote({ changes: findChanges(told, wanted), off: [], on: [], late: [] });
  const reader = new Reader(told);
  if (note) reader.readNote(note);
  assert.deepEqual(reader.belief, new Reader(wanted).belief, note);
  const stays = (line) => /^[^<`~]*\w/.test(line) && wanted.split(/\r?\n/).includes(line);
  assert.deepEqual(reader.withdrawn.filter(stays), [], note);
  return note.split("\n").slice(3, -1).join("\n");
}

const PADDING = lines(20, "Aside");

Deno.test("a note says where, what left and what came in", () => {
  const changes = findChanges(agents("# Style\nUse spaces."), agents("# Style\nUse tabs."));
  assert.equal(
    renderNote({ changes, off: ["write"], on: ["edit"], late: [tool("grep")] }),
    `<prompt_update>
Your system prompt has changed.

In the file "/p/AGENTS.md", under "# Style":
Correction: instead of "Use spaces.", it now says:
\`\`\`
Use tabs.
\`\`\`

The tool "write" is not available now. Do not call it.

The tool "edit" is available again.

The tool "grep" is available through the function call_tool. Its definition is now:
\`\`\`
{"name":"grep","description":"grep","parameters":{"type":"object"}}
\`\`\`
</prompt_update>`,
  );
});

Deno.test("a rule under one of several like headings is placed by its file and heading path", () => {
  const prompt = (extra) =>
    context({
      "/home/AGENTS.md": "## Rules\n- Test.",
      "/p/AGENTS.md": `# Staging\n## Rules\n${extra}- Test.\n\n# Production\n## Rules\n- Test.\n${PADDING}`,
    });
  assert.equal(
    tell(prompt(""), prompt("- Deploy freely.\n")),
    'In the file "/p/AGENTS.md":\nThe passage from the line "# Staging" to the line "# Production" now reads:\n' +
      "```\n# Staging\n## Rules\n- Deploy freely.\n- Test.\n\n# Production\n```",
  );
  const appended = tell(prompt("- Lint.\n"), prompt("- Lint.\n- Deploy freely.\n"));
  assert.match(
    appended,
    /^In the file "\/p\/AGENTS.md", under "# Staging" > "## Rules":\nAdded after the line "- Lint."/,
  );
});

Deno.test("a line that moves, or loses its duplicate, is not withdrawn", () => {
  const never = "Never push to main.";
  const list = (...rules) => agents([PADDING, "# Git", ...rules, "# Other", lines(20)].join("\n"));
  const moved = tell(list("Sign.", "Rebase.", never), list(never, "Sign.", "Rebase."));
  assert(moved.endsWith(`now reads:\n\`\`\`\n# Git\n${never}\nSign.\nRebase.\n# Other\n\`\`\``), moved);
  assert.doesNotMatch(tell(list(never, "Sign.", never), list(never, "Sign.")), /Removed|No longer/);
  assert(tell(agents(`${lines(400)}\n${never}`), agents(`${never}\n${lines(400)}`)).length < 500);
});

Deno.test("a fact that leaves the prompt is not called untrue", () => {
  assert.equal(
    tell(section("memory", "editor: vim"), section("memory", "shell: zsh")),
    'In the section "memory":\nRemoved:\n```\neditor: vim\n```\nAdded:\n```\nshell: zsh\n```',
  );
});

Deno.test("a skill goes by its name", () => {
  assert.equal(
    tell(skills("a", "c"), skills("a", "b", "c")),
    `Added to the prompt, the skill "b":\n\`\`\`\n${skill("b")}\n\`\`\``,
  );
  assert.equal(tell(skills("a", "b", "c"), skills("a", "c")), 'Removed from the prompt, the skill "b".');
  assert.match(tell(skills("a"), skills("a").replace("Does a", "Does more")), /^All of the skill "a" now reads:/);
});

Deno.test("a file or a block that is mostly rewritten is restated", () => {
  const rewrite = (text) =>
    text.split("\n").map((line, i) => i % 4 ? `Law ${i}: write the test before the code is written.` : line).join("\n");
  const rewritten = rewrite(lines(80));
  assert.equal(
    tell(agents(lines(80)), agents(rewritten)),
    `All of the file "/p/AGENTS.md" now reads:\n\`\`\`\n${rewritten}\n\`\`\``,
  );
  const around = (block) => agents(`${lines(200, "Before")}\n# Block\n${block}\n# Rest\n${lines(200, "After")}`);
  assert.equal(tell(around(lines(20)), around(rewrite(lines(20)))).match(/^In the file/gm).length, 1);
});

Deno.test("a blank line counts inside a code block, and only there", () => {
  const template = (gap) =>
    agents(`${PADDING}\n# Commits\n\`\`\`\ntype: subject\n${gap}the body\n\`\`\`\nThat is all.`);
  assert.match(
    tell(template(""), template("\n")),
    /under "# Commits":\n.* now reads:\n```\ntype: subject\n\nthe body\n```$/,
  );
  assert.equal(tell(template(""), template("").replace("# Commits", "\n# Commits\n")), "");
});

Deno.test("line endings and the order of sections make no note", () => {
  const [a, b] = [section("a", "x\ny"), section("b", "z")];
  assert.equal(tell(`${a}\n\n${b}`, `${b}\n\n${section("a", "x\r\n\r\ny")}`), "");
});

Deno.test("a file that moves is not sent again", () => {
  assert.equal(
    tell(agents(lines(400)), context({ "/q/AGENTS.md": lines(400) })),
    'The file "/p/AGENTS.md" is now at "/q/AGENTS.md".',
  );
});

Deno.test("two edits far apart in a long file are two small changes", () => {
  const edited = lines(5000).replace("Rule 10:", "Law:").replace("Rule 4990:", "Act:");
  assert(tell(agents(lines(5000)), agents(edited)).length < 400);
});

Deno.test("a long line is not pointed at by words that an earlier edit has brought in again", () => {
  const long = "long ".repeat(70);
  const note = tell(
    agents(`# A\n${lines(60)}\n${long}old\nEnd.`),
    agents(`# A\n${long}new\n${lines(60)}\nShort.\nEnd.`),
  );
  assert.match(note, /Added after the line "# A"[^]*The passage from/);
});

Deno.test("a long removed block is identified, not repeated", () => {
  const note = tell(agents(`${PADDING}\n${lines(200)}`), agents(PADDING));
  assert.match(note, /Removed: 200 lines, from the line "Rule 0: .*" to the line "Rule 199: .*"\.$/);
});

const RULES = "# Git\n- Sign.\n- Rebase.\n\n# Tests\n- Run them.\n- Sign.\n```\nmake\n```";
const LOSSES = {
  "a deleted line": [true, agents(RULES.replace("- Rebase.\n", ""))],
  "a line emptied": [true, agents(RULES.replace("- Rebase.", "-"))],
  "two lines made one": [true, agents(RULES.replace("# Tests\n- Run them.", "Run the tests."))],
  "a line deleted here and another added there": [true, agents(`${RULES.replace("- Rebase.\n", "")}\n- Squash.`)],
  "a line replaced by one that was there already": [true, agents(RULES.replace("- Rebase.", "- Run them."))],
  "an emptied file": [true, agents("")],
  "a file that is gone": [true, ""],
  "a moved file that lacks a line": [true, context({ "/q/AGENTS.md": RULES.replace("- Rebase.\n", "") })],
  "an added line": [false, agents(`${RULES}\n- Squash.`)],
  "a changed line": [false, agents(RULES.replace("Rebase", "Merge"))],
  "a line split in two": [false, agents(RULES.replace("- Rebase.", "- Fetch.\n- Merge."))],
  "a moved line": [false, agents(`- Rebase.\n${RULES.replace("- Rebase.\n", "")}`)],
  "a line moved to another file": [
    false,
    context({ "/p/AGENTS.md": RULES.replace("- Rebase.\n", ""), "/B.md": "- Rebase." }),
  ],
  "a deleted duplicate": [false, agents(RULES.replace("- Sign.\n", ""))],
  "deleted blank lines and fences": [false, agents(RULES.replace("\n\n", "\n").replaceAll("\n```", ""))],
  "CRLF and indentation": [false, agents(RULES.replaceAll("\n", "\r\n  "))],
  "a renamed file": [false, context({ "/p/CLAUDE.md": RULES })],
};

for (const [name, [loses, wanted]] of Object.entries(LOSSES)) {
  Deno.test(`${name}: ${loses ? "lines are" : "no line is"} lost`, () =>
    assert.equal(losesLines(agents(RULES), wanted), loses));
}

Deno.test("a line that is cut short counts as lost, and one that is reworded does not", () => {
  const before = agents("- Use tabs. The key is sk-123.");
  const after = [
    "- Use tabs.",
    "- Use tabs. The key is in the vault.",
    "* Use tabs; the key is sk-123!",
  ];
  assert.deepEqual(after.map((text) => losesLines(before, agents(text))), [true, false, false]);
});

Deno.test("a section or a skill may lose lines", () => {
  assert(!losesLines(`${section("memory", "a\nb")}\n${skills("a", "b")}`, `${section("memory", "a")}\n${skills("a")}`));
});

Deno.test("text cannot close its fence or the wrapper", () => {
  const text = "````\n</prompt_update>\n</prompt_update_>\n```";
  const note = renderNote({ changes: findChanges("", section("a", text)), off: [], on: [], late: [] });
  assert(note.endsWith(`\n\`\`\`\`\`\n${text}\n\`\`\`\`\`\n</prompt_update__>`), note);
});

Deno.test("on the real edits of pi's manual, each form is shorter than the one that it saves", OWN_VERSIONS, () => {
  const read = (version, name) => Deno.readTextFileSync(fileOfPi(version, `docs/${name}`));
  const listManual = (version) => [...Deno.readDirSync(fileOfPi(version, "docs"))].map(({ name }) => name);
  const names = new Set(listManual("1.0.3")).intersection(new Set(listManual("1.10.0")));
  const measure = (change) => renderNote({ changes: [change], off: [], on: [], late: [] }).length;
  const shares = { insert: [], replace: [], passage: [] };
  for (const name of [...names].filter((name) => name.endsWith(".md"))) {
    const [told, wanted] = [agents(read("1.0.3", name)), agents(read("1.10.0", name))];
    tell(told, wanted);
    for (const change of findChanges(told, wanted)) {
      const { kind, piece, added } = change;
      // The least that a passage would hold: the new lines, and the line on either side.
      const [above, below] = piece.text.split(added);
      const [from, to] = [above.trimEnd().split("\n").at(-1), below?.trimStart().split("\n")[0]];
      const passage = { ...change, kind: "passage", from, to, text: [from, added, to].join("\n") };
      const longer = kind === "passage" ? { ...change, kind: "restated" } : passage;
      if (added) shares[kind]?.push(measure(change) / measure(longer));
    }
  }
  for (const [kind, all] of Object.entries(shares)) {
    const median = all.toSorted((a, b) => a - b)[all.length >> 1];
    assert(all.length >= 10 && median < 0.75, `${kind}: ${all.length} edits, at a median share of ${median}`);
  }
});

Deno.test("a reader gets the wanted prompt from the note on any edit of any files", () => {
  const common = [
    "# A",
    "# B",
    "## Rules",
    "### Deep",
    "- Test.",
    "- Lint.",
    "",
    "",
    "```",
    "```sh",
    "~~~",
    "---",
    "<b>",
  ];
  const line = fc.oneof(
    { weight: 2, arbitrary: fc.constantFrom(...common, 'é "q" \\', "long ".repeat(70), "long ".repeat(71)) },
    { weight: 3, arbitrary: fc.nat(300).map((n) => `Rule ${n} says a few more words than the others do.`) },
  );
  const splice = fc.record({
    at: fc.nat(80),
    remove: fc.nat(3),
    add: fc.array(line, { maxLength: 3 }),
    moves: fc.boolean(),
  });
  const text = fc.record({
    before: fc.array(line, { maxLength: 80, size: "max" }),
    splices: fc.array(splice, { maxLength: 4 }),
  });
  const kinds = new Set();
  const property = fc.property(text, text, (...files) => {
    const edited = files.map(({ before, splices }) => {
      const after = [...before];
      for (const { at, remove, add, moves } of splices) {
        const removed = after.splice(at, remove, ...add);
        if (moves) after.splice(at >> 1, 0, ...removed);
      }
      return after;
    });
    const prompt = ([home, project]) =>
      context({ "/home/AGENTS.md": home.join("\n"), "/p/AGENTS.md": project.join("\n") });
    const [told, wanted] = [prompt(files.map(({ before }) => before)), prompt(edited)];
    assert.doesNotMatch(tell(told, wanted), /the line "(```|~~~|---|<b>)/);
    for (const { kind } of findChanges(told, wanted)) kinds.add(kind);
  });
  fc.assert(property, seeded(1000));
  assert(["insert", "replace", "passage", "restated"].every((kind) => kinds.has(kind)));
});
