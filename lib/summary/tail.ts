// What follows the last request: the messages since, and one instruction.

import { contentText, type TextContent, type ToolResultMessage } from "@earendil-works/pi-ai";
import {
  serializeConversation,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import type { SummaryKind } from "../session/entries.ts";
import { isAnswer, isSystem, type Message } from "../session/messages.ts";
import { plural } from "../text.ts";

const QUOTED_CHARS = 80;
const CONVERSATION_END = "</conversation>\n\n";

/**
 * No other extension has seen these messages yet, so they go out only as far as pi's own request would send them.
 * Of those in `omitted`, which pi's request lacks, only the model's reply and a stand-in for each result are needed.
 */
export function listNewMessages(since: readonly SessionEntry[], omitted: (entry: SessionEntry) => boolean): Message[] {
  return since.flatMap((entry) =>
    sessionEntryToContextMessages(entry).flatMap((message): Message[] => {
      if (message.role === "assistant") return [message];
      if (message.role === "toolResult") return [shorten(message, omitted(entry))];
      if (isSystem(message) || omitted(entry)) return [];
      return [withoutImages(message)];
    })
  );
}

function shorten(result: ToolResultMessage, omitted: boolean): ToolResultMessage {
  const text = omitted ? "(Left out here.)" : serializeConversation([result]);
  return { ...result, content: [{ type: "text", text }], details: undefined };
}

function withoutImages(message: Message): Message {
  if (message.role !== "user" && message.role !== "custom") return message;
  return { ...message, content: contentText(message.content) };
}

/** pi's own instruction, from its prompt, which has the conversation first. The user's words may hold any tag. */
export function extractInstruction(prompt: string, userInstructions = ""): string {
  const latestStart = prompt.length - userInstructions.length - CONVERSATION_END.length;
  return prompt.slice(prompt.lastIndexOf(CONVERSATION_END, latestStart) + CONVERSATION_END.length);
}

/**
 * Points at the first of the last `messages` of the conversation. It is quoted only if `wasSent` finds those words in
 * the last request, where another extension may have redacted them.
 */
export function describeStart(messages: readonly Message[], wasSent: (text: string) => boolean): string | undefined {
  const spoken = messages.filter((message) => !isSystem(message));
  const [first] = spoken;
  const replies = spoken.filter((message) => message.role === "assistant" && isAnswer(message)).length;
  if (replies === 0) return undefined;
  const text = "content" in first ? contentText(first.content as TextContent[]) : "";
  const words = [...text.trim().slice(0, 2 * QUOTED_CHARS)].slice(0, QUOTED_CHARS).join("");
  const span = replies === 1 ? "your last reply" : `your last ${plural(replies, "reply", "replies")}`;
  if (!words || !wasSent(words)) return span;
  return `${span}, from ${first.role === "assistant" ? "your" : "the"} message that begins ${JSON.stringify(words)}`;
}

export function writeInstruction(kind: SummaryKind, piInstruction: string, start: string | undefined): string {
  const scope = {
    compaction: [
      start && `The end of the conversation (${start}) will be kept word for word. Summarize what comes before it.`,
      "If the conversation opens with an earlier summary, carry over everything in it that still holds.",
    ],
    branch: [start && `The branch to summarize is only the end of the conversation: ${start}.`],
  };
  return [
    "Stop working on the task. Do not call any tool. Reply with a summary and nothing else.",
    ...scope[kind].filter(Boolean),
    "Leave out the system prompt and any <prompt_update>, which are sent separately.",
    "",
    piInstruction,
  ].join("\n");
}
