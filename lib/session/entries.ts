// The custom entries that parts write to a session. They are a public contract: see docs/entries.md.

import { crc32 } from "node:zlib";
import type { Usage } from "@earendil-works/pi-ai";
import type { CustomEntry, ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { checksum, isRecord } from "../json.ts";
import type { Cause } from "./cause.ts";
import { isReply, listSince } from "./messages.ts";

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

/** The hashes of a prompt's lines. Other entries name it by its `digest`. */
export interface LinesData {
  digest: number;
  hashes: number[];
}

/** What a head is good for. All but the model are checksums. */
export interface Basis {
  model: string;
  tools: number;
  /** The conversation's first message. */
  start: number;
  /** The user's own system prompt. */
  ownPrompt: number;
}

/** A user message: its position after the head, and a checksum of its text. */
export interface Anchor {
  at: number;
  sum: number;
}

export interface Note {
  anchor: Anchor;
  hashes: number[];
}

export type NoteChange = "begins" | "changes" | "ends";

/** Formats 1 to 3 have others. */
export type HeadReason =
  | "first-request"
  | "tools"
  | "history"
  | "changed"
  | "refresh"
  | "own-prompt"
  | "replaced"
  | "mid-run"
  | "notes-size"
  | "settled"
  | "patched"
  | "cut";

/** Where the lines of a request's system prompt went. */
export interface LayoutData {
  basis: Basis;
  /** The digest of the head's lines. */
  head: number;
  notes: Note[];
  /** Set if the head is new. */
  reason?: HeadReason;
  change?: NoteChange;
  /** Set if the text had changed for the layout before, too. */
  repeats?: boolean;
}

/** What a provider had to read for a side request. */
export interface Read {
  tokens: number;
  cachedTokens: number;
  /** Of the whole prompt, in dollars. */
  cost: number;
}

export function toRead({ input, cacheWrite, cacheRead, cost }: Usage): Read {
  return { tokens: input + cacheWrite, cachedTokens: cacheRead, cost: cost.input + cost.cacheWrite + cost.cacheRead };
}

export type SummaryKind = "compaction" | "branch";

/** Why a reply is no summary. */
export type Flaw = "error" | "empty" | "cut-off" | "tool-call" | "no-headings" | "server-cuts";

/** Format 2 also has "probe" and "unseen". */
export type AsideReason =
  | Flaw
  | "theirs"
  | "edited"
  | "overflow"
  | "no-format"
  | "no-request"
  | "no-adapter"
  | "no-room"
  | "pruned"
  | "no-cache"
  | "expired"
  | "missed"
  | "missing"
  | "evicted"
  | "unproven"
  | "costlier"
  | "failing";

/** Why a summary from a pause was not used. */
export type Dropped = "instructions" | "model" | "history" | "outgrown";

export interface SummaryData {
  kind: SummaryKind;
  /** Why the summary is not ours, if it is not. */
  aside?: AsideReason;
  /** Our request, if the summary is its reply. In format 2, also a request whose reply was not used. */
  read?: Read;
  /** An estimate of what pi's own request would have read. Zero if it did not come to that. */
  aloneTokens: number;
  /** Format 2 lacks this and the rest. */
  model?: string;
  /** Set if it is not worth a line in the transcript. */
  quiet?: boolean;
  /** Set if it was written in a pause. An attempt then holds its request. */
  ahead?: boolean;
  dropped?: Dropped;
  /** How long the request for it took, ours or pi's. Missing if nobody waited, or another extension wrote it. */
  ms?: number;
}

/** A request for a summary whose usage no compaction or branch summary holds. */
export interface AttemptData {
  model: string;
  /** "ahead" is a summary that was written in a pause, whether or not pi then used it. */
  outcome: Flaw | "aborted" | "evicted" | "ahead";
  /** Set if it was sent in a pause, so that nobody waited for it. */
  ahead?: boolean;
  read: Read;
  aloneTokens: number;
  ms: number;
}

export type ThinkingLevel = ReturnType<ExtensionAPI["getThinkingLevel"]>;

export interface ToolPrint {
  name: string;
  sum: number;
  /** Set if pi-ai asks the provider to enforce the schema. */
  strict?: true;
}

/** A request's head and settings, as checksums. */
export interface HeadPrint {
  tools: ToolPrint[];
  /** The system prompt as the last handler left it, in parts, and as it was sent, whole. */
  sections: { section: string; file?: string; sum: number }[];
  sent: number;
  settings: Record<string, number>;
}

/** A run's last request, for the next to be compared with after a restart, and for warm to check its rebuild. */
export interface SentData {
  model: string;
  /** The id of the entry that holds the reply. */
  reply: string;
  thinking: ThinkingLevel;
  /** The `Server` header of that reply. */
  server?: string;
  /** A checksum of the server's address and the list of extensions. */
  setup?: number;
  /** The saved messages that other extensions left out, each as its role and timestamp. Missing if warm cannot rebuild. */
  omitted?: string[];
  /** Formats 2 and 3 lack this and the rest. */
  forced?: boolean;
  /** What pi itself had: the digest of its prompt's lines, and checksums of the user's own part and of its tools. */
  base?: { lines: number; own: number; tools: number[] };
  /** Missing if it is that of the record before, on this branch. */
  head?: HeadPrint;
  /** By position, checksums of the conversation up to some of its messages. */
  sums?: Record<number, number>;
}

export type Occasion = "compaction" | "branch-summary" | "note" | "reasoning" | "resume";

export interface WarmData {
  occasion: Occasion;
  read: Read;
  ms: number;
  failed?: true;
}

export interface BreakData {
  cause: Cause;
  /** An estimate of what the previous request held from the first difference on. */
  tokens: number;
  /** Whether the cause was read off the transcript. Only format 1 records such a cause. */
  inferred: boolean;
}

/** What report saw of a request that read much. */
export interface WatchData {
  /** Whether it was compared with the request before. A break has an entry of its own. */
  compared: boolean;
  /** Whether it had a cache marker. */
  marked: boolean;
  /** From sending it to the first token of the reply. */
  waitMs: number;
}

interface SealedData {
  [KEEPALIVE_ENTRY]: { on: boolean };
  /** `text` is set if it is drawn in the transcript. */
  [WARNING_ENTRY]: { topic: string; text?: string };
  [WATCH_ENTRY]: WatchData;
  [BREAK_ENTRY]: BreakData;
  [LINES_ENTRY]: LinesData;
  [LAYOUT_ENTRY]: LayoutData;
  [HEAD_ENTRY]: { reason: string };
  [NOTE_ENTRY]: object;
  /** The model's server has cut the conversation. Formats 2 and 3 have other kinds. */
  [HAZARD_ENTRY]: { kind: "cut" | "possible-cut"; model: string };
  [SUMMARY_ENTRY]: SummaryData;
  [ATTEMPT_ENTRY]: AttemptData;
  [SENT_ENTRY]: SentData;
  [WARM_ENTRY]: WarmData;
  [RESET_ENTRY]: { reason: "refresh" };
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
  return findSealed(entries, LINES_ENTRY, (lines) => lines.digest === digest)?.hashes;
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
