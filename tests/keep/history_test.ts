// Random histories on a folding model, judged by what a reader of the request would believe.

import assert from "node:assert/strict";
import fc from "fast-check";
import { registerKeep } from "../../lib/keep/index.ts";
import { Notices } from "../../lib/host/notices.ts";
import { deepFreeze } from "../support/entries.ts";
import { Simulator } from "../support/simulator.ts";
import { applyNotes, readPrompt } from "../support/reader.ts";
import { lines } from "../support/samples.ts";

const line = fc.constantFrom("a", "b", "  c", "```", "x </prompt_update>", 'é "q" \\', "long ".repeat(70) + "end");
const name = fc.constantFrom("rules", "memory", "clock");
const step = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
const edit = step("edit", { name, at: fc.nat(6), remove: fc.nat(3), add: fc.array(line, { maxLength: 3 }) });
const toggle = step("toggle", { name: fc.constantFrom("read", "bash", "write") });
const change = fc.oneof(
  { weight: 5, arbitrary: edit },
  { weight: 2, arbitrary: toggle },
  step("force", { text: fc.constantFrom(undefined, "$PROMPT\n\nCalm.", "Keen.\n$PROMPT", "A poet.") }),
  step("switch"),
  step("filter", { word: fc.constantFrom(undefined, "red", "green") }),
  fc.oneof(step("compact"), step("restart"), step("restart")),
);
const run = fc.record({
  before: fc.array(change, { maxLength: 3 }),
  text: fc.constantFrom("red", "green", "blue"),
  during: fc.option(fc.oneof(edit, toggle, step("nothing")), { freq: 2 }),
});

class World {
  host = new Simulator((pi) => registerKeep(pi, new Notices()));
  texts = { rules: ["a", "b", "a"] };
  /** For each model: its last request, and what has happened since. */
  models = { m: { since: [] }, n: { since: [] } };

  constructor(readonly tally) {
    this.host.around = (handler, event, ctx) => {
      deepFreeze([event.messages, event.payload, ctx.sessionManager.getBranch()]);
      return handler(event, ctx);
    };
    this.apply({ kind: "nothing" });
  }

  apply({ kind, name, at, remove, add, text, word }, when = "") {
    const { host } = this;
    for (const { since } of Object.values(this.models)) since.push(when + kind);
    if (kind === "edit") (this.texts[name] ??= []).splice(at, remove, ...add);
    if (kind === "toggle") host.tools = [...new Set(host.tools).symmetricDifference(new Set([name]))];
    if (kind === "force") host.force = text;
    if (kind === "switch") host.model = { ...host.model, id: host.model.id === "m" ? "n" : "m" };
    if (kind === "filter") host.filter = word && ((message) => message.content?.[0].text !== word);
    if (kind === "restart") host.restart();
    const kept = host.session.getBranch().findLast(({ message }) => message?.role === "user");
    if (kind === "compact" && kept) host.session.appendCompaction("A summary.", kept.id, 0);
    const filled = Object.entries(this.texts).filter(([, lines]) => lines.length > 0);
    host.sections = {
      preamble: lines(100),
      ...Object.fromEntries(filled.map(([name, lines]) => [name, `<${name}>\n${lines.join("\n")}\n</${name}>`])),
    };
  }

  async request() {
    const { host } = this;
    const seen = host.session.getEntries().length;
    const { payload, alone } = await host.request();
    const [system, ...rest] = payload.messages;
    const notes = rest.flatMap(({ role, content }) => role === "user" ? content.slice(1).map(({ text }) => text) : []);
    const believed = applyNotes(system.content, payload.tools.map(({ name }) => name), notes);
    assert.deepEqual(believed, { sections: readPrompt(host.wanted), tools: host.tools.toSorted() });
    const withoutNotes = rest.map(({ role, content }) => ({ role, content: content.slice(0, 1) }));
    assert.deepEqual(withoutNotes, alone.messages.slice(1));
    assert.deepEqual(host.notices, []);

    const last = this.models[host.model.id];
    const head = host.session.getEntries().slice(seen).findLast(({ customType }) => customType === "system-pin.head");
    if (head) assert(this.allows(head.data.reason, last), `A new head for no reason: ${head.data.reason}`);
    else {
      assert.deepEqual([payload.tools, system], [last.payload.tools, last.payload.messages[0]]);
      if (extendsList(alone.messages.slice(1), last.alone.messages.slice(1))) {
        assert(extendsList(payload.messages, last.payload.messages));
      }
    }
    this.tally.add(head?.data.reason ?? (notes.length > 0 ? "notes" : "plain"));
    this.models[host.model.id] = { payload, alone, wanted: host.wanted, notes, since: [] };
  }

  allows(reason, { payload, wanted, notes, since }) {
    const { host } = this;
    return {
      "first-request": () => !payload,
      "compaction": () => since.includes("compact"),
      "rewritten": () => [wanted, host.wanted].includes("A poet."),
      "new-tool": () => host.tools.some((name) => !payload.tools.some((tool) => tool.name === name)),
      "no-tools": () => host.tools.length === 0,
      "notes-size": () => notes.join("").length + Math.abs(host.wanted.length - wanted.length) > 2000,
      // Without its starting message, a run is all middle.
      "mid-run": () => since.some((kind) => /^during (edit|toggle)/.test(kind)) || host.filter !== undefined,
    }[reason]?.();
  }
}

function extendsList(next, previous) {
  return JSON.stringify(next.slice(0, previous.length)) === JSON.stringify(previous);
}

Deno.test("head plus notes say what pi wants, and extend the last request unless a listed reason applies", async () => {
  const tally = new Set();
  const property = fc.asyncProperty(fc.array(run, { minLength: 4, maxLength: 14 }), async (runs) => {
    const world = new World(tally);
    for (const { before, text, during } of runs) {
      for (const change of before) world.apply(change);
      await world.host.startRun(text);
      await world.request();
      if (!during) continue;
      world.apply(during, "during ");
      world.host.session.appendMessage({ role: "toolResult", content: [{ text: "done" }], timestamp: world.host.now });
      world.host.writePatch();
      await world.request();
    }
  });
  await fc.assert(property, { seed: Number(Deno.env.get("SEED") ?? 1), numRuns: 300 });
  for (const outcome of ["plain", "notes", "compaction", "rewritten", "new-tool", "no-tools", "mid-run"]) {
    assert(tally.has(outcome), `No history led to ${outcome}`);
  }
});
