// The custom entries that parts write to a session. They are a public contract: see docs/entries.md.

import type { CustomEntry, SessionEntry } from "@earendil-works/pi-coding-agent";

export const PATCH_ENTRY = "system-pin.patch";
export const RELEASE_ENTRY = "system-pin.release";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isEntry(entry: SessionEntry, type: string): entry is CustomEntry {
  return entry.type === "custom" && entry.customType === type;
}

/** The key of a well-formed patch or release entry. */
export function readKey(entry: SessionEntry, type: typeof PATCH_ENTRY | typeof RELEASE_ENTRY): string | undefined {
  if (isEntry(entry, type) && isRecord(entry.data) && typeof entry.data.key === "string") return entry.data.key;
}
