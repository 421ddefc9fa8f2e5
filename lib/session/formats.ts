// This file gives the data of each entry. It is a public contract: see docs/internals/entries.md.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Cause } from "./cause.ts";

/**
 * These are the hashes of a prompt's blocks (see blocks.ts). The stored name "lines" is from an older format. Other
 * entries name this one by its `digest`.
 */
export interface LinesData {
  digest: number;
  hashes: number[];
}

/** A head can be reused only while these stay the same. All but `model` are checksums. */
export interface LayoutKey {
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

/** This says why keep started a new head. Formats 1 to 3 have other reasons. */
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
  | "no-breakpoint"
  | "settled"
  | "patched"
  // The server truncates old messages, or may.
  | "cut";

/** This says where the blocks of a request's system prompt went. */
export interface LayoutData {
  basis: LayoutKey;
  /** This is the digest of the head's blocks. */
  head: number;
  notes: Note[];
  /** Set if the head is new. */
  reason?: HeadReason;
  change?: NoteChange;
  /** Set if the text had changed for the layout before, too. */
  repeats?: boolean;
  /** This estimates what is read again because a note was taken out. */
  rereadTokens?: number;
}

/** What a provider had to read for a side request. */
export interface Read {
  tokens: number;
  cachedTokens: number;
  /** Of the whole prompt, in dollars. */
  cost: number;
}

export type SummaryKind = "compaction" | "branch";

/** Why a reply is no summary. */
export type Flaw = "error" | "empty" | "cut-off" | "tool-call" | "no-headings" | "server-cuts";

/** This says why the summary was left to pi, and fallbacks.ts words it. Format 2 also has "probe" and "unseen". */
export type FallbackReason =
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
  | "unshown"
  | "restarts"
  | "mode"
  | "same-tag"
  | "costlier"
  | "failing";

/** Why a summary from a pause was not used. */
export type Dropped = "instructions" | "model" | "history" | "outgrown";

export interface SummaryData {
  kind: SummaryKind;
  /** Why the summary is not ours, if it is not. */
  aside?: FallbackReason;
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
  /** What it cost in dollars, if `compactWhenIdle` asked for it. Formats up to 4 lack it. */
  idleCost?: number;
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

export interface ToolFingerprint {
  name: string;
  sum: number;
  /** Set if pi-ai asks the provider to enforce the schema. */
  strict?: true;
}

/** A request's head and settings, as checksums. */
export interface HeadFingerprint {
  tools: ToolFingerprint[];
  /** The system prompt as the last handler left it, in parts, and as it was sent, whole. */
  sections: { section: string; file?: string; sum: number }[];
  blocks?: number;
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
  /** This is a checksum of the server's address, the list of extensions, and pi's setting `blockImages`. */
  setup?: number;
  /** The saved messages that other extensions left out, each as its role and timestamp. Missing if warm cannot rebuild. */
  omitted?: string[];
  /** Formats 2 and 3 lack this and the rest. */
  forced?: boolean;
  /** An estimate of what notes and patches have added by repeating text of the head. Formats up to 4 lack it. */
  repeatedTokens?: number;
  /** What pi itself had: the digest of its prompt's blocks, and checksums of the user's own part and of its tools. */
  base?: { lines: number; own: number; tools: number[] };
  /** Missing if it is that of the record before, on this branch. */
  head?: HeadFingerprint;
  /** By position, checksums of the conversation up to some of its messages. */
  sums?: Record<number, number>;
}

/** "resume" also stands for a server that has lost its cache. Formats up to 4 have "reasoning" in place of "rewrite". */
export type Occasion = "compaction" | "branch-summary" | "note" | "rewrite" | "resume" | "new-session";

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
  /** Whether it had a cache breakpoint. */
  marked: boolean;
  /** From sending it to the first token of the reply. */
  waitMs: number;
  /** What the server had said of its cache before the request, if that explains a miss. Format 4 lacks it. */
  serverSaid?: ServerWord;
  /** It is set if the server is known to be Ollama, which sends no `Server` header. Formats up to 4 lack it. */
  server?: "ollama";
}

/** "rewrite" means that the chat template renders the last run differently once a new prompt follows it. */
export type ServerWord = "rewrite" | "restart" | "sleep" | "unload";
