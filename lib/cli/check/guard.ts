// The guard is an extension that `check` loads first, because only pi sees what a wrapper has made of the command.

import type { Environment } from "./environment.ts";

/** A wrapper may put these options before ours, because pi takes the last value of each. */
const OVERRIDDEN_OPTIONS = ["--mode", "--provider", "--model", "--agent-dir", "--session-dir"];
/** pi or its launcher has set these variables, and pi or the programs that it starts still need them. */
const KEPT_NAMES = ["PATH", "PI_PACKAGE_DIR", "PI_CODING_AGENT", "AI_AGENT"];

/** The guard gives this reason on Bun, which reads HOME only as it starts. */
export const KEEPS_REAL_HOME = "it would show your real home folder to the extension";

export interface GuardPlan {
  args: string[];
  cwd: string;
  /** pi has acted on these variables before it loads an extension, so it is too late to set them again. */
  required: Environment;
  /** These variables replace all others. */
  scratch: Environment;
  /** This folder goes first on PATH. */
  bin: string;
}

/** The guard ends a pi that was not started as planned, before any session begins. */
export function writeGuard(plan: GuardPlan): string {
  return `import { realpathSync, writeSync } from "node:fs";
import os from "node:os";
import { delimiter } from "node:path";
import process from "node:process";

const plan = ${JSON.stringify(plan)};

function findInterference() {
  const args = process.argv.slice(2);
  const last = args.slice(-plan.args.length);
  if (JSON.stringify(last) !== JSON.stringify(plan.args)) return "adds arguments after those of check, or changes them";

  const added = args.slice(0, -plan.args.length);
  const options = added.filter((_, index) => index % 2 === 0);
  const option = options.find((name) => !${JSON.stringify(OVERRIDDEN_OPTIONS)}.includes(name));
  if (option !== undefined) return "adds the argument " + option.split("=")[0];

  const variable = Object.keys(plan.required).find((name) => process.env[name] !== plan.required[name]);
  if (variable !== undefined) return "changes " + variable;

  if (realpathSync(process.cwd()) !== realpathSync(plan.cwd)) return "changes the working directory";
}

function decline(reason) {
  writeSync(2, reason + ". Put the folder of pi itself, without a wrapper, first on PATH\\n");
  process.exit(1);
}

function replaceEnvironment() {
  for (const name of Object.keys(process.env)) {
    if (!${JSON.stringify(KEPT_NAMES)}.includes(name)) delete process.env[name];
  }
  Object.assign(process.env, plan.scratch);
  process.env.PATH = plan.bin + delimiter + process.env.PATH;
}

// pi loads its extensions again at a reload, when the one under test may have made changes of its own.
const hasRun = Symbol.for("system-pin.guard");
if (!globalThis[hasRun]) {
  globalThis[hasRun] = true;
  const interference = findInterference();
  if (interference) decline("it could reach your models or sessions, since a wrapper " + interference);
  replaceEnvironment();
  if (os.homedir() !== plan.scratch.HOME) decline(${JSON.stringify(KEEPS_REAL_HOME)});
}

export default function guard(pi) {
  // Before 1.7, pi lacks this option, and would refuse it.
  pi.registerFlag("agent-dir", { type: "string" });
}
`;
}
