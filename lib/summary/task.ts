// pi's own code words the instruction and finishes the summary. This file runs that code with a stub in place of the
// model.

import {
  type Api,
  type AssistantMessage,
  contentText,
  createAssistantMessageEventStream,
  type Model,
  type TextContent,
} from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  compact,
  generateBranchSummary,
  type SessionBeforeCompactEvent,
  type SessionBeforeTreeEvent,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { SummaryResult } from "../pi/moments.ts";
import { countTokens } from "../pi/tokens.ts";
import type { SummaryKind } from "../session/entries.ts";
import { emptyReply, isSystem, type Message } from "../session/messages.ts";

const CONVERSATION_END = "</conversation>\n\n";

export type Preparation = SessionBeforeCompactEvent["preparation"];
type Stream = NonNullable<Parameters<typeof compact>[7]>;

export interface Task {
  kind: SummaryKind;
  model: Model<Api>;
  /** The messages that it bears on, to the end of the conversation. */
  messages: Message[];
  /** Those of them that pi's own request would hold. */
  summarized: Set<Message>;
  /** The end of the conversation: what a compaction keeps, or the branch that is left. */
  end: Message[];
  userInstructions?: string;
  run(stream: Stream): Promise<SummaryResult>;
}

/** pi's own request for the summary. */
export interface PiRequest {
  instruction: string;
  tokens: number;
}

/** The messages of the branch's context, from the entry `id` on. */
function listMessagesFrom(branch: SessionEntry[], id: string): Message[] {
  const start = branch.findIndex((entry) => entry.id === id);
  const ids = new Set(branch.slice(start < 0 ? branch.length : start).map(({ id }) => id));
  const { entries } = buildSessionProjection(branch);
  const from = entries.filter(({ sourceEntry }) => ids.has(sourceEntry.id) && sourceEntry.type !== "compaction");
  return from.flatMap(({ messages }) => messages).filter((message) => !isSystem(message));
}

export function describeCompaction(
  preparation: Preparation,
  branch: SessionEntry[],
  model: Model<Api>,
  userInstructions?: string,
): Task {
  const { previousSummary: summary, messagesToSummarize, turnPrefixMessages } = preparation;
  const earlier: Message[] = summary ? [{ role: "compactionSummary", summary, tokensBefore: 0, timestamp: 0 }] : [];
  const summarized = [...earlier, ...messagesToSummarize, ...turnPrefixMessages];
  const end = listMessagesFrom(branch, preparation.firstKeptEntryId);
  // The model has a split turn and the earlier summary before it, so one request does for all.
  const whole = { ...preparation, messagesToSummarize: summarized, isSplitTurn: false, previousSummary: undefined };
  const run: Task["run"] = async (stream) => ({
    compaction: await compact(whole, model, undefined, undefined, userInstructions, undefined, undefined, stream),
  });
  const messages = [...summarized, ...end];
  return { kind: "compaction", model, messages, summarized: new Set(summarized), end, userInstructions, run };
}

export function describeBranch(
  { preparation, signal }: SessionBeforeTreeEvent,
  branch: SessionEntry[],
  model: Model<Api>,
): Task {
  const { entriesToSummarize: entries, customInstructions, replaceInstructions } = preparation;
  const end = listMessagesFrom(branch, entries[0].id);
  const summarized = new Set(end.filter(({ role }) => role !== "toolResult"));
  const run: Task["run"] = async (streamFn) => {
    const options = { model, signal, customInstructions, replaceInstructions, streamFn };
    const { summary = "", usage, readFiles, modifiedFiles } = await generateBranchSummary(entries, options);
    return { summary: { summary, usage, details: { readFiles, modifiedFiles } } };
  };
  return { kind: "branch", model, messages: end, summarized, end, userInstructions: customInstructions, run };
}

export async function readPiRequest(task: Task): Promise<PiRequest> {
  const request = { instruction: "", tokens: 0 };
  await task.run((_model, { messages }) => {
    const prompt = contentText(messages.at(-1)!.content as TextContent[]);
    // The conversation comes first. The user's instructions come last, and may hold any tag.
    const latestEnd = prompt.length - (task.userInstructions ?? "").length - CONVERSATION_END.length;
    request.instruction = prompt.slice(prompt.lastIndexOf(CONVERSATION_END, latestEnd) + CONVERSATION_END.length);
    request.tokens = countTokens(messages);
    return toStream({ ...emptyReply(task.model, 0), content: [{ type: "text", text: "-" }] });
  });
  return request;
}

/** What pi makes of the model's reply, with its lists of files. */
export function finish(task: Task, reply: AssistantMessage): Promise<SummaryResult> {
  return task.run(() => toStream(reply));
}

function toStream(reply: AssistantMessage): ReturnType<typeof createAssistantMessageEventStream> {
  const stream = createAssistantMessageEventStream();
  stream.end(reply);
  return stream;
}
