// What follows the last request: its reply, and one instruction.

import { type AssistantMessage, contentText, type TextContent, type ToolCall } from "@earendil-works/pi-ai";
import { convertToLlm, serializeConversation } from "@earendil-works/pi-coding-agent";
import type { Answered } from "../requests/requests.ts";
import { emptyReply, isAnswer, type Message } from "../session/messages.ts";
import { outline } from "../session/outline.ts";
import { openingOf, plural } from "../text.ts";
import type { Task } from "./task.ts";

const LEFT_OUT = "(Left out here.)";
/** Without a signature, pi-ai would give it an id that an earlier message may have, which OpenAI refuses. */
const PAUSED: TextContent = { type: "text", text: "(Paused.)", textSignature: "msg_system_pin" };

/** A user message has many templates drop the run's reasoning. Text at the end of a tool result does not. */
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

/** What pi-ai is to see before the tail: the tools, to write calls, and an image, which some headers depend on. */
export function writeLeadIn({ tools, image }: Answered): Message[] {
  return [
    { role: "system", content: "-", toolsAdded: tools, timestamp: 0 },
    { role: "user", content: image ? [image] : toContent("-"), timestamp: 0 },
  ];
}

function toContent(text: string): TextContent[] {
  return [{ type: "text", text }];
}

/**
 * Points at the first of the last `messages` of the conversation. It is quoted only if those words are among the
 * `sentTexts`, in which another extension may have redacted them.
 */
export function describeStart(messages: readonly Message[], sentTexts: readonly string[]): string | undefined {
  const replies = messages.filter((message) => message.role === "assistant" && isAnswer(message)).length;
  if (replies === 0) return undefined;
  const [first] = messages;
  const text = "content" in first ? contentText(first.content as TextContent[]) : "";
  const words = openingOf(text.trim());
  const span = replies === 1 ? "your last reply" : `your last ${plural(replies, "reply", "replies")}`;
  if (!words || !sentTexts.some((sent) => sent.includes(words))) return span;
  return `${span}, from ${first.role === "assistant" ? "your" : "the"} message that begins ${JSON.stringify(words)}`;
}

/** As pi's own request would have them, so that nothing is sent that it would lack. */
export function renderMessages(messages: Message[]): string {
  return serializeConversation(convertToLlm(messages));
}

/** The opening tags of keep's notes: what stands before a `wanted` text in the `sent` one. A skill or file does not. */
export function listNoteTags(wanted: readonly string[], sent: readonly string[]): string[] {
  const notes = sent.map((text, index) => text.slice(0, text.length - (wanted[index] ?? text).length));
  const elements = notes.flatMap((note) => outline([note])).filter(({ role, section }) =>
    role === "opener" && !section.parent
  );
  return [...new Set(elements.map(({ text }) => text.trim()))];
}

export function writeInstruction(
  { kind, end }: Task,
  piInstruction: string,
  missing: Message[],
  sentTexts: readonly string[],
  noteTags: readonly string[],
): string {
  const notes = noteTags.length > 0 ? ` So is the text in ${noteTags.join(" and ")}.` : "";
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
