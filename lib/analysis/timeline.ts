// Walks a session's entries and gathers, for each request, what happened since the one before.

import { type AssistantMessage, getCurrentSystemMessage, type SystemMessage, type Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../json.ts";
import {
  BREAK_ENTRY,
  type BreakData,
  HEAD_ENTRY,
  type HeadReason,
  NOTE_ENTRY,
  PATCH_ENTRY,
  readKey,
  unseal,
} from "../session/entries.ts";
import { countPromptTokens, guessTokens } from "../session/messages.ts";
import { advanceBaseline, type Baseline } from "./misses.ts";

interface Events {
  recorded?: BreakData;
  newHead?: HeadReason;
  noted?: boolean;
  /** pi wrote a patch with section changes. */
  patched?: boolean;
  compacted?: boolean;
}

/** What holds at one entry, given the entries above it in the tree. */
interface Lineage {
  /** The replayed patches, but for the section changes of pinned ones. */
  prompt?: SystemMessage;
  request?: Step;
  guessedTokens: number;
}

export interface Step extends Events, Omit<Lineage, "request"> {
  entryId: string;
  reply: AssistantMessage;
  baseline?: Baseline;
  /** The request before this one in time, and the one before it on its branch. They differ after `/tree`. */
  previous?: Step;
  parent?: Step;
}

export function listSteps(entries: readonly SessionEntry[]): Step[] {
  const steps: Step[] = [];
  const lineages = new Map<string | null, Lineage>();
  const pinned = new Set<number>();
  let lineage: Lineage = { guessedTokens: 0 };
  let baseline: Baseline | undefined;
  let events: Events = {};
  lineages.set(null, lineage);

  function visit(entry: SessionEntry): void {
    lineage = lineages.get(entry.parentId) ?? lineage;
    if (entry.type === "compaction" || entry.type === "branch_summary") baseline = undefined;
    if (entry.type === "compaction") {
      events.compacted = true;
      lineage = { ...lineage, guessedTokens: guessTokens([lineage.prompt, entry.summary]) };
    } else if (entry.type === "usage" && entry.kind === "cache_warm" && isUsage(entry.usage)) {
      baseline = advanceBaseline(baseline, entry.usage, Date.parse(entry.timestamp), true);
    } else if (entry.type === "custom") {
      const key = readKey(entry, PATCH_ENTRY);
      if (key) pinned.add(parseInt(key));
      events.recorded ??= unseal(entry, BREAK_ENTRY);
      events.newHead ??= unseal(entry, HEAD_ENTRY)?.reason;
      events.noted ||= unseal(entry, NOTE_ENTRY) !== undefined;
    } else if (entry.type === "message") {
      const { message } = entry;
      if (message.role === "system") {
        const sent = pinned.has(message.timestamp) ? { ...message, sections: {} } : message;
        lineage = { ...lineage, prompt: getCurrentSystemMessage(lineage.prompt ? [lineage.prompt, sent] : [sent]) };
        events.patched ||= message.sections !== undefined;
      } else if (message.role === "assistant" && wasRead(message)) {
        const { request: parent, ...rest } = lineage;
        steps.push({ ...events, ...rest, entryId: entry.id, reply: message, baseline, previous: steps.at(-1), parent });
        lineage = { ...rest, request: steps.at(-1) };
        baseline = advanceBaseline(baseline, message.usage, message.timestamp);
        events = {};
      }
      lineage = { ...lineage, guessedTokens: lineage.guessedTokens + guessTokens(message) };
    }
    if (entry.id) lineages.set(entry.id, lineage);
  }

  for (const entry of entries) {
    try {
      visit(entry);
    } catch {
      // pi reads session files without validating them, so an entry may have any shape. A damaged one is skipped.
    }
  }
  return steps;
}

/** A request that failed without usage cost nothing, so what led up to it is charged to the next. */
function wasRead(reply: AssistantMessage): boolean {
  if (!isUsage(reply.usage)) return false;
  return countPromptTokens(reply.usage) > 0 || reply.stopReason !== "error" && reply.stopReason !== "aborted";
}

function isUsage(usage: Usage): boolean {
  return isRecord(usage) && isRecord(usage.cost) &&
    [usage.input, usage.cacheRead, usage.cacheWrite].every(Number.isFinite);
}
