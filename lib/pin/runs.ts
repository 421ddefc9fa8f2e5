import type { Message } from "../session/messages.ts";

/** A user run is "opened" by `before_agent_start` and "confirmed" by its prompt message. */
export type UserRun = "none" | "opened" | "confirmed";

/** A prompt can fail after it opened a run, so any message but its own patch or prompt ends that run. */
export function advanceRun(run: UserRun, role: Message["role"]): UserRun {
  if (run !== "opened" || role === "system") return run;
  return role === "user" ? "confirmed" : "none";
}
