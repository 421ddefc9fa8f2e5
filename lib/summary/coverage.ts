// Whether the last request held all that pi would summarize. Other extensions may have pruned it, on any API and in
// any way, so its words are counted.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Answered } from "../requests/requests.ts";
import { sum } from "../numbers.ts";
import { isAnswer, type Message, messageKey } from "../session/messages.ts";
import type { Task } from "./task.ts";

/**
 * A message may lack this share of its words and still count as only redacted. A user's or assistant's may lack a few
 * more, since pi has to summarize if one of those is in doubt. Any other is then simply sent along.
 */
const REDACTED = { share: 0.05, spokenWords: 2 };

export type Coverage =
  /** `missing` is what pi's request would hold besides: newer messages, or tool results that were shortened. */
  | { kind: "whole"; missing: Message[] }
  | { kind: "pruned" };

/** `sent` is the conversation in the last payload. */
export function checkCoverage(
  { messages, summarized }: Pick<Task, "messages" | "summarized">,
  sent: unknown,
  { reply, omitted }: Pick<Answered, "reply" | "omitted">,
): Coverage {
  const stock = countEach([...listWords([sent, describeContent(reply)]), ...listReasoningWords(reply)]);

  const replyAt = messages.findLastIndex((message) => messageKey(message) === messageKey(reply));
  const leftOut = new Set(omitted);
  const answered = messages.slice(0, replyAt + 1).filter((message) => !isUnfinished(message));
  const found = findAll(answered.filter((message) => !leftOut.has(messageKey(message))), stock);

  if (answered.some((message) => isSpoken(message) && summarized.has(message) && !found.has(message))) {
    return { kind: "pruned" };
  }
  const missing = messages.filter((message) => summarized.has(message) && !found.has(message));
  return { kind: "whole", missing: missing.filter((message) => listWords(describeContent(message)).length > 0) };
}

function isSpoken({ role }: Message): boolean {
  return role === "user" || role === "assistant";
}

function isUnfinished(message: Message): boolean {
  return message.role === "assistant" && !isAnswer(message);
}

/** Each word of the stock counts for one message, so that what is there cannot stand in for what is gone. */
function findAll(messages: readonly Message[], stock: Map<string, number>): Set<Message> {
  const found = new Set<Message>();
  const doubtful: [Message, string[]][] = [];
  // Newest first, since it is old messages that are pruned.
  for (const message of messages.toReversed()) {
    const words = listWords(describeContent(message));
    if (takeWords(words, stock, 0)) found.add(message);
    else doubtful.push([message, words]);
    if (message.role === "assistant") takeWords(listReasoningWords(message), stock, 0);
  }
  // Longest first, since a short message could hide among the words of a long one.
  for (const [message, words] of doubtful.sort(([, a], [, b]) => b.length - a.length)) {
    const anyWords = isSpoken(message) ? REDACTED.spokenWords : 0;
    const redactable = Math.min(anyWords + words.length * REDACTED.share, (words.length - 1) / 2);
    if (takeWords(words, stock, redactable)) found.add(message);
  }
  return found;
}

/** Takes the words out of the stock, unless it lacks more than `allowed` of them. */
function takeWords(words: readonly string[], stock: Map<string, number>, allowed: number): boolean {
  const needed = countEach(words);
  const lacking = sum([...needed], ([word, count]) => Math.max(0, count - (stock.get(word) ?? 0)));
  if (lacking > allowed) return false;
  for (const [word, count] of needed) stock.set(word, Math.max(0, (stock.get(word) ?? 0) - count));
  return true;
}

function listReasoningWords({ content }: AssistantMessage): string[] {
  return listWords(content.map((block) => block.type === "thinking" && block.thinking));
}

function countEach(words: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}

/** Its text, and the values in its tool calls. */
function describeContent(message: Message): unknown {
  const content = convertToLlm([message])[0]?.content ?? "";
  if (typeof content === "string") return content;
  return content.map((block) => block.type === "text" ? block.text : block.type === "toolCall" && block.arguments);
}

function listWords(value: unknown, words: string[] = []): string[] {
  if (typeof value === "string") {
    // Some APIs have a call's arguments as JSON text, in which a line break is a backslash and a letter.
    for (const [word] of value.replace(/\\[nrt]/g, " ").matchAll(/[\p{L}\p{N}_-]+/gu)) words.push(word);
  } else if (typeof value === "object" && value !== null && !ArrayBuffer.isView(value)) {
    for (const inner of Object.values(value)) listWords(inner, words);
  }
  return words;
}
