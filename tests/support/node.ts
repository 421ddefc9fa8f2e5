// pi as users have it: installed by npm and running on Node, with the package put in by `pi install`.

import { execFile } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { promisify } from "node:util";
import { ROOT, type Sandbox } from "./sandbox.ts";
import { CURRENT } from "./versions.ts";

export async function run(cwd: string, [program, ...args]: string[], env = process.env): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd, env })).stdout.trim();
}

/** Installs pi into .cache/, unless it is there, and returns the command that runs it. */
export async function installPi(): Promise<string[]> {
  const node = await run(ROOT, ["node", "--version"]);
  if (parseInt(node.slice(1)) < 22) {
    throw new Error(
      `Cannot run pi on Node ${node}: it needs 22.19 or later on PATH. ` +
        "`micromamba create -y -p DIR -c conda-forge nodejs=24` puts one in DIR/bin.",
    );
  }
  const prefix = join(ROOT, ".cache", `pi-${CURRENT}`);
  const pi = `@earendil-works/pi-coding-agent@${CURRENT}`;
  await run(ROOT, ["npm", "install", "--prefix", prefix, "--no-audit", "--no-fund", "--prefer-offline", pi]);
  return [join(prefix, "node_modules/.bin/pi")];
}

export const NAME: string = JSON.parse(readFileSync(join(ROOT, "deno.json"), "utf8")).name;

/** Builds the package and returns the tarball's path. */
export function build(): Promise<string> {
  return run(ROOT, [Deno.execPath(), "task", "--quiet", "build"]);
}

/** How `pi install` is told of a tarball. Given the bare path, it reports success and loads nothing. */
export function tarballSource(tarball: string): string {
  return `npm:${NAME}@file:${tarball}`;
}

export function runPi(box: Sandbox, command: string[], ...args: string[]): Promise<string> {
  return run(box.cwd, [...command, ...args], box.env);
}

/** Installs the tarball in the project with npm, and returns the path of its command. */
export async function installCommand(box: Sandbox, tarball?: string): Promise<string> {
  const [pi] = await installPi();
  // pi's packages are peers, which npm would download again.
  const flags = ["--prefix", ".", "--legacy-peer-deps", "--no-audit", "--no-fund"];
  await run(box.cwd, ["npm", "install", ...flags, tarball ?? await build()]);
  symlinkSync(join(pi, "../../@earendil-works"), box.path("project/node_modules/@earendil-works"));
  return box.path("project/node_modules/.bin/system-pin");
}
