// Some servers drop old messages that do not fit, and say nothing. Only their token count shows it.

import type { AssistantMessage, Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { sum } from "../numbers.ts";
import { findData, isEntry, parseEntry } from "../session/entries.ts";
import {
  countPromptTokens,
  guessTextTokens,
  guessTokens,
  isAnswered,
  isBilled,
  isCompaction,
  isPrompt,
  isReply,
  listSince,
  modelOf,
} from "../session/messages.ts";

/** No real count of a pi request is lower, so a server that gives one is making its figures up. */
const MIN_PROMPT_TOKENS = 512;
/**
 * A real count is at least this share of pi's estimate: `text` for any piece of text, and `request` for a whole
 * request.
 */
const MIN_DENSITY = { text: 0.25, request: 0.6 };
/** New text has about the density of the rest. */
const MIN_SHARE_OF_DENSITY = 0.95;
/** A hosted model's count of the same conversation varies by up to about this much. */
const NOISE = { share: 0.0025, tokens: 128 };
/** A template wraps reasoning, and the head, in tokens of its own. */
const MARGIN = 1.25;
/** The counts of a server that is at its limit differ by less. */
const MIN_RISE = 0.05;

/**
 * These are the stored names. A "cut" is truncation beyond doubt. After a "possible-cut" a summary might lack history,
 * but nothing is claimed.
 */
export type Truncation = "cut" | "possible-cut";

/** How a conversation has grown since an earlier request. All but `before` are guesses, in tokens. */
export interface Growth {
  /** The server's count of the earlier request. */
  before: number;
  added: number;
  /** What a template may have dropped at a new prompt. */
  reasoning: number;
  head?: number;
  /** All of the later request. */
  total?: number;
}

/** Whether the later request has fewer tokens than it must have. */
export function findTruncation(
  { before, added, reasoning, head = 0, total }: Growth,
  usage: Usage,
): Truncation | undefined {
  const now = countPromptTokens(usage);
  if (now < MIN_PROMPT_TOKENS || isMostlyCached(before, head, usage)) return undefined;
  if (now === before && now >= (total ?? 0)) return undefined;

  const allowance = reasoning * MARGIN + before * NOISE.share;
  const grown = now - before + allowance;
  if (before >= MIN_PROMPT_TOKENS && grown < guessLeastGrowth(added, MIN_DENSITY.text)) return "cut";
  if (!total) return undefined;
  const density = now / total;
  const expected = guessLeastGrowth(added, Math.min(1, density) * MIN_SHARE_OF_DENSITY);
  const fallsShort = before > 0 && grown + NOISE.tokens < expected;
  return fallsShort || density < MIN_DENSITY.request ? "possible-cut" : undefined;
}

/** Text that was taken out may have had more tokens than estimated, so a negative `added` is divided. */
function guessLeastGrowth(added: number, density: number): number {
  return added > 0 ? added * density : added / density;
}

/** Whether most of the conversation, of which an earlier request had `before` tokens, has come from the cache. */
export function isMostlyCached(before: number, head: number, { cacheRead }: Usage): boolean {
  const conversation = Math.max(0, before - head * MARGIN);
  return before > 0 && cacheRead > before - conversation / 2 - NOISE.tokens;
}

/** The growth since a branch's last answer. `added` is missing where the entries do not show it. */
export function measureGrowth(
  branch: readonly SessionEntry[],
  reply: AssistantMessage,
): Omit<Growth, "added"> & Partial<Growth> | undefined {
  const index = branch.findLastIndex(isAnswered);
  const [last, since] = [branch[index], branch.slice(index)];
  if (!last || !isReply(last) || modelOf(last.message) !== modelOf(reply)) return undefined;
  if (last.message.responseModel !== reply.responseModel || since.some(isCompaction)) return undefined;
  const run = since.some(isPrompt) ? listSince(branch.slice(0, index), isPrompt).filter(isReply) : [];
  const sent = since.filter((entry) => !isReply(entry) || isAnswered(entry));
  const added = sum(sent, (entry) => entry.type === "message" ? guessTextTokens(entry.message) : 0);
  const before = countPromptTokens(last.message.usage);
  return {
    before,
    added: since.some(isRewrite) ? undefined : added,
    reasoning: sum(run, ({ message }) => countReasoningTokens(message, before)),
  };
}

function isRewrite(entry: SessionEntry): boolean {
  const types = ["branch_summary", "context_edit", "thinking_level_change"];
  return types.includes(entry.type) || isEntry(entry, "system-pin.head") || isEntry(entry, "system-pin.layout");
}

/**
 * Estimates the reasoning that a reply adds to a prompt of `promptTokens`. A reply with more output than that has not
 * been sent back whole.
 */
function countReasoningTokens({ content, usage }: AssistantMessage, promptTokens: number): number {
  const thinking = content.filter((block) => block.type === "thinking");
  const output = usage.output < promptTokens ? usage.output : 0;
  return thinking.length > 0 ? Math.max(output, guessTokens(thinking)) : 0;
}

/** The most that the later request would have counted without truncation. */
export function guessUntruncated({ before, added, total = 0 }: Growth, usage: Usage): number {
  const grown = before > 0 ? before + added * MARGIN : total * MARGIN;
  return Math.round(Math.max(grown, countPromptTokens(usage) * (1 + MIN_RISE)));
}

/**
 * What has been recorded of the model's server. A record no longer counts once the server has counted as many tokens as
 * it seemed to lack room for, or has sent a bill, since earlier releases also suspected hosted models.
 */
export function listTruncations(branch: readonly SessionEntry[], model: string): Truncation[] {
  let truncations: { kind: Truncation; tokens?: number }[] = [];
  if (!findData(branch, "system-pin.hazard")) return [];
  for (const entry of branch) {
    const truncation = parseEntry(entry, "system-pin.hazard");
    if (truncation?.model === model) truncations.push(truncation);
    if (truncations.length === 0 || !isReply(entry) || modelOf(entry.message) !== model) continue;
    const counted = countPromptTokens(entry.message.usage);
    truncations = isBilled(entry.message.usage) ? [] : truncations.filter(({ tokens = 0 }) => counted < tokens);
  }
  return truncations.map(({ kind }) => kind);
}
