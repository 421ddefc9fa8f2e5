// A saved session as a script: what the user said, what the model replied, and what each tool returned.

import { contentText } from "@earendil-works/pi-ai";
import { convertToLlm, sessionEntryToContextMessages, SessionManager } from "@earendil-works/pi-coding-agent";
import { readSessionFile } from "../../lib/session/file.ts";
import { isAnswer, isCompaction } from "../../lib/session/messages.ts";
import { describeError } from "../../lib/text.ts";
import type { Pi } from "../../tests/support/pi.ts";
import type { Reply } from "../../tests/support/server.ts";

export interface Turn {
  /** All that was said to the model since its last reply. Empty after tool results. */
  prompt: string;
  reply: Reply;
}

export interface Recording {
  turns: Turn[];
  /** By the id of the call. */
  results: Record<string, string>;
}

/** The branch that ends the file, without its compactions, images, and failed or aborted replies. */
export function readRecording(path: string): Recording {
  try {
    const { header, entries } = readSessionFile(path);
    const branch = SessionManager.inMemory(".", undefined, [header, ...entries]).getBranch();
    const recording = toRecording(
      convertToLlm(branch.filter((e) => !isCompaction(e)).flatMap(sessionEntryToContextMessages)),
    );
    if (recording.turns.length === 0) throw new Error("it has no reply");
    return recording;
  } catch (error) {
    throw new Error(`Cannot replay "${path}": ${describeError(error)}.`);
  }
}

function toRecording(messages: ReturnType<typeof convertToLlm>): Recording {
  const recording: Recording = { turns: [], results: {} };
  /** Some servers use one id again and again, so each call gets a new one. */
  const ids = new Map<string, string>();
  let said: string[] = [];
  for (const message of messages) {
    if (message.role === "user") said.push(contentText(message.content));
    if (message.role === "toolResult") {
      recording.results[ids.get(message.toolCallId) ?? ""] = contentText(message.content);
    }
    if (message.role !== "assistant" || !isAnswer(message)) continue;

    const calls = message.content.filter((block) => block.type === "toolCall").map((call, index) => {
      const id = `call_${recording.turns.length}_${index}`;
      ids.set(call.id, id);
      return { id, name: call.name, args: call.arguments };
    });
    const thinking = message.content.map((block) => block.type === "thinking" ? block.thinking : "").join("");
    recording.turns.push({ prompt: said.join("\n\n"), reply: { thinking, text: contentText(message.content), calls } });
    said = [];
  }
  return recording;
}

/** A prompt that came in the middle of a run steers it. */
export async function play(pi: Pi, { turns }: Recording): Promise<void> {
  let start = 0;
  while (start < turns.length) {
    const last = turns.findIndex(({ reply }, index) => index >= start && reply.calls?.length === 0);
    const run = turns.slice(start, last < 0 ? undefined : last + 1);
    const steps = run.map(({ reply }, index) => async () => {
      const steering = run[index + 1]?.prompt;
      if (steering) await pi.rpc.send("steer", { message: asText(steering) });
      return reply;
    });
    await pi.prompt(asText(run[0].prompt || "Go on."), ...steps);
    start += run.length;
  }
}

/** pi would take a leading slash for a command. */
function asText(prompt: string): string {
  return prompt.replace(/^\//, " /");
}
