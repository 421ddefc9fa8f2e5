// `check` takes the extensions that the user names, or else those that pi would load in the current folder.

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import process from "node:process";
import {
  DefaultPackageManager,
  getAgentDir,
  hasTrustRequiringProjectResources,
  ProjectTrustStore,
  type ResolvedResource,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";

/** A subject is one extension, or one package with all of its extensions. */
export interface Subject {
  /** An installed package has the name that `pi list` shows, and anything else has its path. */
  name: string;
  path: string;
  /** pi is given each of these with `-e`. */
  sources: string[];
}

export interface Installed {
  subjects: Subject[];
  /** Each item says what was skipped, and why. */
  skipped: string[];
}

/** `wanted` is a path, or the name that `pi list` shows for a package. */
export async function findSubject(wanted: string): Promise<Subject> {
  const path = resolve(wanted);
  if (existsSync(wanted)) return { name: path, path, sources: [path] };
  const { subjects } = await listInstalled();
  const subject = subjects.find(({ name }) => name === wanted);
  if (subject) return subject;
  throw new Error(`Cannot read "${wanted}": there is no such file or folder, and pi loads no package of that name.`);
}

/** This installs nothing, and runs no extension. */
export async function listInstalled(): Promise<Installed> {
  const cwd = process.cwd();
  const agentDir = getAgentDir();
  const projectTrusted = isTrusted(cwd, agentDir);
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted });
  const [problem] = settingsManager.drainErrors();
  if (problem) throw new Error(`Cannot read pi's ${problem.scope} settings: ${problem.error.message}`);

  const skipped: string[] = [];
  if (!projectTrusted && hasTrustRequiringProjectResources(cwd)) {
    skipped.push("this project's extensions, since pi does not trust it");
  }
  const packages = new DefaultPackageManager({ cwd, agentDir, settingsManager });
  const { extensions } = await packages.resolve((source) => {
    skipped.push(`${source}, which is not installed`);
    return Promise.resolve("skip");
  });
  const loaded = extensions.filter(({ enabled, path }) => enabled && !isSystemPin(path));
  const byName = Map.groupBy(loaded, nameExtension);
  return { subjects: [...byName].map(([name, files]) => toSubject(name, files)), skipped };
}

/** As in pi, a saved decision comes before the default. Where pi would ask the user, the project is not trusted. */
function isTrusted(cwd: string, agentDir: string): boolean {
  // Reading the store would create the agent's folder, and `check` changes none of the user's files.
  const hasDecisions = existsSync(join(agentDir, "trust.json"));
  const decision = hasDecisions ? new ProjectTrustStore(agentDir).get(cwd) : null;
  const settings = SettingsManager.create(cwd, agentDir, { projectTrusted: false });
  return decision ?? settings.getDefaultProjectTrust() === "always";
}

function nameExtension({ path, metadata }: ResolvedResource): string {
  return metadata.origin === "package" ? metadata.source : path;
}

function toSubject(name: string, files: readonly ResolvedResource[]): Subject {
  const [{ path, metadata }] = files;
  return { name, path: metadata.packageRoot ?? path, sources: files.map((file) => file.path) };
}

/** Given a package without an extension, pi would load nothing and say nothing. */
export async function holdsExtension(sources: string[]): Promise<boolean> {
  const [folder] = sources;
  const settingsManager = SettingsManager.inMemory();
  const packages = new DefaultPackageManager({ cwd: folder, agentDir: folder, settingsManager });
  const { extensions } = await packages.resolveExtensionSources(sources, { temporary: true });
  return extensions.length > 0;
}

/** This package is known by its files, because its name depends on who has published it. */
function isSystemPin(path: string): boolean {
  const hasSibling = (name: string): boolean => existsSync(join(dirname(path), name));
  return hasSibling("pi-compat.json") && hasSibling("lib") && (hasSibling("cli.ts") || hasSibling("cli.js"));
}
