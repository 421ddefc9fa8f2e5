// What follows the last request: its reply, and one instruction.

import { type AssistantMessage, contentText, type TextContent, type ToolCall } from "@earendil-works/pi-ai";
import { convertToLlm, serializeConversation } from "@earendil-works/pi-coding-agent";
import { toContent } from "../requests/extend.ts";
import type { Answered } from "../requests/requests.ts";
import { emptyReply, isAnswer, type Message } from "../session/messages.ts";
import { outline } from "../session/outline.ts";
import { openingOf, plural } from "../text.ts";
import type { Task } from "./task.ts";

const LEFT_OUT = "(Left out here.)";
/** Without a signature, pi-ai would give it an id that an earlier message may have, which OpenAI refuses. */
const PAUSED: TextContent = { type: "text", text: "(Paused.)", textSignature: "msg_system_pin" };

/** Many templates drop the run's reasoning at a user message, and not for text at the end of a tool result. */
export type Place = "user-message" | "tool-result";

export function listCalls(reply: AssistantMessage): ToolCall[] {
  return isAnswer(reply) ? reply.content.filter((block) => block.type === "toolCall") : [];
}

/** No other extension has seen the results of the reply's calls, so those go only as stand-ins. */
export function writeTail({ model, reply }: Answered, instruction: string, place: Place): Message[] {
  const { timestamp } = reply;
  const calls = listCalls(reply);
  const results = calls.map((call): Message => {
    const carries = place === "tool-result" && call === calls.at(-1);
    const content = toContent(carries ? `${LEFT_OUT}\n\n${instruction}` : LEFT_OUT);
    return { role: "toolResult", toolCallId: call.id, toolName: call.name, content, isError: false, timestamp };
  });
  if (place === "tool-result") return [reply, ...results];

  // Some servers refuse a user message anywhere but after a reply, and pi-ai drops one that is unfinished or empty.
  const pause: Message = { ...emptyReply(model, timestamp), content: [PAUSED] };
  const question: Message = { role: "user", content: toContent(instruction), timestamp };
  if (calls.length > 0) return [reply, ...results, pause, question];
  return [isAnswer(reply) && contentText(reply.content).trim() ? reply : pause, question];
}

/**
 * Points at the first of the last `messages` of the conversation. It is quoted only if exactly one of the `sentTexts` has
 * those words, since another extension may have redacted them, and a prompt such as "Go on." may occur twice.
 */
export function describeStart(messages: readonly Message[], sentTexts: readonly string[]): string | undefined {
  const replies = messages.filter((message) => message.role === "assistant" && isAnswer(message)).length;
  if (replies === 0) return undefined;
  const [first] = messages;
  const text = "content" in first ? contentText(first.content as TextContent[]) : "";
  const words = openingOf(text.trim());
  const span = replies === 1 ? "your last reply" : `your last ${plural(replies, "reply", "replies")}`;
  const isUnique = words !== "" && sentTexts.filter((sent) => sent.includes(words)).length === 1;
  if (!isUnique) return span;
  return `${span}, from ${first.role === "assistant" ? "your" : "the"} message that begins ${JSON.stringify(words)}`;
}

/** Writes messages as pi's own request would have them, so that nothing is sent that it would lack. */
export function renderMessages(messages: Message[]): string {
  return serializeConversation(convertToLlm(messages));
}

/** The outermost opening tags of keep's notes. A note is what stands before a `wanted` text in the `sent` one. */
export function listNoteTags(wanted: readonly string[], sent: readonly string[]): string[] {
  const readNote = (text: string, original = text): string => text.slice(0, text.length - original.length);
  const notes = sent.map((text, index) => readNote(text, wanted[index]));
  const elements = notes.flatMap((note) => outline([note])).filter(({ role, section }) =>
    role === "opener" && !section.parent
  );
  return [...new Set(elements.map(({ text }) => text.trim()))];
}

/** Whether the user, or an extension in the user's place, has written one of these tags. */
export function hasTag(messages: Message[], tags: readonly string[]): boolean {
  const prompts = convertToLlm(messages).filter(({ role }) => role === "user");
  const texts = prompts.map(({ content }) => contentText(content as TextContent[]));
  return texts.some((text) => tags.some((tag) => text.includes(tag)));
}

export function writeInstruction(
  { kind, end }: Task,
  piInstruction: string,
  missing: Message[],
  sentTexts: readonly string[],
  noteTags: readonly string[],
): string {
  const notes = noteTags.length > 0
    ? ` So is the text in ${noteTags.join(" and ")} at the start of a user message.`
    : "";
  const start = describeStart(end, sentTexts);
  const scope = {
    compaction: [
      start && `The end of the conversation (${start}) will be kept word for word. Summarize what comes before it.`,
      "If the conversation opens with an earlier summary, carry over everything in it that still holds.",
    ],
    branch: [`The branch to summarize is only the end of the conversation: ${start}.`],
  };
  const rendered = renderMessages(missing);
  return [
    ...rendered ? [`The summary must also cover these messages:\n<conversation>\n${rendered}\n</conversation>\n`] : [],
    "Stop working on the task. Do not call any tool. Reply with a summary and nothing else.",
    ...scope[kind].filter(Boolean),
    `Leave out the system prompt, which is sent separately.${notes}`,
    "",
    piInstruction,
  ].join("\n");
}
