// Whether this copy of the package is to work. Two copies in one pi would each take the other's work for pi's, so only
// the one with the command does.

import type { ExtensionAPI, ExtensionContext, SlashCommandInfo } from "@earendil-works/pi-coding-agent";
import { openSettingsFiles } from "./settings.ts";

export const COMMAND = "system-pin";

const ROLL_CALL = "system-pin:roll-call";

/** Whether another copy has loaded on this event bus. From now on, this one answers too. */
export function callRoll(pi: ExtensionAPI): boolean {
  let answered = false;
  pi.events.emit(ROLL_CALL, () => void (answered = true));
  pi.events.on(ROLL_CALL, (answer) => (answer as () => void)());
  return answered;
}

/** pi numbers a command that several extensions register, as in `system-pin:2`. */
export function listOurCommands(pi: ExtensionAPI): SlashCommandInfo[] {
  return pi.getCommands().filter(({ name, source }) => source === "extension" && name.split(":")[0] === COMMAND);
}

/** Whether the user's package filter excludes `mod.ts`, the file that pi loaded in 0.1.0, and leaves `index.ts` unsaid. */
export function isFilteredOut(pi: ExtensionAPI, ctx: ExtensionContext): boolean {
  const install = listOurCommands(pi)[0]?.sourceInfo;
  if (install?.origin !== "package") return false;
  const files = openSettingsFiles(ctx);
  const { packages = [] } = install.scope === "project" ? files.getProjectSettings() : files.getGlobalSettings();
  const filtered = packages.filter((entry) => typeof entry !== "string");
  const patterns = filtered.find(({ source }) => source === install.source)?.extensions ?? [];
  const excludesOld = patterns.some((pattern) => /^[-!](.*[\\/])?mod\.[tj]s$/.test(pattern));
  return excludesOld && !patterns.some((pattern) => /index\.[tj]s$/.test(pattern));
}
