import assert from "node:assert/strict";
import { findCulprits } from "../../lib/analysis/culprits.ts";
import { nameExtension } from "../../lib/pi/extensions.ts";

/** Each extension is a function from the prompt's lines, and the number of the request, to other lines. */
function blame(extensions, base = () => ["You are pi."]) {
  const [earlier, later] = [1, 2].map((request) => {
    const start = { prompt: base(request) };
    let reading = start;
    const turns = Object.entries(extensions).map(([extension, edit]) => {
      reading = { prompt: edit(reading.prompt, request) };
      return { extension, reading };
    });
    const untouched = { start: reading, turns: [] };
    return { before_agent_start: { start, turns }, context_with_system: untouched, before_provider_request: untouched };
  });
  return findCulprits({ kind: "forced-prompt" }, earlier, later);
}

const clock = (lines, request) => [...lines, `It is ${request} o'clock.`];
const memory = (lines, request) => [...lines, `Memory ${request}.`];
const named = (...extensions) => ({ kind: "named", extensions });

Deno.test("an extension that rewords, wraps, repeats or extends a changing prompt is not named", () => {
  const neighbours = {
    shouter: (lines) => lines.map((line) => line.toUpperCase()),
    wrapper: (lines) => ["<all>", ...lines, "</all>"],
    splitter: (lines) => lines.flatMap((line) => line.split(" ")),
    repeater: (lines) => [...lines, ...lines],
    suffixer: (lines) => `${lines.join("\n")} Thanks.`.split("\n"),
  };
  for (const [name, neighbour] of Object.entries(neighbours)) {
    assert.deepEqual(blame({ before: neighbour, clock, after: neighbour }), named("clock"), name);
  }
});

Deno.test("two extensions that each add changing text are both named", () => {
  assert.deepEqual(blame({ clock, memory }), named("clock", "memory"));
});

Deno.test("an extension whose change a later one discards is not named", () => {
  assert.deepEqual(blame({ clock, replacer: () => ["You are a pirate."], memory }), named("memory"));
});

Deno.test("no extension is named when pi's own prompt has changed", () => {
  assert.deepEqual(blame({ clock }, (request) => [`Rule ${request}.`]), { kind: "nobody" });
});

Deno.test("a package's name holds no credential, and is otherwise as the user wrote it", () => {
  const nameOf = (source) => nameExtension({ path: "/a/index.ts", sourceInfo: { origin: "package", source } });
  assert.equal(nameOf("https://me:token@example.com/a/b@v1"), "https://example.com/a/b@v1");
  assert.equal(nameOf("git:https://token@example.com/a/b?key=token"), "git:https://example.com/a/b");
  assert.equal(nameOf("git:me:token@example.com/a/b"), "git:example.com/a/b");
  assert.equal(nameOf("ssh://me:token@example.com/a/b"), "ssh://example.com/a/b");
  const harmless = [
    "npm:@scope/a@1.0.0",
    "npm:a@1",
    "git:git@example.com:a/b@v1",
    "ssh://git@example.com:22/a/b",
    "../a",
  ];
  for (const source of harmless) assert.equal(nameOf(source), source);
});
