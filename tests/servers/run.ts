// This installs what the tests of this folder need, unless it is there, and runs them or the files that are named.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { ROOT } from "../support/sandbox.ts";
import { runProgram } from "./support/program.ts";
import { fetchTemplates } from "./support/templates.ts";

/** It returns the program's folder. Each has an environment of its own, since both bring a libggml. */
function install(program: string, condaPackage: string): string {
  const prefix = join(ROOT, ".cache", program);
  const folder = join(prefix, "bin");
  if (!existsSync(join(folder, program))) {
    runProgram("micromamba", "create", "--quiet", "-y", "-p", prefix, "-c", "conda-forge", condaPackage);
  }
  return folder;
}

const folders = [install("llama-server", "llama.cpp"), install("ollama", "ollama=*=cpu*")];
fetchTemplates();

const namesFiles = Deno.args.some((arg) => arg.endsWith(".ts"));
const { code } = await new Deno.Command(Deno.execPath(), {
  args: ["run", "-A", "scripts/test.ts", ...Deno.args, ...namesFiles ? [] : ["tests/servers"]],
  cwd: ROOT,
  env: { PATH: [...folders, Deno.env.get("PATH")].join(delimiter) },
}).spawn().status;
Deno.exit(code);
