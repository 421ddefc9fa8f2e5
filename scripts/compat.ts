// Runs the end-to-end suite on each given pi, and makes pi-compat.json list exactly the lines that passed.
// `latest` stands for the newest release. Without arguments it runs on one release of every known line.

import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { checkCompatibility, isBefore, lineOf } from "../lib/pi/compat.ts";
import config from "../deno.json" with { type: "json" };
import compat from "../pi-compat.json" with { type: "json" };
import { ROOT, Sandbox } from "../tests/support/sandbox.ts";

const PI = "@earendil-works/pi-coding-agent";
const KNOWN = ["0.86.1", "0.87.1", "0.99.1", "1.0.3", "1.3.0", "1.4.0", "1.5.2", "1.6.0", "1.9.1", "1.10.0", "1.11.0"];

function resolveVersion(name: string): string {
  if (/^\d+\.\d+\.\d+$/.test(name)) return name;
  if (name === "latest") {
    return execFileSync("npm", ["view", PI, "version"], { encoding: "utf8" }).trim();
  }
  console.error(`Cannot test pi "${name}": expected a version such as 1.10.0, or "latest".`);
  Deno.exit(2);
}

function test(cwd: string, env: object, ...args: string[]): boolean {
  const options = { cwd, env: { ...Deno.env.toObject(), ...env }, stdio: "inherit" } as const;
  return spawnSync(Deno.execPath(), ["task", "test", ...args], options).status === 0;
}

/** pi and its sibling packages as they were released together. Its own ranges would take newer ones. */
function pinPackages(version: string): Record<string, string> {
  const json = execFileSync("npm", ["view", `${PI}@${version}`, "dependencies", "--json"], { encoding: "utf8" });
  const ranges = Object.entries<string>({ ...JSON.parse(json), [PI]: version });
  const siblings = ranges.filter(([name]) => name.startsWith("@earendil-works/pi-"));
  return Object.fromEntries(siblings.map(([name, range]) => [name, `npm:${name}@${range.replace("^", "")}`]));
}

/** The tests run on a copy that imports this pi, and that lists its line already, since they expect no warning. */
function passesSuite(version: string): boolean {
  using box = new Sandbox();
  const clone = box.copyCheckout();
  box.write("clone/pi-compat.json", { ...compat, lines: [...compat.lines, lineOf(version)] });
  box.write("clone/deno.json", { ...config, imports: { ...config.imports, ...pinPackages(version) } });
  Deno.removeSync(join(clone, "deno.lock"));
  execFileSync(Deno.execPath(), ["install", "--quiet"], { cwd: clone });
  return test(clone, { PI_VERSION: version }, "tests/e2e");
}

function doesNothing(version: string): boolean {
  return test(ROOT, { PI_TOO_OLD: version }, "--filter=does nothing", "tests/e2e/loading_test.ts");
}

const lines = new Set(Deno.args.length > 0 ? compat.lines : []);
const results = (Deno.args.length > 0 ? Deno.args : KNOWN).map(resolveVersion).map((version) => {
  const { runs } = checkCompatibility(version);
  const passed = runs ? passesSuite(version) : doesNothing(version);
  if (passed && runs) lines.add(lineOf(version));
  else lines.delete(lineOf(version));
  if (!passed) process.exitCode = 1;
  return `pi ${version.padEnd(8)}${!passed ? "FAILED" : runs ? "passed" : "passed: one notice, and nothing else"}`;
});

const sorted = [...lines].sort((a, b) => isBefore(a, b) ? -1 : 1);
await Deno.writeTextFile(join(ROOT, "pi-compat.json"), JSON.stringify({ ...compat, lines: sorted }));
execFileSync(Deno.execPath(), ["fmt", "--quiet", "pi-compat.json"], { cwd: ROOT });
console.log(`\n${results.join("\n")}\npi-compat.json lists ${sorted.join(", ")}.`);
