// Some servers, Ollama among them, drop old messages that do not fit, and say nothing. Only their token count shows it.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { sum } from "../numbers.ts";
import { HEAD_ENTRY, isEntry, LAYOUT_ENTRY } from "../session/entries.ts";
import {
  countPromptTokens,
  guessTextTokens,
  guessTokens,
  isAnswer,
  isPrompt,
  isReply,
  listSince,
  modelOf,
} from "../session/messages.ts";

/** No real count of a pi request is lower, so a server that gives one is making its figures up. */
const MIN_PROMPT_TOKENS = 512;
/** Text has at least this share of the tokens that the rule of thumb gives it. */
export const MIN_SHARE_OF_GUESS = 0.25;
/** A hosted model's count of the same conversation varies by up to about this share. */
const COUNT_NOISE = 0.0025;
/** A template wraps reasoning in some tokens of its own. */
const REASONING_MARGIN = 1.25;

/** How the conversation has grown between two requests. */
export interface Growth {
  /** The reply to the earlier one. */
  previous: AssistantMessage;
  /** A guess at the tokens of the text that was added. */
  added: number;
  /** At most this many tokens of reasoning, which a template may have dropped at a new prompt. */
  reasoning: number;
  /** A guess at the tokens of all text, for a server whose count stands still. */
  guessTotal(): number;
}

/** Whether the later request has fewer tokens than it must have, if it extends the earlier one. */
export function isTruncated({ previous, added, reasoning, guessTotal }: Growth, reply: AssistantMessage): boolean {
  const before = countPromptTokens(previous.usage);
  const now = countPromptTokens(reply.usage);
  if (Math.min(before, now) < MIN_PROMPT_TOKENS) return false;
  if (now === before && now >= guessTotal()) return false;
  return now - before + reasoning * REASONING_MARGIN + before * COUNT_NOISE < added * MIN_SHARE_OF_GUESS;
}

/** The growth from a branch's last answered request to its end. Undefined if more than growth may have happened. */
export function measureGrowth(branch: readonly SessionEntry[], reply: AssistantMessage): Growth | undefined {
  const index = branch.findLastIndex((entry) => isReply(entry) && isAnswer(entry.message));
  const last = branch[index];
  if (!last || !isReply(last) || modelOf(last.message) !== modelOf(reply)) return undefined;
  const since = branch.slice(index);
  if (last.message.responseModel !== reply.responseModel || since.some(isRewrite)) return undefined;
  return {
    previous: last.message,
    added: guessSentText(since),
    reasoning: since.some(isPrompt) ? countReasoning(branch.slice(0, index)) : 0,
    guessTotal: () => guessSentText(branch),
  };
}

function isRewrite(entry: SessionEntry): boolean {
  const types = ["compaction", "branch_summary", "context_edit", "thinking_level_change"];
  return types.includes(entry.type) || isEntry(entry, HEAD_ENTRY) || isEntry(entry, LAYOUT_ENTRY);
}

/** The output of the last run's replies that had reasoning. */
function countReasoning(entries: readonly SessionEntry[]): number {
  const run = listSince(entries, isPrompt);
  return sum(run.filter(isReply), ({ message }) => countReasoningTokens(message));
}

function countReasoningTokens({ content, usage }: AssistantMessage): number {
  const thinking = content.filter((block) => block.type === "thinking");
  return thinking.length > 0 ? Math.max(usage.output, guessTokens(thinking)) : 0;
}

function guessSentText(entries: readonly SessionEntry[]): number {
  const sent = entries.filter((entry) => !isReply(entry) || isAnswer(entry.message));
  return sum(sent, (entry) => entry.type === "message" ? guessTextTokens(entry.message) : 0);
}
