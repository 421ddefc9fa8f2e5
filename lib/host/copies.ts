// Two copies of the package in one pi would each take the other's work for pi's. The one with the command works.

import type { ExtensionAPI, SlashCommandInfo } from "@earendil-works/pi-coding-agent";

export const COMMAND = "system-pin";

/** It also tells a copy's source from that of other extensions. */
export const ROLL_CALL = "system-pin:roll-call";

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
