// Whether the last request held all that pi would summarize. Other extensions may have pruned it, on any API and in
// any way, so its words are counted.

import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Answered } from "../host/requests.ts";
import { sum } from "../numbers.ts";
import { isAnswer, type Message, messageKey } from "../session/messages.ts";
import type { Task } from "./task.ts";

/** A message may lack this many words, and this share of them, and still count as only redacted. */
const REDACTED = { words: 2, share: 0.05 };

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
  const stock = countEach(listWords([sent, isAnswer(reply) ? describeContent(reply) : []]));

  const leftOut = new Set(omitted);
  const replyAt = messages.findLastIndex((message) => messageKey(message) === messageKey(reply));
  const absent = new Set(messages.slice(replyAt + 1));
  // Newest first, since it is old messages that are pruned. Each word of the payload counts for one message.
  for (const message of messages.slice(0, replyAt + 1).reverse()) {
    const isLeftOutByPi = message.role === "assistant" && !isAnswer(message);
    // Reasoning, if it was sent, must not stand in for an older message.
    if (message.role === "assistant" && message !== messages[replyAt]) {
      takeWords(message.content.map((block) => block.type === "thinking" && block.thinking), stock);
    }
    if (!isLeftOutByPi && !leftOut.has(messageKey(message)) && takeWords(describeContent(message), stock)) continue;
    const isSpoken = message.role === "user" || message.role === "assistant" && !isLeftOutByPi;
    if (isSpoken && summarized.has(message)) return { kind: "pruned" };
    absent.add(message);
  }
  const missing = messages.filter((message) => absent.has(message) && summarized.has(message));
  return { kind: "whole", missing: missing.filter((message) => listWords(describeContent(message)).length > 0) };
}

/** Takes the content's words out of the stock, if enough of them are there. */
function takeWords(content: unknown, stock: Map<string, number>): boolean {
  const words = listWords(content);
  const needed = countEach(words);
  const lacking = sum([...needed], ([word, count]) => Math.max(0, count - (stock.get(word) ?? 0)));
  const isRedacted = lacking <= REDACTED.words + words.length * REDACTED.share && lacking < words.length / 2;
  if (lacking > 0 && !isRedacted) return false;
  for (const [word, count] of needed) stock.set(word, Math.max(0, (stock.get(word) ?? 0) - count));
  return true;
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
