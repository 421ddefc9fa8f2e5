// One try at a summary from the cache. pi's own code words the instruction and finishes the summary, and calls this
// in place of its model.

import {
  type AssistantMessage,
  type AssistantMessageEventStream,
  contentText,
  type TextContent,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { countTokensAfterReasoning } from "../analysis/reasoning.ts";
import type { Requests } from "../host/requests.ts";
import { readRetention } from "../host/settings.ts";
import { sendSideRequest } from "../host/side.ts";
import { countTokens } from "../host/tokens.ts";
import type { AsideReason, SummaryKind } from "../session/entries.ts";
import { countPromptTokens, guessTokens, type Message, modelKey, modelOf } from "../session/messages.ts";
import { restoreRelayedCalls } from "../session/relays.ts";
import { wireOf } from "../wire/apis.ts";
import { appendConversation, limitOutput } from "../wire/extend.ts";
import { listTexts, readOutputLimit, takeSnapshot } from "../wire/read.ts";
import { SteppingAside } from "./aside.ts";
import { countRoom, findCostObjection, judgeCache, MIN_OUTPUT_TOKENS, type Sizes } from "./cost.ts";
import { describeStart, extractInstruction, listNewMessages, writeInstruction } from "./tail.ts";

export interface Task {
  kind: SummaryKind;
  /** The end of the conversation: what a compaction keeps, or the branch that is left. */
  end: Message[];
  /** Whether pi's own request would lack this entry's message. */
  omitted(entry: SessionEntry): boolean;
  userInstructions?: string;
  signal: AbortSignal;
}

export class Attempt {
  /** An estimate of what pi's own request would have read. */
  aloneTokens = 0;
  reply?: AssistantMessage;

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly ctx: ExtensionContext,
    private readonly requests: Requests,
    private readonly task: Task,
  ) {}

  /** Has the shape of pi's `streamFn`. It throws `SteppingAside` unless the reply is a summary. */
  readonly stream = async (_model: unknown, piRequest: TranscriptContext): Promise<AssistantMessageEventStream> => {
    this.aloneTokens = countTokens(piRequest.messages);
    const stream = this.#send(contentText(piRequest.messages.at(-1)!.content as TextContent[]));
    this.reply = await stream.result();
    const flaw = findFlaw(this.reply);
    if (flaw) throw new SteppingAside(flaw);
    return stream;
  };

  #send(piPrompt: string): AssistantMessageEventStream {
    const { ctx, requests, task } = this;
    const { last } = requests;
    const branch = ctx.sessionManager.getBranch();
    const since = requests.listSinceLast(branch);
    const sameModel = last && ctx.model && modelOf(last.reply) === modelKey(ctx.model);
    if (!sameModel || !since || since.some(({ type }) => type === "context_edit")) {
      throw new SteppingAside("no-request");
    }
    const { model, payload } = last;
    const wire = wireOf(model.api);
    if (!wire) throw new SteppingAside("no-adapter");

    const snapshot = takeSnapshot(wire, payload);
    const sentTexts = listTexts(wire, snapshot.items);
    const start = describeStart(task.end, (words) => sentTexts.some((text) => text.includes(words)));
    const text = writeInstruction(task.kind, extractInstruction(piPrompt, task.userInstructions), start);
    const instruction: Message = { role: "user", content: [{ type: "text", text }], timestamp: Date.now() };
    const tail = [...restoreRelayedCalls(listNewMessages(since, task.omitted), since, modelKey(model)), instruction];

    const sizes: Sizes = {
      sent: countPromptTokens(last.reply.usage) || guessTokens([snapshot.tools, snapshot.text, sentTexts]),
      reread: countTokensAfterReasoning(branch, modelKey(model)),
      reply: countTokens(tail.filter(({ role }) => role === "assistant")),
      tail: countTokens(tail.filter(({ role }) => role !== "assistant")),
      alone: this.aloneTokens,
    };
    const cache = judgeCache(model, branch, last.reply.timestamp, readRetention(), Date.now());
    const objection = findCostObjection(model, sizes, cache);
    if (objection) throw new SteppingAside(objection);

    const lastLimit = Math.max(readOutputLimit(wire, payload) ?? 0, Math.min(MIN_OUTPUT_TOKENS, model.maxTokens));
    const limit = Math.min(lastLimit, countRoom(model, sizes));
    // pi-ai builds only the tail. It needs the tools to write the calls in it.
    const head: Message = { role: "system", content: "-", toolsAdded: last.tools, timestamp: 0 };
    return sendSideRequest(this.pi, ctx, {
      model,
      thinking: last.thinking,
      headers: last.headers,
      messages: [head, ...tail],
      signal: task.signal,
      onPayload: (built) => limitOutput(wire, appendConversation(wire, payload, built), limit),
    });
  }
}

function findFlaw({ stopReason, content }: AssistantMessage): AsideReason | undefined {
  if (content.some((block) => block.type === "toolCall")) return "tool-call";
  if (stopReason === "length") return "cut-off";
  if (stopReason !== "stop") return "error";
  return contentText(content).trim() === "" ? "empty" : undefined;
}
