import type { ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isSystem, type Message } from "../session/messages.ts";
import { findHeld, patchKey } from "./pinned.ts";
import { holdChanges } from "./strip.ts";
import { advanceRun, type UserRun } from "./runs.ts";

/** Holds back the patches with which pi before 1.2 falls back to its base prompt outside a user run. */
export class Pin {
  #run: UserRun = "none";

  constructor(private readonly pi: ExtensionAPI) {}

  openUserRun(): void {
    this.#run = "opened";
  }

  endUserRun(): void {
    this.#run = "none";
  }

  async pinPatch(message: Message): Promise<void> {
    this.#run = advanceRun(this.#run, message.role);
    if (this.#run === "none" && isSystem(message) && Object.keys(message.sections ?? {}).length > 0) {
      this.pi.appendEntry("system-pin.patch", { key: await patchKey(message) });
    }
  }

  /** Returns the messages without the pinned changes, or undefined if none is held. */
  async holdBack(messages: Message[], branch: readonly SessionEntry[]): Promise<Message[] | undefined> {
    let held = await findHeld(branch);
    if (this.#run === "confirmed") {
      // The user's prompt had its chance to undo these changes and did not, so they were meant.
      for (const change of held) {
        if (!change.superseded) this.pi.appendEntry("system-pin.release", { key: change.releaseKey });
      }
      held = held.filter((change) => change.superseded);
    }
    return held.length > 0 ? holdChanges(messages, branch, held) : undefined;
  }
}

/** Returns a side request's messages without the changes that pin holds back. */
export async function stripHeld(messages: Message[], branch: readonly SessionEntry[]): Promise<Message[]> {
  const held = await findHeld(branch);
  return held.length > 0 ? holdChanges(messages, branch, held) : messages;
}
