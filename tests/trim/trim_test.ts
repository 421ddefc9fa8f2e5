import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { parseFrontmatter } from "@earendil-works/pi-coding-agent";
import { splitDocs } from "../../lib/trim/docs.ts";
import { writeIfChanged } from "../../lib/files.ts";
import { installId } from "../../lib/trim/file.ts";
import { Trim } from "../../lib/trim/index.ts";
import { describeMove } from "../../lib/trim/resume.ts";
import { renderSkill, SKILL_DESCRIPTION } from "../../lib/trim/skill.ts";
import { Notices } from "../../lib/pi/notices.ts";

const docs = (...lines) => `Hi\n\n<docs>\n${lines.join("\n")}\n</docs>`;
const listing = (path) => `<skills>\n<name>pi-docs</name>\n<location>${path}</location>\n</skills>`;
const ours = (id, dir = "/a") => `${dir}/cache/pi-system-prompt-trim/${id}/pi-docs/SKILL.md`;

Deno.test("bullets move, the routing line goes, and other lines stay", () => {
  assert.deepEqual(splitDocs(docs("Pi documentation (any words):", "- a", "Plain.", "- b")), {
    bullets: ["- a", "- b"],
    rest: "Plain.",
    saved: 38,
  });
  assert.equal(splitDocs(docs("Pi documentation (x):", "", "- a")).rest, " ");
});

Deno.test("a section of another shape, or inside a context file, is not pi's index", () => {
  assert.equal(splitDocs(docs("Our docs:", "- a")), undefined);
  assert.equal(splitDocs(docs("Pi documentation (x):")), undefined);
  assert.equal(splitDocs(`<project_context>\n${docs("Pi documentation (x):", "- a")}\n</project_context>`), undefined);
});

Deno.test("the skill has frontmatter that pi reads, and ends with the bullets", () => {
  const { frontmatter, body } = parseFrontmatter(renderSkill(["- a: $& <b>", "- é"]));
  assert.deepEqual(frontmatter, { name: "pi-docs", description: SKILL_DESCRIPTION });
  assert(body.trimEnd().endsWith("\n- a: $& <b>\n- é"));
});

Deno.test("the install id holds no version", () => {
  for (
    const dir of [
      "/usr/lib/node_modules/@earendil-works/pi-coding-agent",
      "/h/.npm/_npx/1a2b/node_modules/@earendil-works/pi-coding-agent",
      "/h/.pnpm/@earendil-works+pi-coding-agent@1.3.0/node_modules/@earendil-works/pi-coding-agent",
      "/opt/homebrew/Cellar/pi-coding-agent/1.10.0/libexec",
      "/h/pi-bolt-notes-repo/packages/coding-agent",
      "C:\\Users\\me\\AppData\\Roaming\\npm\\node_modules\\@earendil-works\\pi-coding-agent",
    ]
  ) assert.equal(installId(dir), "pi-coding-agent");
  for (const dir of ["/h/0.4.1/pi-bolt-darwin-arm64", "/h/pi-bolt-linux-x64/", "C:\\Apps\\pi-bolt-win32-x64"]) {
    assert.equal(installId(dir), "pi-bolt");
  }
});

Deno.test("a moved skill is described by install, or by path when the install is the same", () => {
  const now = ours("pi-coding-agent");
  assert.match(describeMove(listing(ours("pi-bolt")), now, true), /pi-bolt.*pi-coding-agent.*re-reads/);
  assert.match(describeMove(listing(ours("pi-bolt").replaceAll("/", "\\")), now, true), /under pi-bolt/);
  const moved = describeMove(listing(ours("pi-coding-agent", "/R&amp;D")), now, false);
  assert(moved.includes("/R&D/cache") && moved.includes(now) && !moved.includes("re-read"));
  for (const prompt of ["", listing(now), listing("/h/skills/pi-docs/SKILL.md")]) {
    assert.equal(describeMove(prompt, now, true), undefined);
  }
});

Deno.test("trim leaves alone the options of a pi that it cannot work with", () => {
  const trim = new Trim({ getActiveTools: () => ["read"] }, new Notices(), () => false);
  const systemPrompt = docs("Pi documentation (x):", "- a");
  const ROWS = [
    { options: { skills: [] }, why: /no prompt/ },
    { options: { sections: {} }, why: /no prompt/ },
    { options: { skills: [], sections: {} }, why: /does not show/ },
  ];
  for (const { options, why } of ROWS) {
    const systemPromptOptions = structuredClone({ ...options, selectedTools: ["read"] });
    trim.moveDocsToSkill({ systemPrompt, systemPromptOptions }, {});
    assert.deepEqual(systemPromptOptions, { ...options, selectedTools: ["read"] });
    assert.match(trim.status().text, why);
  }
});

Deno.test("a reader never sees half a file while two processes write it", async () => {
  const dir = Deno.makeTempDirSync();
  const path = `${dir}/SKILL.md`;
  const size = 300_000;
  writeIfChanged(path, "0".repeat(size));
  const writer = (letters) =>
    `import { writeIfChanged } from "${import.meta.resolve("../../lib/files.ts")}";
    for (let i = 0; i < 150; i++) writeIfChanged(${JSON.stringify(path)}, "${letters}"[i % 2].repeat(${size}));`;
  let statuses;
  Promise.all(
    ["ab", "cd"].map((letters) => new Deno.Command(Deno.execPath(), { args: ["eval", writer(letters)] }).output()),
  )
    .then((all) => statuses = all);
  const seen = new Set();
  while (!statuses) {
    const text = readFileSync(path, "utf8");
    assert(text === text[0]?.repeat(size));
    seen.add(text[0]);
    await new Promise((resolve) => setTimeout(resolve));
  }
  assert(statuses.every((status) => status.success));
  assert(seen.size > 1);
  assert.deepEqual(readdirSync(dir), ["SKILL.md"]);
  Deno.removeSync(dir, { recursive: true });
});
