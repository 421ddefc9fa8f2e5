// The extensions that pi would load for the user, in the current folder.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import {
  DefaultPackageManager,
  getAgentDir,
  ProjectTrustStore,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";

/** It installs nothing, and leaves out those of a project that the user has not trusted, since they would be run. */
export async function listInstalled(): Promise<string[]> {
  const [cwd, agentDir] = [process.cwd(), getAgentDir()];
  const hasDecisions = existsSync(join(agentDir, "trust.json"));
  const projectTrusted = hasDecisions && new ProjectTrustStore(agentDir).get(cwd) === true;
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted });
  const [problem] = settingsManager.drainErrors();
  if (problem) throw new Error(`Cannot read pi's ${problem.scope} settings: ${problem.error.message}`);
  const packages = new DefaultPackageManager({ cwd, agentDir, settingsManager });
  const { extensions } = await packages.resolve(() => Promise.resolve("skip"));
  return extensions.filter(({ enabled, path }) => enabled && !isThisPackage(path)).map(({ path }) => path);
}

/** Its name depends on who has published it. */
function isThisPackage(path: string): boolean {
  return ["pi-compat.json", "lib"].every((name) => existsSync(join(dirname(path), name))) &&
    ["cli.ts", "cli.js"].some((name) => existsSync(join(dirname(path), name)));
}
