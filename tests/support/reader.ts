// Reads a request as a careful model would: the system prompt, with each note applied to it.
// It knows the notes' words and none of the code that wrote them.

import assert from "node:assert/strict";

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const STATEMENT = new RegExp(
  [
    String.raw`The tool (?<tool>${STRING}) is (?<state>not available now\. Do not call it|available again)\.`,
    String.raw`Section (?<gone>${STRING}) no longer applies\.`,
    String
      .raw`In (?:the new )?(?:section (?<section>${STRING})|the (?<opening>opening text)|the text outside any section)` +
    String.raw`(?:, file ${STRING})?(?:, at the start|, after (?:occurrence (?<nth>\d+) of )?the line ` +
    String.raw`(?<ends>that ends )?(?<landmark>${STRING}))?:` +
    String.raw`(?:\nNo longer applies:\n(?<f1>\x60{3,})\n(?<removed>[^]*?)\n\k<f1>|` +
    String.raw`\nNo longer applies: the (?:line|(?<count>\d+) lines) from (?<from>${STRING}) to (?<to>${STRING})\.)?` +
    String.raw`(?:\nApplies now:\n(?<f2>\x60{3,})\n(?<added>[^]*?)\n\k<f2>)?`,
  ].map((pattern) => `(?:${pattern})(?:\\n\\n|$)`).join("|"),
  "y",
);

const linesOf = (text = "") => text.split("\n").filter((line) => line.trim());

/** The lines with text in each section. Lines outside any are under "preamble" at the start and "" elsewhere. */
export function readPrompt(prompt) {
  const sections = {};
  let [open, outside] = [undefined, "preamble"];
  for (const line of linesOf(prompt)) {
    if (!open && /^<\w+>$/.test(line)) [open, outside] = [line.slice(1, -1), ""];
    else if (line === `</${open}>`) open = undefined;
    else (sections[open ?? outside] ??= []).push(line);
  }
  return sections;
}

export class Reader {
  hasCurrentPrompt = false;
  off = new Set();

  constructor(prompt, tools) {
    this.sections = readPrompt(prompt);
    this.tools = new Map(tools.map((tool) => [tool.name, tool]));
  }

  get belief() {
    const tools = [...this.tools].filter(([name]) => !this.off.has(name));
    return { sections: this.sections, tools: Object.fromEntries(tools) };
  }

  readPatch(sections = {}, tools = []) {
    for (const [name, text] of Object.entries(sections)) {
      delete this.sections[name];
      Object.assign(this.sections, readPrompt(text ?? ""));
    }
    for (const tool of tools) this.tools.set(tool.name, tool);
  }

  readNote(note) {
    const [, , body] = note.match(/^<(\w+)>\nYour system prompt has changed\.\n\n([^]*)\n<\/\1>$/);
    for (STATEMENT.lastIndex = 0; STATEMENT.lastIndex < body.length;) {
      const said = STATEMENT.exec(body)?.groups;
      assert(said, `Cannot read the note ${note}`);
      if (said.tool) this.off[said.state.startsWith("not") ? "add" : "delete"](JSON.parse(said.tool));
      else if (this.hasCurrentPrompt) continue;
      else if (said.gone) delete this.sections[JSON.parse(said.gone)];
      else edit(this.sections, said);
    }
  }
}

function edit(sections, { section, opening, nth = 1, ends, landmark, removed, count = 1, from, to, added }) {
  const name = section ? JSON.parse(section) : opening ? "preamble" : "";
  const lines = sections[name] ??= [];
  const isLandmark = (line) => ends ? line.endsWith(JSON.parse(landmark)) : line === JSON.parse(landmark);
  const start = landmark ? [...lines.keys()].filter((i) => isLandmark(lines[i]))[nth - 1] + 1 : 0;
  assert(start >= 0, `No line ${landmark}`);
  const old = lines.splice(start, from ? Number(count) : linesOf(removed).length, ...linesOf(added)).join("\n");
  if (from) assert(old.startsWith(JSON.parse(from)) && old.endsWith(JSON.parse(to)), `No block from ${from}`);
  else assert.equal(old, linesOf(removed).join("\n"));
  if (lines.length === 0) delete sections[name];
}
