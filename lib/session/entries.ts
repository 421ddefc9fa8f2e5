// Writes and reads the custom entries that the parts save in a session.

import { crc32 } from "node:zlib";
import type { Usage } from "@earendil-works/pi-ai";
import type { CustomEntry, ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import { asRecord, checksum, isRecord } from "../json.ts";
import type * as formats from "./formats.ts";
import { isReply, listSince } from "./messages.ts";

export type * from "./formats.ts";

const FORMAT_VERSION = 5;
const READABLE_VERSIONS: readonly unknown[] = [1, 2, 3, 4, 5];

type PinType = "system-pin.patch" | "system-pin.release";

interface EntryData {
  /** `text` is set if it is drawn in the transcript. */
  "system-pin.warning": { topic: string; text?: string };
  "system-pin.watch": formats.WatchData;
  "system-pin.break": formats.BreakData;
  "system-pin.lines": formats.LinesData;
  "system-pin.layout": formats.LayoutData;
  /** Formats 1 to 3 have these two in place of a layout. They are still read, and no longer written. */
  "system-pin.head": { reason: string };
  "system-pin.note": object;
  /** The model's server has truncated the conversation, which had up to `tokens`. Formats 2 and 3 lack those. */
  "system-pin.hazard": { kind: "cut" | "possible-cut"; model: string; tokens?: number };
  "system-pin.summary": formats.SummaryData;
  "system-pin.attempt": formats.AttemptData;
  "system-pin.sent": formats.SentData;
  "system-pin.warm": formats.WarmData;
  "system-pin.reset": { reason: "refresh" };
}

export function toRead({ input, cacheWrite, cacheRead, cost }: Usage): formats.Read {
  return { tokens: input + cacheWrite, cachedTokens: cacheRead, cost: cost.input + cost.cacheWrite + cost.cacheRead };
}

type EntryType = PinType | keyof EntryData;
type Saver = Pick<ExtensionAPI, "appendEntry">;

export type Stored<Data> = Data & { v: number; sum: number };

export function isEntry<Type extends EntryType>(
  entry: SessionEntry,
  type: Type,
): entry is CustomEntry & { customType: Type } {
  return entry.type === "custom" && entry.customType === type;
}

export function isOurs(entry: SessionEntry): entry is CustomEntry {
  return entry.type === "custom" && String(entry.customType).startsWith("system-pin.");
}

function listEntries(entries: readonly SessionEntry[], type: EntryType): CustomEntry[] {
  return entries.filter((entry) => isEntry(entry, type));
}

/** The key of a well-formed patch or release entry. */
export function readKey(entry: SessionEntry, type: PinType): string | undefined {
  if (isEntry(entry, type) && isRecord(entry.data) && typeof entry.data.key === "string") return entry.data.key;
}

/** A copy of `data`, as it will read back from the file, with the format's version and a checksum. */
export function toStored<Data extends object>(data: Data): Stored<Data> {
  const json = JSON.stringify({ v: FORMAT_VERSION, ...data });
  return { ...JSON.parse(json), sum: crc32(json) };
}

/** The data of an intact entry in a known format. A checksum also catches damage that leaves the shape valid. */
export function parseEntry<Type extends keyof EntryData>(
  entry: SessionEntry,
  type: Type,
): Stored<EntryData[Type]> | undefined {
  if (!isEntry(entry, type) || !isRecord(entry.data)) return undefined;
  const { sum, ...data } = entry.data;
  if (READABLE_VERSIONS.includes(data.v) && sum === checksum(data)) {
    return entry.data as unknown as Stored<EntryData[Type]>;
  }
}

/** The data of the intact entries of one type. */
export function listData<Type extends keyof EntryData>(
  entries: readonly SessionEntry[],
  type: Type,
): Stored<EntryData[Type]>[] {
  return listEntries(entries, type).flatMap((entry) => parseEntry(entry, type) ?? []);
}

/**
 * The data of the last intact entry of one type that `matches`. `matches` runs before the checksum is checked, so it may
 * be given damaged data.
 */
export function findData<Type extends keyof EntryData>(
  entries: readonly SessionEntry[],
  type: Type,
  matches: (data: Partial<EntryData[Type]>) => boolean = () => true,
): Stored<EntryData[Type]> | undefined {
  for (let index = entries.length - 1; index >= 0; index--) {
    const entry = entries[index];
    if (!isEntry(entry, type) || !matches(asRecord(entry.data) as never)) continue;
    const data = parseEntry(entry, type);
    if (data) return data;
  }
}

/** Format 4 hashed a prompt in another way, so its hashes are of no use. */
export function readLines(entries: readonly SessionEntry[], digest: number): number[] | undefined {
  const lines = findData(entries, "system-pin.lines", (lines) => lines.digest === digest);
  return lines?.v === FORMAT_VERSION ? lines.hashes : undefined;
}

/** Saves the hashes unless the branch has them, and returns their digest. */
export function saveLines(pi: Saver, branch: readonly SessionEntry[], hashes: number[]): number {
  const digest = checksum(hashes);
  if (!readLines(branch, digest)) record(pi, "system-pin.lines", { digest, hashes });
  return digest;
}

/** Whether the server has had a prefill since the last reply. */
export function wasPrefilled(branch: readonly SessionEntry[]): boolean {
  return listSince(branch, isReply).some((entry) => isEntry(entry, "system-pin.warm"));
}

/** Saves an entry on the branch. */
export function record<Type extends keyof EntryData>(
  pi: Saver,
  type: Type,
  data: EntryData[Type],
): void {
  pi.appendEntry(type, toStored(data));
}

/** Whether an entry is of one of our types, and cannot be read. */
export function isDamaged(entry: SessionEntry): boolean {
  if (!isOurs(entry)) return false;
  if (entry.customType === "system-pin.patch" || entry.customType === "system-pin.release") {
    return !readKey(entry, entry.customType);
  }
  return !parseEntry(entry, entry.customType as keyof EntryData);
}
