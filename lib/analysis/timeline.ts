// This file walks a session's entries and gathers, for each request, what happened since the one before.

import {
  type AssistantMessage,
  contentText,
  getCurrentSystemMessage,
  type SystemMessage,
  type ToolResultMessage,
} from "@earendil-works/pi-ai";
import type { BranchSummaryEntry, CompactionEntry, FileEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Growth, measureGrowth } from "../cache/truncation.ts";
import {
  type BreakData,
  isDamaged,
  parseEntry,
  readKey,
  type SummaryData,
  type WatchData,
} from "../session/entries.ts";
import {
  checkUsage,
  countPromptTokens,
  guessTokens,
  isAnswer,
  isPrompt,
  isRenewal,
  type Message,
} from "../session/messages.ts";
import { openingOf } from "../text.ts";
import { advanceBaseline, type Baseline } from "./misses.ts";

/** pi's request for a summary has no more of a tool result. */
const SUMMARIZED_RESULT_TOKENS = 500;

/** These things have happened since the last request that the provider read. */
interface Events {
  recorded?: BreakData;
  watched?: WatchData;
  newHead?: string;
  /** keep changed its notes, and took one out. */
  noted?: boolean;
  noteEnded?: boolean;
  /** pi wrote a patch with section changes. */
  patched?: boolean;
  compacted?: boolean;
  /** A message that had been sent was edited. */
  edited?: boolean;
  /** The model changed, or a request failed, as one does that overflows the window. */
  disrupted?: boolean;
  /** pi's timer renewed the cache. */
  warmed?: boolean;
  /** This tool call took longest. */
  slowest?: { tool: string; ms: number };
  /** A tool's result says that it loaded others. */
  loaded?: { tool?: string };
  /** About this many tokens have been in no request yet. */
  newTokens: number;
}

/** These facts hold at one entry, given the entries above it in the tree. */
interface Lineage {
  /** The head is replayed from the patches, without the section changes of pinned ones. */
  head?: SystemMessage;
  thinking?: string;
  /** Only the start of the latest prompt is kept. */
  prompt: string;
  guessedTokens: number;
  /** This guess covers all messages, also those that a compaction has replaced. */
  historyTokens: number;
  /** pi's request for a summary would have `plainTokens` of them, less those that are summarized already. */
  plainTokens: number;
  summarizedTokens: number;
  request?: Step;
}

export interface Step extends Events, Omit<Lineage, "request"> {
  entryId: string;
  reply: AssistantMessage;
  /** It was cancelled before the provider gave figures. What led up to it also counts for the next request. */
  aborted: boolean;
  /** It is the first request of a fork. */
  forked: boolean;
  baseline?: Baseline;
  growth?: Growth;
  /** If this request starts a run, these are the answers of the run before. */
  lastRun?: AssistantMessage[];
  /** `previous` is the request before in time, and `parent` the one before on the branch. They differ after `/tree`. */
  previous?: Step;
  parent?: Step;
}

/** A side request is one beside the conversation. */
export interface Side {
  entry: SessionEntry;
  prompt: string;
  previous?: Step;
  /** A summary has a guess at the size of pi's request, and may have an entry of ours. */
  guessedTokens: number;
  ours?: SummaryData;
  /** A summary's request could have extended the `previous` request. */
  follows?: boolean;
}

export class Timeline {
  readonly steps: Step[] = [];
  readonly sides: Side[] = [];
  /** Damaged entries are left out. */
  readonly entries: SessionEntry[] = [];
  /** This maps each model to the `Server` header of its replies. */
  readonly servers = new Map<string, string | undefined>();

  #lineage: Lineage = { prompt: "", guessedTokens: 0, historyTokens: 0, plainTokens: 0, summarizedTokens: 0 };
  readonly #lineages = new Map<string | null, Lineage>([[null, this.#lineage]]);
  /** This maps an entry's id to what held before that entry. */
  readonly #lineagesBefore = new Map<string, Lineage>();
  readonly #pinned = new Set<number>();
  #events: Events = { newTokens: 0 };
  #baseline?: Baseline;
  #previous?: Step;
  #forkedAt = -Infinity;
  /** These entries, the last reply among them, have been in no request that was read. */
  #unsent = new Set<string>();
  /** The entries and answers go back to the start of the run that the last answer belongs to. */
  #recent: SessionEntry[] = [];
  #run: AssistantMessage[] = [];
  #promptIndex?: number;

  /** Throws if the entry is damaged. pi reads session files without validating them, so it may have any shape. */
  visit(entry: FileEntry): void {
    if (entry.type === "session") {
      if (entry.parentSession) this.#forkedAt = Date.parse(entry.timestamp);
      return;
    }
    const leaf = this.#lineage;
    this.#lineage = this.#lineages.get(entry.parentId) ?? leaf;
    // This is set before the entry is read too, so that the children of a damaged entry find their lineage.
    this.#lineages.set(entry.id, this.#lineage);
    this.#lineagesBefore.set(entry.id, this.#lineage);
    if (typeof entry.type !== "string" || isDamaged(entry)) throw new Error("The entry is damaged.");
    this.#read(entry, leaf);
    this.#lineages.set(entry.id, this.#lineage);
    this.#unsent.add(entry.id);
    if (isPrompt(entry)) this.#promptIndex ??= this.#recent.length;
    this.#recent.push(entry);
    this.entries.push(entry);
  }

  /** `leaf` is what held at the entry before in time, which after `/tree` is on another branch. */
  #read(entry: SessionEntry, leaf: Lineage): void {
    if (entry.type === "message") this.#readMessage(entry.id, entry.message);
    if (entry.type === "custom") this.#readOurs(entry);
    if (entry.type === "custom_message") this.#grow(guessTokens(entry.content));
    if (entry.type === "compaction" || entry.type === "branch_summary") this.#readSummary(entry, leaf);
    if (entry.type === "model_change") this.#events.disrupted = true;
    if (entry.type === "thinking_level_change") this.#lineage = { ...this.#lineage, thinking: entry.thinkingLevel };
    // pi takes a failed reply out with such an edit, and no request has had that.
    if (entry.type === "context_edit" && !this.#unsent.has(entry.targetId)) this.#events.edited = true;
    if (isRenewal(entry) && countPromptTokens(checkUsage(entry.usage)) > 0) {
      const promptTokens = countPromptTokens(entry.usage);
      this.#baseline = { promptTokens, timestamp: Date.parse(entry.timestamp), reportedCache: true };
      this.#events.warmed = true;
      this.#addSide({ ...entry, usage: checkUsage(entry.usage) });
    }
  }

  #readSummary(saved: CompactionEntry | BranchSummaryEntry, leaf: Lineage): void {
    const entry = { ...saved, usage: saved.usage && checkUsage(saved.usage) };
    const now = this.#lineage;
    this.#baseline = undefined;
    const summary = guessTokens(entry.summary);
    if (entry.type !== "compaction") {
      this.#addSide(entry, leaf.plainTokens - now.plainTokens, leaf);
      return this.#grow(summary);
    }
    const firstKept = this.#lineagesBefore.get(entry.firstKeptEntryId) ?? now;
    this.#addSide(entry, firstKept.plainTokens - now.summarizedTokens);
    this.#events.compacted = true;
    this.#events.newTokens += summary;
    const guessedTokens = guessTokens(now.head) + summary + Math.max(0, now.historyTokens - firstKept.historyTokens);
    // The request for the next summary has this one in it.
    this.#lineage = { ...now, guessedTokens, summarizedTokens: firstKept.plainTokens - summary };
  }

  #readOurs(entry: SessionEntry): void {
    const events = this.#events;
    const key = readKey(entry, "system-pin.patch");
    if (key) this.#pinned.add(parseInt(key));
    events.recorded ??= parseEntry(entry, "system-pin.break");
    events.watched = parseEntry(entry, "system-pin.watch") ?? events.watched;
    const layout = parseEntry(entry, "system-pin.layout");
    events.newHead ??= (layout ?? parseEntry(entry, "system-pin.head"))?.reason;
    events.noted ||= (layout?.change ?? parseEntry(entry, "system-pin.note")) !== undefined;

    events.noteEnded ||= layout?.change === "ends" || layout?.change === "changes";

    const sent = parseEntry(entry, "system-pin.sent");
    if (sent) this.servers.set(sent.model, sent.server);
    if (parseEntry(entry, "system-pin.warm")?.read.tokens || parseEntry(entry, "system-pin.attempt")) {
      this.#addSide(entry);
    }
    const ours = parseEntry(entry, "system-pin.summary");
    const summary = ours && this.sides.findLast((side) => "summary" in side.entry);
    if (summary) summary.ours = ours;
  }

  #readMessage(id: string, message: Message): void {
    if (message.role === "system") {
      const sent = this.#pinned.has(message.timestamp) ? { ...message, sections: {} } : message;
      const { head: old, guessedTokens } = this.#lineage;
      const head = getCurrentSystemMessage(old ? [old, sent] : [sent]);
      this.#lineage = { ...this.#lineage, head, guessedTokens: guessedTokens - guessTokens(old) + guessTokens(head) };
      this.#events.patched ||= message.sections !== undefined;
      return;
    }
    if (message.role === "user") {
      this.#lineage = { ...this.#lineage, prompt: excerpt(contentText(message.content ?? "")) };
    }
    if (message.role === "assistant") this.#readReply(id, message);
    if (message.role === "toolResult") this.#readResult(message);
    if (message.role === "assistant" && !isAnswer(message)) return;
    const tokens = guessTokens("content" in message ? message.content : message);
    this.#grow(tokens, guessPlainTokens(message) ?? tokens);
  }

  /** pi up to 0.85 saved no change of tools but `addedToolNames`, and no duration. */
  #readResult(result: ToolResultMessage & { addedToolNames?: string[] }): void {
    const events = this.#events;
    const ms = result.durationMs ?? result.timestamp - Date.parse(this.#recent.at(-1)?.timestamp ?? "");
    if (!events.slowest || ms > events.slowest.ms) events.slowest = { tool: result.toolName, ms };
    const tool = result.addedToolNames?.[0];
    if (tool || /tool.?search|search.?tools/i.test(result.toolName)) events.loaded = { tool };
  }

  #readReply(entryId: string, saved: AssistantMessage): void {
    const reply = { ...saved, usage: checkUsage(saved.usage) };
    const hasFigures = countPromptTokens(reply.usage) > 0;
    if (!Array.isArray(reply.content)) throw new Error("The reply has no content.");
    // A request that failed cost nothing, so what led up to it is charged to the next.
    if (!hasFigures && reply.stopReason === "error") {
      this.#events.disrupted = true;
      return;
    }

    const { request: parent, ...lineage } = this.#lineage;
    const previous = this.#previous;
    const growth = measureGrowth(this.#recent, reply);
    const step: Step = {
      ...this.#events,
      ...lineage,
      entryId,
      reply,
      aborted: !hasFigures && reply.stopReason === "aborted",
      forked: previous !== undefined && previous.reply.timestamp < this.#forkedAt && reply.timestamp >= this.#forkedAt,
      baseline: this.#baseline,
      growth: growth?.added === undefined ? undefined : { ...growth, added: growth.added },
      lastRun: this.#promptIndex === undefined ? undefined : this.#run,
      previous,
      parent,
    };
    this.steps.push(step);
    if (step.aborted) return;

    this.#lineage = { ...lineage, request: step };
    this.#previous = step;
    this.#baseline = advanceBaseline(this.#baseline, reply.usage, reply.timestamp);
    this.#events = { newTokens: 0 };
    this.#unsent = new Set();
    if (this.#promptIndex !== undefined) {
      this.#recent = this.#recent.slice(this.#promptIndex);
      this.#run = [];
      this.#promptIndex = undefined;
    }
    if (isAnswer(reply)) this.#run.push(reply);
  }

  #grow(tokens: number, plainTokens = tokens): void {
    this.#events.newTokens += tokens;
    const grown = { ...this.#lineage };
    grown.guessedTokens += tokens;
    grown.historyTokens += tokens;
    grown.plainTokens += plainTokens;
    this.#lineage = grown;
  }

  #addSide(entry: SessionEntry, guessedTokens = 0, { request } = this.#lineage): void {
    const follows = request === this.#previous && !this.#events.disrupted;
    this.sides.push({ entry, prompt: this.#lineage.prompt, previous: this.#previous, guessedTokens, follows });
  }
}

/** pi's request for a summary leaves out reasoning and images, and shortens tool results. */
function guessPlainTokens(message: Message): number | undefined {
  if (message.role !== "user" && message.role !== "assistant" && message.role !== "toolResult") return undefined;
  const text = guessTokens(contentText(message.content ?? ""));
  if (message.role === "toolResult") return Math.min(text, SUMMARIZED_RESULT_TOKENS);
  return message.role === "user" ? text : text + guessTokens(message.content.filter(({ type }) => type === "toolCall"));
}

function excerpt(text: string): string {
  return openingOf(text.trimStart().slice(0, 1_000).replace(/\s+/g, " ")).trimEnd();
}
