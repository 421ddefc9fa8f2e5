import { Buffer } from "node:buffer";
import type { SystemMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { readKey } from "../session/entries.ts";
import { listPatches } from "../session/messages.ts";

/** One section change of a pinned patch that has not been released. */
export interface HeldChange {
  patch: SystemMessage;
  section: string;
  releaseKey: string;
  /** Whether a later patch sets or removes the same section. */
  superseded: boolean;
}

export async function patchKey(patch: SystemMessage): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(patch.sections)));
  return `${patch.timestamp}:${Buffer.from(digest).toString("hex", 0, 8)}`;
}

export async function findHeld(branch: readonly SessionEntry[]): Promise<HeldChange[]> {
  const pinned = new Set<string>();
  const released = new Set<string>();
  for (const entry of branch) {
    const pin = readKey(entry, "system-pin.patch");
    const release = readKey(entry, "system-pin.release");
    if (pin) pinned.add(pin);
    if (release) released.add(release);
  }
  if (pinned.size === 0) return [];

  const timestamps = new Set([...pinned].map((key) => parseInt(key)));
  const patches = listPatches(branch).filter((patch) => patch.sections);
  const keys = await Promise.all(patches.map((patch) => timestamps.has(patch.timestamp) ? patchKey(patch) : ""));
  const namesOf = (patch: SystemMessage): string[] => Object.keys(patch.sections ?? {});
  const lastPatch = new Map(patches.flatMap((patch) => namesOf(patch).map((section) => [section, patch])));
  const held: HeldChange[] = [];
  for (const [index, patch] of patches.entries()) {
    const key = keys[index];
    if (!pinned.has(key)) continue;
    for (const section of namesOf(patch)) {
      const releaseKey = `${key}#${section}`;
      if (released.has(releaseKey)) continue;
      held.push({ patch, section, releaseKey, superseded: lastPatch.get(section) !== patch });
    }
  }
  return held;
}
