// Builds the npm package, and leaves it as the only tarball in dist/.

import { execFileSync } from "node:child_process";
import { cpSync, globSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import config from "../deno.json" with { type: "json" };
import source from "../package.json" with { type: "json" };

for (const key of ["name", "version"] as const) {
  if (config[key] !== source[key]) {
    console.error(`Cannot build: the ${key} is "${config[key]}" in deno.json and "${source[key]}" in package.json.`);
    Deno.exit(1);
  }
}

const BIN = `#!/usr/bin/env node
import { run } from "./cli.js";

process.exitCode = await run(process.argv.slice(2));
`;

const root = resolve(import.meta.dirname!, "..");
const dist = join(root, "dist");
const scratch = mkdtempSync(join(tmpdir(), "pin-build-"));
const staged = join(scratch, "package");
const run = (cwd: string, program: string, ...args: string[]): string =>
  execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" });
const deno = (cwd: string, ...args: string[]): string => run(cwd, Deno.execPath(), ...args);

try {
  deno(root, "pack", "--allow-dirty", "--no-source-maps", "--output", join(scratch, "raw.tgz"));
  run(scratch, "tar", "-xzf", "raw.tgz");

  // pi's loader pays for each module, so each entry point becomes one file.
  const bundled = join(scratch, "bundled");
  // The command reads its version from there, and `deno pack` leaves it out.
  cpSync(join(root, "deno.json"), join(staged, "deno.json"));
  for (const entry of ["mod.js", "cli.js", "lib/core.js"]) {
    deno(staged, "bundle", "--no-config", "--external", "@earendil-works/*", "--output", join(bundled, entry), entry);
  }
  for (const module of globSync(["**/*.js", "deno.json"], { cwd: staged })) rmSync(join(staged, module));
  cpSync(bundled, staged, { recursive: true });
  // pi lists an extension under its package's name only if its file is an index.
  renameSync(join(staged, "mod.js"), join(staged, "index.js"));
  writeFileSync(join(staged, "mod.js"), 'export { default } from "./index.js";\n');
  writeFileSync(join(staged, "bin.js"), BIN, { mode: 0o755 });

  // `deno pack` drops the `pi` key, without which pi loads nothing, and lists pi's own packages as dependencies.
  const { main, types, exports } = JSON.parse(readFileSync(join(staged, "package.json"), "utf8"));
  const manifest = {
    ...source,
    private: undefined,
    main,
    types,
    exports,
    bin: { "system-pin": "bin.js" },
    pi: { extensions: ["./index.js"] },
  };
  writeFileSync(join(staged, "package.json"), JSON.stringify(manifest, null, 2) + "\n");
  cpSync(join(root, "CHANGELOG.md"), join(staged, "CHANGELOG.md"));

  mkdirSync(dist, { recursive: true });
  for (const old of globSync("*.tgz", { cwd: dist })) rmSync(join(dist, old));
  console.log(join(dist, run(staged, "npm", "pack", "--silent", "--pack-destination", dist).trim()));
} finally {
  rmSync(scratch, { recursive: true });
}
