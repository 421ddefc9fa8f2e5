// This file says where the skill lives on disk.

import { join, win32 } from "node:path";
import { SKILL_NAME } from "./skill.ts";

/** Sessions of the earlier pi-system-prompt-trim package advertise this folder, so renaming it costs their cache. */
const CACHE_FOLDER = "pi-system-prompt-trim";

export interface SkillFile {
  baseDir: string;
  filePath: string;
}

/** Names the kind of install, never its version: an upgrade must not move the skill. */
export function installId(packageDir: string): string {
  // The Windows flavour understands both kinds of slash.
  return /^pi-bolt-\w+-\w+/.test(win32.basename(packageDir)) ? "pi-bolt" : "pi-coding-agent";
}

export function locateSkill(agentDir: string, packageDir: string): SkillFile {
  const baseDir = join(agentDir, "cache", CACHE_FOLDER, installId(packageDir), SKILL_NAME);
  return { baseDir, filePath: join(baseDir, "SKILL.md") };
}

/** The install id in a path that `locateSkill` made, on any machine. Undefined for any other path. */
export function installIdIn(filePath: string): string | undefined {
  const [cache, folder, id, skill] = filePath.split(/[\\/]/).slice(-5);
  return cache === "cache" && folder === CACHE_FOLDER && skill === SKILL_NAME ? id : undefined;
}
