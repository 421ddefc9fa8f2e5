import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { entryOf } from "./versions.ts";

const run = (program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd: tmpdir(), encoding: "utf8", stdio: "pipe" });
const deno = (...args: string[]) => run(Deno.execPath(), ...args);

const info = JSON.parse(deno("info", "--json"));
const downloaded = new Set<string>();

/** Without a lock, pi cannot be had while Deno finds one of its dependencies too new, which lasts up to a day. */
function listLockFlags(version: string): string[] {
  const lock = join(import.meta.dirname!, "locks", `${version}.lock`);
  return existsSync(lock) ? [`--lock=${lock}`, "--frozen"] : [];
}

/** The command that runs a version of pi under Deno, which downloads it on first use. */
export function launcher(version: string): string[] {
  const flags = ["--no-config", ...listLockFlags(version)];
  if (!downloaded.has(version)) deno("cache", ...flags, "--quiet", entryOf(version));
  downloaded.add(version);
  // The sandbox has a home of its own, so Deno is told where the user's downloads are, and from which registry.
  const shared = ["env", `DENO_DIR=${info.denoDir}`, `NPM_CONFIG_REGISTRY=${registry}`];
  return [...shared, Deno.execPath(), "run", "-A", ...flags, "--cached-only", entryOf(version)];
}

const registry = run("npm", "config", "get", "registry").trim();

/** A file in the package folder of a downloaded pi. */
export function fileOfPi(version: string, name: string): string {
  launcher(version);
  const { host, pathname } = new URL(registry);
  return join(info.npmCache, host.replace(":", "_"), pathname, "@earendil-works/pi-coding-agent", version, name);
}
