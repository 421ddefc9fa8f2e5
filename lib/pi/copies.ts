// Two copies of the package in one pi would each take the other's work for pi's, so only the first to load works.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const ROLL_CALL = "system-pin:roll-call";

/** Call it at load. The first copy answers later ones until its session starts, since other sessions may share its bus. */
export function isFirstCopy(pi: ExtensionAPI): boolean {
  let isFirst = true;
  pi.events.emit(ROLL_CALL, () => void (isFirst = false));
  if (!isFirst) return false;
  const stopAnswering = pi.events.on(ROLL_CALL, (answer) => (answer as () => void)());
  pi.on("session_start", () => stopAnswering());
  pi.on("agent_start", () => stopAnswering());
  return true;
}
