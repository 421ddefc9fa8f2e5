// What keep's entries hold. They are a public contract: see docs/entries.md.

import type { SystemMessage, Tool, ToolCall } from "@earendil-works/pi-ai";

export type Head = Pick<SystemMessage, "content" | "sections" | "toolsAdded">;

/** Replaces `length` UTF-16 units of the old text, from `start`, with `text`. */
export type Splice = [start: number, length: number, text: string];

export type HeadReason =
  | "first-request"
  | "compaction"
  | "refresh"
  | "expired"
  | "own-prompt"
  | "lost-lines"
  | "rewritten"
  | "mid-run"
  | "notes-size"
  | "no-tools"
  | "hidden-tools"
  | "dropped-tools"
  | "new-tool"
  | "relay-failed"
  | "rejected"
  | "damaged"
  | "unbuilt"
  | "cut"
  | "edited"
  | "unchecked"
  | "unanswered"
  | "moved"
  | "patched";

export interface HeadData {
  model: string;
  reason: HeadReason;
  forced: boolean;
  /** A checksum of the user's own system prompt. Null if no run has shown it yet. */
  ownPrompt: number | null;
  hiddenTools: string[];
  /** The timestamp of the last patch before this head. Format 1 lacks this and the next two. */
  lastPatch?: number;
  /** Whether the patches up to that one are folded into the head. If not, a model that takes them gets them in place. */
  folded?: boolean;
  /** Whether the head has our `call_tool`. */
  relays?: boolean;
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
  /** Tools that the text defines, to be called through `call_tool`. Format 1 lacks this and the next. */
  late?: Tool[];
  /** Whether the model has our `call_tool` by now. */
  relays?: boolean;
  forced: boolean;
  /** For the transcript view: what changed, and in how many runs in a row. */
  summary: string;
  streak: number;
}

export interface RelayedCall {
  id: string;
  /** It named no available tool, or its arguments did not fit. */
  wrong: boolean;
  /** The arguments of `call_tool`, if they were anything but `{ name, arguments }` of the saved call. */
  written?: ToolCall["arguments"];
}

/** The calls of one reply that the model made through `call_tool`. */
export interface RelayData {
  model: string;
  /** The reply's. */
  timestamp: number;
  calls: RelayedCall[];
}

/** Something that has happened to a request on its way, and bears on what keep may hold. */
export type HazardData =
  /** Another extension removed or replaced text of the head on its way to the provider. */
  | { kind: "prompt-edited" | "tools-edited" }
  /** Another extension removed a note. */
  | { kind: "note-removed" }
  /** Another extension aborted the request. */
  | { kind: "stopped" }
  /** The model's server cut the conversation. `tokens` is the most that it was seen to take. */
  | { kind: "cut"; model: string; tokens: number };
