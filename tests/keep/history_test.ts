// Random histories, judged by what a reader of each request would believe.

import assert from "node:assert/strict";
import fc from "fast-check";
import { Host } from "../../lib/host/host.ts";
import { registerKeep } from "../../lib/keep/index.ts";
import { tool } from "../support/entries.ts";
import { Reader } from "../support/reader.ts";
import { lines } from "../support/samples.ts";
import { seeded } from "../support/seed.ts";
import { Simulator } from "../support/simulator.ts";

const SECRET = "sk-123";
const MODELS = {
  folding: {},
  patches: { supportsMidConvoSystemMessages: true },
  additions: { supportsMidConvoSystemMessages: true, supportsMidConvoToolAdditions: true },
};

const LINES = ["a", "b", "  c", "```", "x </prompt_update>", 'é "q" \\', `key ${SECRET}`, "long ".repeat(70) + "end"];
const line = fc.constantFrom(...LINES);
const name = fc.constantFrom("style", "memory", "clock");
const toolName = fc.constantFrom("read", "bash", "write");
const step = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
const edit = step("edit", { name, at: fc.nat(6), remove: fc.nat(3), add: fc.array(line, { maxLength: 3 }) });
const toggle = step("toggle", { name: toolName });
const change = fc.oneof(
  { weight: 6, arbitrary: edit },
  { weight: 3, arbitrary: toggle },
  step("redefine", { name: toolName }),
  step("force", { text: fc.constantFrom(undefined, undefined, "$PROMPT\n\nCalm.", "Keen.\n$PROMPT", "A poet.") }),
  step("switch"),
  step("filter", { word: fc.constantFrom(undefined, undefined, "red", "green") }),
  fc.oneof(step("compact"), step("restart"), step("restart"), step("off-or-on")),
);
const run = fc.record({
  before: fc.array(change, { maxLength: 3 }),
  text: fc.constantFrom("red", "green", "blue"),
  during: fc.option(fc.oneof(edit, toggle, toggle, step("nothing")), { freq: 2 }),
  calls: toolName,
  fails: fc.nat(5).map((roll) => roll === 5),
});
const history = fc.record({
  kind: fc.constantFrom("folding", ...Object.keys(MODELS)),
  lateTools: fc.nat(3).map((roll) => roll < 3),
  redacts: fc.nat(3).map((roll) => roll === 3),
  runs: fc.array(run, { minLength: 4, maxLength: 14 }),
});

function loadKeep(pi) {
  const host = new Host(pi);
  registerKeep(host.apiFor("keep"), host);
  host.watch();
}

const redact = (value) => JSON.parse(JSON.stringify(value).replaceAll(SECRET, "[x]"));
const isNote = ({ text }) => text?.startsWith("<prompt_update");
const listNotes = ({ messages }) => messages.flatMap(({ content }) => [content].flat().filter(isNote));

const unwrap = (block) => block.name === "call_tool" ? { ...block, ...block.arguments } : block;

function extendsList(next, previous) {
  return JSON.stringify(next.slice(0, previous.length)) === JSON.stringify(previous);
}

class World {
  pi = new Simulator(loadKeep);
  texts = { style: ["a", "b", "a"] };
  /** For each model: its last request, and what has happened since. */
  models = { m: { since: [], failedRuns: 0 }, n: { since: [], failedRuns: 0 } };
  keeps = true;

  constructor({ kind, redacts, lateTools }, readonly tally) {
    this.lateTools = lateTools;
    this.pi.model.compat = MODELS[kind];
    if (redacts) this.pi.redact = redact;
    this.apply({ kind: "nothing" });
  }

  apply({ kind, name, at, remove, add, text, word }, when = "") {
    const { pi } = this;
    for (const { since } of Object.values(this.models)) since.push(when + kind);
    const current = pi.tools.find((tool) => tool.name === name);
    const others = pi.tools.filter((tool) => tool !== current);
    if (kind === "edit") (this.texts[name] ??= []).splice(at, remove, ...add);
    if (kind === "toggle") pi.tools = current ? others : [...others, tool(name)];
    if (kind === "redefine") pi.tools = [...others, tool(name, current?.description === name ? "Better." : name)];
    if (kind === "force") pi.force = text;
    if (kind === "switch") pi.model = { ...pi.model, id: pi.model.id === "m" ? "n" : "m" };
    if (kind === "filter") pi.filter = word && ((message) => message.content?.[0].text !== word);
    if (kind === "off-or-on") this.keeps = !this.keeps;
    pi.settings = { systemPin: { keep: this.keeps, lateTools: this.lateTools } };
    if (kind === "restart" || kind === "off-or-on") pi.restart();
    const kept = pi.session.getBranch().findLast(({ message }) => message?.role === "user");
    if (kind === "compact" && kept) pi.session.appendCompaction("A summary.", kept.id, 0);
    const filled = Object.entries(this.texts).filter(([, lines]) => lines.length > 0);
    pi.sections = {
      preamble: lines(400),
      ...Object.fromEntries(filled.map(([name, lines]) => [name, `<${name}>\n${lines.join("\n")}\n</${name}>`])),
    };
  }

  async request(fails, calls) {
    const { pi } = this;
    const seen = pi.session.getEntries().length;
    const { payload, alone, message } = await pi.request((payload) =>
      fails ? { stopReason: "error" } : this.reply(payload, calls)
    );
    const [{ name }] = message.content;
    if (name) assert.equal(name, calls);
    const last = this.models[pi.model.id];
    if (this.keeps) {
      this.checkBelief(payload, alone);
      const head = pi.session.getEntries().slice(seen).findLast(({ customType }) => customType === "system-pin.head");
      if (head) assert(this.allows(head.data.reason, last), `A new head for no reason: ${head.data.reason}`);
      else if (last.keeps) this.checkExtension(payload, alone, last);
      this.tally.add(head?.data.reason ?? (listNotes(payload).length > 0 ? "notes" : "plain"));
    }
    const failedRuns = fails ? last.failedRuns + 1 : 0;
    const unbuilt = !this.keeps && !fails || last.unbuilt && fails && !this.keeps;
    const forced = pi.force !== undefined;
    const facts = { failedRuns, unbuilt, forced, keeps: this.keeps, wanted: pi.wanted, since: [] };
    if (!this.keeps) Object.assign(last, facts, { since: last.since });
    else this.models[pi.model.id] = { ...facts, payload, alone };
  }

  /** Calls the tool if it is on, through `call_tool` where there is one. */
  reply(payload, name) {
    if (!this.pi.tools.some((tool) => tool.name === name)) return {};
    const relays = JSON.stringify(payload).includes('"name":"call_tool"');
    if (relays) this.tally.add("relayed");
    const call = relays ? { name: "call_tool", arguments: { name, arguments: {} } } : { name, arguments: {} };
    return { content: [{ type: "toolCall", id: `call${this.pi.now}`, ...call }], stopReason: "toolUse" };
  }

  checkBelief(payload, alone) {
    const { pi } = this;
    const [system, ...rest] = payload.messages;
    const wanted = pi.redact(pi.wanted);
    const reader = new Reader(system.content, payload.tools.map((tool) => tool.function));
    for (const { role, content, sections, tools } of rest) {
      if (role === "system") reader.readPatch(sections, tools);
      else content.filter(isNote).forEach(({ text }) => reader.readNote(text));
    }
    assert.deepEqual(reader.belief, new Reader(wanted, pi.tools).belief);
    if (pi.redact === redact) assert(!JSON.stringify(payload).includes(SECRET));

    const conversation = ({ messages }) => messages.filter(({ role }) => role !== "system");
    const withoutNotes = conversation(payload).map(({ role, content }) => ({
      role,
      content: content.slice(0, 1).map(unwrap),
    }));
    assert.deepEqual(withoutNotes, conversation(alone));
    assert.deepEqual(pi.notices.filter((text) => !text.includes("replaced the system prompt")), []);
  }

  checkExtension(payload, alone, last) {
    const { pi } = this;
    // keep falls back to the current prompt once the redactor has edited it.
    if (pi.redact === redact && pi.wanted.includes(SECRET)) return;
    // pi drops what it had sent in place when it forces or folds a request.
    const inPlace = last.payload.messages.slice(1).some(({ role }) => role === "system");
    if (inPlace && (pi.force !== undefined || pi.filter)) return;
    assert.deepEqual([payload.tools, payload.messages[0]], [last.payload.tools, last.payload.messages[0]]);
    const conversation = ({ messages }) => messages.filter(({ role }) => role !== "system");
    if (!extendsList(conversation(alone), conversation(last.alone))) return;
    if (!last.since.includes("filter")) assert(extendsList(payload.messages, last.payload.messages));
  }

  allows(reason, { payload, wanted, since, failedRuns }) {
    const { pi } = this;
    const declared = JSON.stringify(payload?.tools ?? []);
    const canRelay = declared.includes("call_tool") && pi.redact !== redact && pi.force !== "A poet.";
    const noteBytes = payload ? JSON.stringify(listNotes(payload)).length : 0;
    return {
      "first-request": () => !payload,
      "compaction": () => since.includes("compact"),
      "unbuilt": () => since.includes("off-or-on"),
      "rejected": () => failedRuns > 0,
      "unanswered": () => failedRuns > 0,
      "edited": () => pi.redact === redact,
      "rewritten": () => [wanted, pi.wanted, payload.messages[0].content].includes("A poet."),
      "new-tool": () => !canRelay && pi.tools.some((tool) => !declared.includes(JSON.stringify(tool))),
      "no-tools": () => pi.tools.length === 0,
      "notes-size": () => noteBytes + Math.abs(pi.wanted.length - wanted.length) > 2000,
      // Without its starting message, a run is all middle.
      "mid-run": () => since.some((kind) => /^during edit/.test(kind)) || pi.filter !== undefined,
    }[reason]?.();
  }
}

Deno.test("head plus notes say what pi wants, and extend the last request unless a listed reason applies", async () => {
  const tally = new Set();
  const property = fc.asyncProperty(history, async ({ runs, ...setup }) => {
    const world = new World(setup, tally);
    for (const { before, text, during, calls, fails } of runs) {
      for (const change of before) world.apply(change);
      await world.pi.startRun(text);
      await world.request(fails && !during, during && calls);
      if (!during) continue;
      world.apply(during, "during ");
      const result = { role: "toolResult", content: [{ type: "text", text: "done" }], timestamp: world.pi.now };
      world.pi.session.appendMessage(result);
      world.pi.writePatch();
      await world.request(fails);
    }
  });
  await fc.assert(property, seeded(250));
  const outcomes = "plain notes relayed compaction unbuilt rejected edited rewritten new-tool no-tools mid-run".split(
    " ",
  );
  assert.deepEqual(outcomes.filter((outcome) => !tally.has(outcome)), []);
});
