// Runs `deno test` with the given arguments, and ends with one line of counts.
// Without arguments it runs the examples in JSDoc and docs, and every test that needs neither Node 22 nor a real server.

import { globSync } from "node:fs";
import { ROOT } from "../tests/support/sandbox.ts";

const junit = await Deno.makeTempFile({ suffix: ".xml" });
// The twin test takes longest, so it starts first.
const tests = new Set(
  ["tests/twin/**/*_test.ts", "tests/**/*_test.ts"].flatMap((pattern) => globSync(pattern, { cwd: ROOT })),
);
const usual = [...tests].filter((path) => !/^tests.(install|servers)\b/.test(path));
const targets = Deno.args.length > 0 ? Deno.args : ["--doc", ...usual, "mod.ts", "cli.ts", "lib", "docs"];
const { code } = await new Deno.Command(Deno.execPath(), {
  args: ["test", "-A", "--no-check", "--parallel", `--junit-path=${junit}`, ...targets],
  cwd: ROOT,
  // Many tests wait for pi's timers, and another file can use the core meanwhile.
  env: { DENO_JOBS: Deno.env.get("DENO_JOBS") ?? String(navigator.hardwareConcurrency + 1) },
}).spawn().status;

const report = await Deno.readTextFile(junit);
await Deno.remove(junit);
const count = (tag: string): number => report.match(new RegExp(`<${tag}[ />]`, "g"))?.length ?? 0;
const failed = count("failure") + count("error");
const skipped = count("skipped");
console.log(`${count("testcase") - failed - skipped} passed, ${failed} failed${skipped ? `, ${skipped} skipped` : ""}`);
Deno.exit(code);
