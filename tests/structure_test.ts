// These rules keep the parts apart.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./support/sandbox.ts";

const sources = globSync("lib/**/*.ts", { cwd: ROOT }).map((path) => ({
  path,
  folder: folderOf(path),
  code: readFileSync(join(ROOT, path), "utf8").replace(/\/\*[^]*?\*\/|^\s*\/\/.*/gm, ""),
}));

function folderOf(path) {
  const [, folder, file] = path.split("/");
  return file ? folder : undefined;
}

/** Each may import those before it. A part may import all of them. */
const LAYERS = ["wire", "session", "cache", "analysis", "pi", "servers", "requests"];

const listImports = (path, code) => [...code.matchAll(/from "(\..*)"/g)].map(([, to]) => join(dirname(path), to));

const listOffenders = (pattern, among = sources) =>
  among.filter(({ code }) => pattern.test(code)).map(({ path }) => path);

Deno.test("no part imports another, and no layer imports one above it", () => {
  const imports = sources.filter(({ folder }) => folder).flatMap(({ path, folder, code }) =>
    listImports(path, code).map((target) => ({ path, folder, target: folderOf(target), file: target }))
  );
  assert(imports.some(({ folder, target }) => folder === "keep" && target === "wire"));
  const allowed = (folder) =>
    LAYERS.includes(folder) ? LAYERS.slice(0, LAYERS.indexOf(folder) + 1) : [...LAYERS, folder];
  // The shell shares the report's words and tables, and asks keep for a dry run.
  const isShared = ({ folder, file }) => folder === "cli" && /^lib\/(report\/text\/|keep\/dry_run\.ts)/.test(file);
  const forbidden = imports.filter(({ folder, target }) => target && !allowed(folder).includes(target));
  assert.deepEqual(forbidden.filter((one) => !isShared(one)), []);
});

Deno.test("no import runs in a circle, types included", () => {
  const left = new Map(sources.map(({ path, code }) => [path, listImports(path, code)]));
  const findLeaf = () => [...left].find(([, imports]) => !imports.some((to) => left.has(to)));
  for (let leaf = findLeaf(); leaf; leaf = findLeaf()) left.delete(leaf[0]);
  assert.deepEqual([...left.keys()], []);
});

Deno.test("only wire/ knows the providers' fields and the names of their APIs", () => {
  const words = [
    "cache_control cachePoint tool_call_id tool_calls tool_use tool_result function_call functionResponse toolSpec",
    "systemInstruction system_instruction max_tokens max_output_tokens prompt_cache_key reasoning_effort",
    "openai-completions openai-responses anthropic-messages bedrock-converse google-vertex supportsMidConvo",
  ].join(" ").split(" ");
  const inWire = sources.filter(({ folder }) => folder === "wire");
  const others = sources.filter(({ folder }) => folder !== "wire");
  assert.deepEqual(words.filter((word) => listOffenders(new RegExp(word), inWire).length === 0), []);
  assert.deepEqual(listOffenders(new RegExp(words.join("|")), others), []);
  assert.deepEqual(listOffenders(/payload\??\.\w|payload as /, others), []);
});

Deno.test("no module has a variable of its own, and only the servers' client and check open a connection or start a program", () => {
  assert.deepEqual(listOffenders(/^(export )?(let|var) |^(export )?const \w+ = new (Weak)?(Map|Set)\b/m), []);
  assert.deepEqual(listOffenders(/\bfetch\(|new WebSocket|"node:(https?|net|tls|dgram|child_process)"/).sort(), [
    "lib/cli/check/model.ts",
    "lib/cli/check/process.ts",
    "lib/cli/check/trial.ts",
    "lib/servers/http.ts",
  ]);
});

// Once pi is imported, Deno exits with `process.exitCode` and forgets its own.
Deno.test("no script reports a failure through Deno.exitCode", () => {
  const scripts = globSync("scripts/**/*.ts", { cwd: ROOT })
    .map((path) => ({ path, code: readFileSync(join(ROOT, path), "utf8") }));
  assert(listOffenders(/process\.exitCode/, scripts).includes("scripts/compat.ts"));
  assert.deepEqual(listOffenders(/Deno\.exitCode/, scripts), []);
});
