// This file reads what a plan needs from a payload and its branch.

import { contentText } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { checksum, type Fields } from "../json.ts";
import type { Anchor } from "../session/entries.ts";
import { CHARACTERS_PER_TOKEN, guessTokens, isAnswered, isPrompt, isReply } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { listTexts } from "../wire/read.ts";
import type { Turn } from "./plan.ts";

export interface Conversation extends Pick<Turn, "startsRun" | "newest" | "hasMessage" | "isConversationShorter"> {
  /** Estimates the tokens from the message at this position up to the newest prompt. */
  countTokensSince(position: number): number;
}

export function readConversation(wire: Wire, items: readonly Fields[], branch: readonly SessionEntry[]): Conversation {
  const promptAt = branch.findLastIndex(isPrompt);
  const textsAt = (at: number): string[] => {
    const isFromUser = at in items && wire.roleOf(items[at]) === "user";
    return isFromUser ? listTexts(wire, items[at]) : [];
  };
  const toAnchor = (at: number): Anchor => ({ at, sum: checksum(textsAt(at)) });

  // Extensions may add messages of their own around the prompt, and may reword it.
  const prompt = readPrompt(branch, promptAt);
  const exact = items.findLastIndex((_item, at) => textsAt(at)[0] === prompt);
  const newestAt = exact >= 0 ? exact : items.findLastIndex((_item, at) => textsAt(at).length > 0);
  const startsRun = !branch.slice(promptAt + 1).some(isAnswered);
  // A prompt that is only an image has no place for a note, and the prompt before has had its reply.
  const isOlder = startsRun && items.slice(newestAt).some((item) => wire.roleOf(item) === "assistant");
  return {
    startsRun,
    newest: newestAt < 0 || isOlder ? undefined : toAnchor(newestAt),
    hasMessage: ({ at, sum }) => toAnchor(at).sum === sum,
    isConversationShorter: (characters) => guessTokens(items) * CHARACTERS_PER_TOKEN < characters,
    countTokensSince: (position) => Math.round(guessTokens(items.slice(position, newestAt))),
  };
}

/** Returns the text of the user's message among the prompts that end at `last`, or else that of the last. */
function readPrompt(branch: readonly SessionEntry[], last: number): string {
  const first = branch.findLastIndex((entry, index) => index < last && isReply(entry)) + 1;
  const prompts = branch.slice(first, last + 1).filter(isPrompt);
  const prompt = prompts.findLast(({ type }) => type === "message") ?? prompts.at(-1);
  if (prompt?.type === "custom_message") return contentText(prompt.content);
  return prompt?.type === "message" && prompt.message.role === "user" ? contentText(prompt.message.content) : "";
}
