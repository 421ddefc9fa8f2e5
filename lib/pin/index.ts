import type { ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isSystem, type Message } from "../session/messages.ts";
import type { Notices } from "../pi/notices.ts";
import { findHeld, patchKey } from "./pinned.ts";
import { holdChanges } from "./strip.ts";
import { advanceRun, type UserRun } from "./runs.ts";

/** Holds back the patches with which pi before 1.2 falls back to its base prompt outside a user run. */
export function registerPin(pi: ExtensionAPI, notices: Notices): void {
  let run: UserRun = "none";

  pi.on("before_agent_start", () => void (run = "opened"));
  pi.on("agent_settled", () => void (run = "none"));

  pi.on(
    "message_end",
    notices.guard("pin a patch", async ({ message }) => {
      run = advanceRun(run, message.role);
      if (run === "none" && isSystem(message) && Object.keys(message.sections ?? {}).length > 0) {
        pi.appendEntry("system-pin.patch", { key: await patchKey(message) });
      }
    }),
  );

  pi.on(
    "context_with_system",
    notices.guard("hold back pinned patches", async ({ messages }, ctx) => {
      const branch = ctx.sessionManager.getBranch();
      let held = await findHeld(branch);
      if (run === "confirmed") {
        // The user's prompt had its chance to undo these changes and did not, so they were meant.
        for (const change of held) {
          if (!change.superseded) pi.appendEntry("system-pin.release", { key: change.releaseKey });
        }
        held = held.filter((change) => change.superseded);
      }
      if (held.length > 0) return { messages: holdChanges(messages, branch, held) };
    }),
  );
}

/** A request outside a run, without the changes that are held back. */
export async function stripHeld(messages: Message[], branch: readonly SessionEntry[]): Promise<Message[]> {
  const held = await findHeld(branch);
  return held.length > 0 ? holdChanges(messages, branch, held) : messages;
}
