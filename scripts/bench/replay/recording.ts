// A saved session as a script: what the user said and when, what the model replied, and what each tool returned.

import { contentText } from "@earendil-works/pi-ai";
import { convertToLlm, type SessionEntry, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import { isAnswer, isCompaction, isReply } from "../../../lib/session/messages.ts";
import { describeError } from "../../../lib/text.ts";
import type { Reply } from "../../../tests/support/server.ts";
import { readBranch } from "../branch.ts";

export interface Turn {
  /** All that was said to the model since its last reply. Empty after tool results. */
  prompt: string;
  /** From the end of the last reply to this prompt. */
  pauseMs: number;
  /** Missing if the user pressed Esc, or the request failed and the user had to prompt again. */
  reply?: Reply;
}

export interface Recording {
  turns: Turn[];
  /** By the id of the call. */
  results: Record<string, string>;
}

/** What a turn adds to the conversation, as messages of Chat Completions. */
export interface Addition {
  /** The reply that the added messages follow. */
  reply: object;
  added: object[];
}

/** The branch that ends the file, without its compactions, its images and the failures that pi retried. */
export function readRecording(path: string): Recording {
  try {
    const recording = toRecording(readBranch(path).filter((entry) => !isCompaction(entry)));
    if (!recording.turns.some(({ reply }) => reply)) throw new Error("it has no reply");
    return recording;
  } catch (error) {
    throw new Error(`Cannot replay "${path}": ${describeError(error)}.`);
  }
}

function toRecording(entries: SessionEntry[]): Recording {
  const { turns, results }: Recording = { turns: [], results: {} };
  /** Some servers use one id again and again, so each call gets a new one. */
  const ids = new Map<string, string>();
  let said: string[] = [];
  let pauseMs = 0;
  let repliedAt = NaN;
  for (const entry of entries) {
    const [message] = convertToLlm(sessionEntryToContextMessages(entry));
    if (message?.role === "toolResult") results[ids.get(message.toolCallId) ?? ""] = contentText(message.content);
    if (message?.role === "user") {
      said.push(contentText(message.content));
      pauseMs = Math.max(0, Date.parse(entry.timestamp) - repliedAt) || 0;
    }
    if (!isReply(entry)) continue;

    const isRetry = said.length === 0 && turns.length > 0 && !turns.at(-1)!.reply;
    if (!isRetry) turns.push({ prompt: said.join("\n\n"), pauseMs });
    said = [];
    pauseMs = 0;
    repliedAt = Date.parse(entry.timestamp);
    if (!isAnswer(entry.message)) continue;

    const { content } = entry.message;
    const calls = content.filter((block) => block.type === "toolCall").map((call, index) => {
      const id = `call_${turns.length}_${index}`;
      ids.set(call.id, id);
      return { id, name: call.name, args: call.arguments };
    });
    const thinking = content.map((block) => block.type === "thinking" ? block.thinking : "").join("");
    turns.at(-1)!.reply = { thinking, text: contentText(content), calls };
  }
  return { turns, results };
}

/** The first turn has none, since the whole of its request is new. */
export function describeAddition({ turns, results }: Recording, index: number): Addition | undefined {
  if (index === 0) return undefined;
  const { text = "", calls = [] } = turns[index - 1].reply ?? {};
  const toolCalls = calls.map(({ id, name, args }) => {
    return { id, type: "function", function: { name, arguments: JSON.stringify(args) } };
  });
  const reply = { role: "assistant", content: text, tool_calls: calls.length > 0 ? toolCalls : undefined };
  const added: object[] = calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: results[id!] ?? "" }));
  if (turns[index].prompt || calls.length === 0) added.push({ role: "user", content: turns[index].prompt });
  return { reply, added };
}
