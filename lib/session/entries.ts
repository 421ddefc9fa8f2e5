// The custom entries that parts write to a session. They are a public contract: see docs/entries.md.

import { crc32 } from "node:zlib";
import type { SystemMessage, Tool } from "@earendil-works/pi-ai";
import type { CustomEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Cause } from "./cause.ts";

export const PATCH_ENTRY = "system-pin.patch";
export const RELEASE_ENTRY = "system-pin.release";
export const HEAD_ENTRY = "system-pin.head";
export const NOTE_ENTRY = "system-pin.note";
export const RESET_ENTRY = "system-pin.reset";
export const BREAK_ENTRY = "system-pin.break";

const FORMAT_VERSION = 1;

export type Head = Pick<SystemMessage, "content" | "sections" | "toolsAdded">;

/** Replaces `length` UTF-16 units of the old text, from `start`, with `text`. */
export type Splice = [start: number, length: number, text: string];

export type HeadReason =
  | "first-request"
  | "compaction"
  | "refresh"
  | "own-prompt"
  | "rewritten"
  | "mid-run"
  | "notes-size"
  | "no-tools"
  | "hidden-tools"
  | "dropped-tools"
  | "new-tool"
  | "rejected"
  | "damaged"
  | "patched";

export interface HeadData {
  model: string;
  reason: HeadReason;
  forced: boolean;
  /** A checksum of the user's own system prompt. Null if no run has shown it yet. */
  ownPrompt: number | null;
  hiddenTools: string[];
  /** The head, or how its JSON differs from that in the earlier entry whose sum is `base`. */
  head: Head | { base: number; edits: Splice[] };
}

export interface NoteData {
  model: string;
  /** The sum of the head or note that this one builds on. Notes between the two no longer count. */
  after: number;
  /** The id of the entry whose message carries the note. Null if there is nothing to carry. */
  anchor: string | null;
  text: string;
  /** From the prompt that the model had been told to the one that it has now. */
  edits: Splice[];
  /** All tools that are declared but not available. */
  dropped: string[];
  /** Tools that are declared in place, beside the anchor. */
  tools: Tool[];
  forced: boolean;
  /** For the transcript view: what changed, and in how many runs in a row. */
  summary: string;
  streak: number;
}

export interface BreakData {
  cause: Cause;
  /** An estimate of what the previous request held from the first difference on. */
  tokens: number;
  /** True for the first request after a load, which has none before it to be compared with. */
  inferred: boolean;
  /** Whether the user got a notice. */
  noticed: boolean;
}

interface SealedData {
  [BREAK_ENTRY]: BreakData;
  [HEAD_ENTRY]: HeadData;
  [NOTE_ENTRY]: NoteData;
  [RESET_ENTRY]: { reason: "refresh" | "defeated" };
}

export type Sealed<Data> = Data & { v: number; sum: number };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isEntry<Type extends string>(
  entry: SessionEntry,
  type: Type,
): entry is CustomEntry & { customType: Type } {
  return entry.type === "custom" && entry.customType === type;
}

/** The key of a well-formed patch or release entry. */
export function readKey(entry: SessionEntry, type: typeof PATCH_ENTRY | typeof RELEASE_ENTRY): string | undefined {
  if (isEntry(entry, type) && isRecord(entry.data) && typeof entry.data.key === "string") return entry.data.key;
}

/** A copy of `data`, as it will read back from the file, with the format's version and a checksum. */
export function seal<Data extends SealedData[keyof SealedData]>(data: Data): Sealed<Data> {
  const json = JSON.stringify({ v: FORMAT_VERSION, ...data });
  return { ...JSON.parse(json), sum: crc32(json) };
}

/** The data of an intact entry in this format. A checksum also catches damage that leaves the shape valid. */
export function unseal<Type extends keyof SealedData>(
  entry: SessionEntry,
  type: Type,
): Sealed<SealedData[Type]> | undefined {
  if (!isEntry(entry, type) || !isRecord(entry.data)) return undefined;
  const { sum, ...data } = entry.data;
  if (data.v === FORMAT_VERSION && sum === crc32(JSON.stringify(data))) {
    return entry.data as unknown as Sealed<SealedData[Type]>;
  }
}
