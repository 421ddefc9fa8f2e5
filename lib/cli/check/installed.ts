// The extensions that pi would load for the user, in the current folder.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import {
  DefaultPackageManager,
  getAgentDir,
  hasTrustRequiringProjectResources,
  ProjectTrustStore,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";

/** It installs nothing. `leftOut` says what it has skipped, such as a project's extensions, which would be run. */
export async function listInstalled(): Promise<{ paths: string[]; leftOut: string[] }> {
  const [cwd, agentDir] = [process.cwd(), getAgentDir()];
  const hasDecisions = existsSync(join(agentDir, "trust.json"));
  const projectTrusted = hasDecisions && new ProjectTrustStore(agentDir).get(cwd) === true;
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted });
  const [problem] = settingsManager.drainErrors();
  if (problem) throw new Error(`Cannot read pi's ${problem.scope} settings: ${problem.error.message}`);

  const isUntrusted = !projectTrusted && hasTrustRequiringProjectResources(cwd);
  const leftOut = isUntrusted ? ["this project's extensions, since pi does not trust it"] : [];
  const { extensions } = await new DefaultPackageManager({ cwd, agentDir, settingsManager }).resolve((source) => {
    leftOut.push(`${source}, which is not installed`);
    return Promise.resolve("skip");
  });
  const paths = extensions.filter(({ enabled, path }) => enabled && !isThisPackage(path)).map(({ path }) => path);
  return { paths, leftOut };
}

/** Given a package without one, pi loads nothing and says nothing. */
export async function holdsExtension(path: string): Promise<boolean> {
  const packages = new DefaultPackageManager({
    cwd: path,
    agentDir: path,
    settingsManager: SettingsManager.inMemory(),
  });
  const { extensions } = await packages.resolveExtensionSources([path], { temporary: true });
  return extensions.length > 0;
}

/** Its name depends on who has published it. */
function isThisPackage(path: string): boolean {
  return ["pi-compat.json", "lib"].every((name) => existsSync(join(dirname(path), name))) &&
    ["cli.ts", "cli.js"].some((name) => existsSync(join(dirname(path), name)));
}
