// Reads a request as a careful model would: the system prompt, with each note applied to it.
// It knows the notes' words and none of the code that wrote them.

import assert from "node:assert/strict";

const hasText = (line) => line.trim() !== "";

/** The quoted strings in a sentence. */
const quotesIn = (sentence) => (sentence.match(/"(?:[^"\\]|\\.)*"/g) ?? []).map((quoted) => JSON.parse(quoted));

/** A sentence with `"…"` for each of them, so that what they hold cannot be taken for its words. */
const shapeOf = (sentence) => sentence.replace(/"(?:[^"\\]|\\.)*"/g, '"…"');

/** Each line of a Markdown text, with the headings above it, and whether it is inside a code block. */
function annotate(lines) {
  let headings = [];
  let fence = "";
  return lines.map((text) => {
    const inCode = fence !== "";
    const level = inCode ? 0 : text.match(/^(#{1,6})\s+\S/)?.[1].length;
    if (level) headings = headings.filter((heading) => heading.match(/^#+/)[0].length < level);
    const line = { text, inCode, under: headings };
    if (level) headings = [...headings, text];

    const [, marks = "", info = ""] = text.match(/^\s*(`{3,}|~{3,})(.*)/) ?? [];
    if (!inCode) fence = marks;
    else if (marks.startsWith(fence) && !hasText(info)) fence = "";
    return line;
  });
}

/** The lines of each section, file and skill, under the words by which a note names it. */
function readPrompt(prompt) {
  const pieces = new Map();
  const append = (name, line) => pieces.set(name, [...pieces.get(name) ?? [], line]);
  const lines = prompt.split(/\r?\n/);
  let outside = "the opening text";
  let section, inner;
  for (const [index, line] of lines.entries()) {
    const file = line.match(/^<project_instructions path="(.*)">$/)?.[1];
    if (!section && /^<\w+>$/.test(line)) {
      section = line.slice(1, -1);
      outside = "the text outside any section";
    } else if (line === `</${section}>`) {
      section = undefined;
    } else if (file) {
      inner = `the file "${file}"`;
    } else if (line === "</project_instructions>") {
      inner = undefined;
    } else {
      if (line === "  <skill>") inner = `the skill "${lines[index + 1].match(/<name>(.*)</)[1]}"`;
      append(inner ?? (section ? `the section "${section}"` : outside), line);
      if (line === "  </skill>") inner = undefined;
    }
  }
  return pieces;
}

/** A note's statements. Each is a list of sentences, and a sentence may bring a fenced block. */
function splitNote(note) {
  const [opening, ...lines] = note.split("\n");
  assert.equal(lines.pop(), opening.replace("<", "</"));
  const statements = [[]];
  while (lines.length > 0) {
    const line = lines.shift();
    if (line === "") statements.push([]);
    else if (/^`+$/.test(line)) statements.at(-1).at(-1).block = lines.splice(0, lines.indexOf(line) + 1).slice(0, -1);
    else statements.at(-1).push({ line, shape: shapeOf(line), quotes: quotesIn(line) });
  }
  // The first only says that the prompt has changed.
  return statements.slice(1);
}

export class Reader {
  /** Every line that a note has said to be gone. */
  withdrawn = [];
  #off = new Set();

  constructor(prompt, tools = []) {
    this.pieces = readPrompt(prompt);
    this.tools = new Map(tools.map((tool) => [tool.name, tool]));
  }

  /** The prompt, less blank lines outside code blocks, and the tools that may be called. */
  get belief() {
    const pieces = [...this.pieces].map(([name, lines]) => {
      const meant = annotate(lines).filter(({ text, inCode }) => inCode || hasText(text));
      return [name, meant.map(({ text }) => text).join("\n").trimEnd()];
    });
    const tools = [...this.tools].filter(([name]) => !this.#off.has(name) && name !== "call_tool");
    return { prompt: Object.fromEntries(pieces.filter(([, text]) => text)), tools: Object.fromEntries(tools) };
  }

  /** One of pi's own system messages in the middle of the conversation. */
  readPatch(sections = {}, tools = []) {
    for (const [name, text] of Object.entries(sections)) {
      this.pieces.set(`the section "${name}"`, text?.split("\n").slice(1, -1) ?? []);
    }
    for (const tool of tools) this.tools.set(tool.name, tool);
  }

  readNote(note) {
    for (const [first, ...rest] of splitNote(note)) {
      if (first.shape.startsWith("The tool ")) this.#readToolNews(first);
      else this.#readPromptNews(first, rest);
      const removal = rest.find(({ shape }) => /^(Removed|No longer in the prompt):$/.test(shape));
      const correction = rest.find(({ shape }) => shape.startsWith("Correction"));
      this.withdrawn.push(...removal?.block ?? correction?.quotes ?? []);
    }
  }

  #readToolNews({ shape, quotes: [name], block }) {
    if (shape.includes("is not available")) this.#off.add(name);
    else this.#off.delete(name);
    if (!block) return;
    assert(this.tools.has("call_tool"), `There is no way to call ${name}`);
    this.tools.set(name, JSON.parse(block[0]));
  }

  #readPromptNews({ line, shape, quotes, block }, rest) {
    const [, kind] = shape.match(/the (file|skill|section) "…"/) ?? [];
    const name = kind ? `the ${kind} "${quotes[0]}"` : line.match(/the opening text|the text outside any section/)?.[0];
    if (shape.startsWith("Added to the prompt") || shape.startsWith("All of")) {
      this.pieces.set(name, block);
    } else if (shape.startsWith("Removed from the prompt")) {
      assert(this.pieces.delete(name), `There is no ${name}`);
    } else if (shape === 'The file "…" is now at "…".') {
      this.pieces.set(`the file "${quotes[1]}"`, this.pieces.get(`the file "${quotes[0]}"`));
      this.pieces.delete(`the file "${quotes[0]}"`);
    } else {
      assert.match(shape, /^In the /);
      edit(this.pieces.get(name), quotes.slice(kind ? 1 : 0), rest);
    }
  }
}

/** For each line that a sentence names, a test for it. */
function listLandmarks({ shape, quotes }) {
  const mentions = shape.match(/the line (that begins )?"…"/g) ?? [];
  return mentions.map((mention, i) => (text) =>
    mention.includes("begins") ? text.startsWith(quotes[i]) : text === quotes[i]
  );
}

/** Makes one edit to `lines`, under these `headings`. */
function edit(lines, headings, [sentence, next]) {
  const { shape, block } = sentence;
  const landmarks = listLandmarks(sentence);
  const find = (matches) => {
    const found = [...lines.keys()].filter((i) => matches(lines[i]));
    assert.equal(found.length, 1, `${found.length} places fit: ${sentence.line}`);
    // A new line may take the place of a heading, and so stand under the one before.
    const open = [found[0], found[0] - 1].map((i) => annotate([...lines.slice(0, i + 1), ""]).at(-1).under);
    assert(open.some((under) => headings.every((heading, i) => heading === under[i])), `Not under ${headings}`);
    return found[0];
  };

  if (shape.startsWith("Added after")) lines.splice(find(landmarks[0]) + 1, 0, ...block);
  else if (shape.startsWith("Correction")) lines.splice(find((text) => text === sentence.quotes[0]), 1, ...block);
  else if (shape.startsWith("Removed")) {
    const start = find(block ? (text) => text === block[0] : landmarks[0]);
    const count = block ? block.filter(hasText).length : Number(shape.match(/(\d+) lines/)?.[1] ?? 1);
    const last = [...lines.keys()].filter((i) => i >= start && hasText(lines[i]))[count - 1];
    lines.splice(start, last - start + 1, ...next?.block ?? []);
  } else {
    assert.match(shape, /^The passage from /);
    const top = shape.includes("from the start") ? -1 : find(landmarks[0]);
    const closes = landmarks.at(-1);
    const bottom = shape.includes("to the end") ? lines.length : lines.findIndex((text, i) => i > top && closes(text));
    lines.splice(Math.max(top, 0), bottom - Math.max(top, 0) + 1, ...block);
  }
}
