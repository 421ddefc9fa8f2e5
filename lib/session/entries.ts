// Writes and reads the custom entries that the parts save in a session.

import { crc32 } from "node:zlib";
import type { Usage } from "@earendil-works/pi-ai";
import type { CustomEntry, ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { asRecord, checksum, isRecord } from "../json.ts";
import type * as formats from "./formats.ts";
import { isReply, listSince } from "./messages.ts";

export type * from "./formats.ts";

export const PATCH_ENTRY = "system-pin.patch";
export const RELEASE_ENTRY = "system-pin.release";
export const LINES_ENTRY = "system-pin.lines";
export const LAYOUT_ENTRY = "system-pin.layout";
export const HAZARD_ENTRY = "system-pin.hazard";
export const RESET_ENTRY = "system-pin.reset";
export const SUMMARY_ENTRY = "system-pin.summary";
export const ATTEMPT_ENTRY = "system-pin.attempt";
export const SENT_ENTRY = "system-pin.sent";
export const WARM_ENTRY = "system-pin.warm";
export const KEEPALIVE_ENTRY = "system-pin.keepalive";
export const WATCH_ENTRY = "system-pin.watch";
export const WARNING_ENTRY = "system-pin.warning";
export const BREAK_ENTRY = "system-pin.break";
/** Formats 1 to 3 have these two in place of a layout. Only the account reads them. */
export const HEAD_ENTRY = "system-pin.head";
export const NOTE_ENTRY = "system-pin.note";

const FORMAT_VERSION = 4;
const READABLE_VERSIONS: readonly unknown[] = [1, 2, 3, 4];

interface SealedData {
  [KEEPALIVE_ENTRY]: { on: boolean };
  /** `text` is set if it is drawn in the transcript. */
  [WARNING_ENTRY]: { topic: string; text?: string };
  [WATCH_ENTRY]: formats.WatchData;
  [BREAK_ENTRY]: formats.BreakData;
  [LINES_ENTRY]: formats.LinesData;
  [LAYOUT_ENTRY]: formats.LayoutData;
  [HEAD_ENTRY]: { reason: string };
  [NOTE_ENTRY]: object;
  /** The model's server has cut the conversation, which had up to `tokens`. Formats 2 and 3 lack those. */
  [HAZARD_ENTRY]: { kind: "cut" | "possible-cut"; model: string; tokens?: number };
  [SUMMARY_ENTRY]: formats.SummaryData;
  [ATTEMPT_ENTRY]: formats.AttemptData;
  [SENT_ENTRY]: formats.SentData;
  [WARM_ENTRY]: formats.WarmData;
  [RESET_ENTRY]: { reason: "refresh" };
}

export function toRead({ input, cacheWrite, cacheRead, cost }: Usage): formats.Read {
  return { tokens: input + cacheWrite, cachedTokens: cacheRead, cost: cost.input + cost.cacheWrite + cost.cacheRead };
}

type Saver = Pick<ExtensionAPI, "appendEntry">;

export type Sealed<Data> = Data & { v: number; sum: number };

export function isEntry<Type extends string>(
  entry: SessionEntry,
  type: Type,
): entry is CustomEntry & { customType: Type } {
  return entry.type === "custom" && entry.customType === type;
}

export function isOurs(entry: SessionEntry): entry is CustomEntry {
  return entry.type === "custom" && entry.customType.startsWith("system-pin.");
}

function listEntries(entries: readonly SessionEntry[], type: string): CustomEntry[] {
  return entries.filter((entry) => isEntry(entry, type));
}

/** The key of a well-formed patch or release entry. */
export function readKey(entry: SessionEntry, type: typeof PATCH_ENTRY | typeof RELEASE_ENTRY): string | undefined {
  if (isEntry(entry, type) && isRecord(entry.data) && typeof entry.data.key === "string") return entry.data.key;
}

/** A copy of `data`, as it will read back from the file, with the format's version and a checksum. */
export function seal<Data extends object>(data: Data): Sealed<Data> {
  const json = JSON.stringify({ v: FORMAT_VERSION, ...data });
  return { ...JSON.parse(json), sum: crc32(json) };
}

/** The data of an intact entry in a known format. A checksum also catches damage that leaves the shape valid. */
export function unseal<Type extends keyof SealedData>(
  entry: SessionEntry,
  type: Type,
): Sealed<SealedData[Type]> | undefined {
  if (!isEntry(entry, type) || !isRecord(entry.data)) return undefined;
  const { sum, ...data } = entry.data;
  if (READABLE_VERSIONS.includes(data.v) && sum === checksum(data)) {
    return entry.data as unknown as Sealed<SealedData[Type]>;
  }
}

/** The data of the intact entries of one type. */
export function listSealed<Type extends keyof SealedData>(
  entries: readonly SessionEntry[],
  type: Type,
): Sealed<SealedData[Type]>[] {
  return listEntries(entries, type).flatMap((entry) => unseal(entry, type) ?? []);
}

/** The data of the last intact entry of one type that `matches`. */
export function findSealed<Type extends keyof SealedData>(
  entries: readonly SessionEntry[],
  type: Type,
  matches: (data: SealedData[Type]) => boolean = () => true,
): Sealed<SealedData[Type]> | undefined {
  for (let index = entries.length - 1; index >= 0; index--) {
    const data = unseal(entries[index], type);
    if (data && matches(data)) return data;
  }
}

export function readLines(entries: readonly SessionEntry[], digest: number): number[] | undefined {
  // The sum of a long list takes a while to check, so the digest is looked at first.
  const named = entries.findLast((entry) => isEntry(entry, LINES_ENTRY) && asRecord(entry.data).digest === digest);
  return named && unseal(named, LINES_ENTRY)?.hashes;
}

/** Saves the hashes unless the branch has them, and returns their digest. */
export function saveLines(pi: Saver, branch: readonly SessionEntry[], hashes: number[]): number {
  const digest = checksum(hashes);
  if (!readLines(branch, digest)) record(pi, LINES_ENTRY, { digest, hashes });
  return digest;
}

/** The user's word holds on every branch, and not in a fork, which may lack the entry that took it back. */
export function isKeptAlive({ sessionManager }: ExtensionContext): boolean {
  const last = listEntries(sessionManager.getEntries(), KEEPALIVE_ENTRY).at(-1);
  const startedAt = sessionManager.getHeader()?.timestamp ?? "";
  return last !== undefined && last.timestamp >= startedAt && unseal(last, KEEPALIVE_ENTRY)?.on === true;
}

/** Whether warm has had the server read ahead since the last reply. */
export function wasReadAhead(branch: readonly SessionEntry[]): boolean {
  return listSince(branch, isReply).some((entry) => isEntry(entry, WARM_ENTRY));
}

/** Saves an entry on the branch. */
export function record<Type extends keyof SealedData>(
  pi: Saver,
  type: Type,
  data: SealedData[Type],
): void {
  pi.appendEntry(type, seal(data));
}

/** Whether an entry is of one of our sealed types, and cannot be read. */
export function isDamaged(entry: SessionEntry): boolean {
  if (!isOurs(entry)) return false;
  if (entry.customType === PATCH_ENTRY || entry.customType === RELEASE_ENTRY) return !readKey(entry, entry.customType);
  return !unseal(entry, entry.customType as keyof SealedData);
}
