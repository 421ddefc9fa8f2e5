// The one place that knows the requests as they were sent.

import {
  type Api,
  type AssistantMessage,
  getDeclaredTools,
  type Model,
  type ProviderHeaders,
  type Tool,
} from "@earendil-works/pi-ai";
import {
  type BuildSystemPromptOptions,
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { type Break, findBreak } from "../analysis/compare.ts";
import type { ThinkingLevel } from "../session/entries.ts";
import { isAnswer, isCompaction, type Message, modelKey, modelOf } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { readOutputLimit, takeSnapshot } from "../wire/read.ts";

/** pi warms a cache by asking for one token, which some APIs raise to this many. */
const MAX_REPLAY_OUTPUT_TOKENS = 16;

/** What is known of a turn before its payload is built. */
interface Draft {
  tools: Tool[];
  /** The `customType` of each message that an extension wrote, by its text. */
  customTypes: Map<string, string>;
  headers?: ProviderHeaders;
}

export interface Sent extends Draft {
  model: Model<Api>;
  /** As it left our last handler. Later handlers' edits show only if they make them in place. */
  payload: unknown;
  forced: boolean;
  thinking: ThinkingLevel;
  sentAt: number;
  /** The `Server` header of the response. */
  server?: string;
  /** The session's last entry at the time. */
  leafId: string | null;
}

export interface Answered extends Sent {
  reply: AssistantMessage;
}

export type Comparison = { kind: "not-compared" } | { kind: "extends" } | ({ kind: "break" } & Break);

export class Requests {
  /** The live options of the latest run, in which a forced prompt lands whichever extension loads first. */
  options?: BuildSystemPromptOptions;
  /** The turn that awaits its reply. */
  current?: Sent;
  /** The last turn that the provider did not refuse. */
  last?: Answered;

  #draft?: Draft;
  #compared?: { reply: AssistantMessage; comparison: Comparison };

  /** Call it after the parts have registered, so that it sees what they send, and they see `current` at the reply. */
  watch(pi: ExtensionAPI): void {
    pi.on("before_agent_start", (event) => {
      this.options = event.systemPromptOptions;
    });
    pi.on("context_with_system", ({ messages }) => {
      this.#draft = { tools: getDeclaredTools(messages), customTypes: mapCustomTypes(messages) };
    });
    pi.on("before_provider_headers", ({ headers }) => {
      // Every handler edits this one object in place.
      if (this.#draft) this.#draft.headers = headers;
    });
    pi.on("before_provider_request", ({ payload }, ctx) => {
      if (!ctx.model || this.classify(payload, ctx) === "replay") return;
      this.current = {
        ...this.#draft ?? this.current!,
        model: ctx.model,
        payload,
        forced: this.options?.forceSystemPrompt !== undefined,
        thinking: pi.getThinkingLevel(),
        sentAt: Date.now(),
        leafId: ctx.sessionManager.getLeafId(),
      };
      this.#draft = undefined;
    });
    pi.on("after_provider_response", ({ headers }) => {
      if (this.current) this.current.server = headers.server;
    });
    pi.on("message_end", ({ message }) => {
      if (message.role !== "assistant") return;
      if (this.current && message.stopReason !== "error") {
        // A request that was aborted early has no response to name its server.
        const sameModel = this.last && modelOf(this.last.reply) === modelOf(message);
        const server = this.current.server ?? (sameModel ? this.last?.server : undefined);
        this.last = { ...this.current, server, reply: message };
      }
      this.current = undefined;
      this.#draft = undefined;
      this.#compared = undefined;
    });
  }

  /** pi-ai may send a turn twice, and pi replays the last one to keep a cache warm. Both skip the building. */
  classify(payload: unknown, ctx: ExtensionContext): "turn" | "retry" | "replay" {
    const wire = wireOf(ctx.model?.api);
    const limit = wire && readOutputLimit(wire, payload);
    if (this.#draft) return "turn";
    return this.current && (limit ?? Infinity) > MAX_REPLAY_OUTPUT_TOKENS ? "retry" : "replay";
  }

  /** The entries since the last request. Undefined if a compaction or a move in the tree has left it behind. */
  listSinceLast(branch: readonly SessionEntry[]): SessionEntry[] | undefined {
    const index = branch.findLastIndex(({ id }) => id === this.last?.leafId);
    const since = branch.slice(index + 1);
    return index < 0 || since.some(isCompaction) ? undefined : since;
  }

  /** The current request against the last. Without its `reply`, the real model behind a virtual one is unknown. */
  compare(ctx: ExtensionContext, reply?: AssistantMessage): Comparison {
    if (reply && this.#compared?.reply === reply) return this.#compared.comparison;
    const comparison = this.#compare(ctx, reply);
    if (reply) this.#compared = { reply, comparison };
    return comparison;
  }

  #compare(ctx: ExtensionContext, reply?: AssistantMessage): Comparison {
    const { current, last } = this;
    if (!current || !last) return { kind: "not-compared" };
    const model = reply ? modelOf(reply) : modelKey(current.model);
    const wire = wireOf(last.reply.api);
    const branch = ctx.sessionManager.getBranch();
    if (!wire || model !== modelOf(last.reply) || !this.listSinceLast(branch)) return { kind: "not-compared" };

    const before = takeSnapshot(wire, last.payload);
    const after = takeSnapshot(wire, current.payload);
    const found = findBreak(before, after, {
      forced: last.forced || current.forced,
      wasAnswered: isAnswer(last.reply),
      customTypes: new Map([...last.customTypes, ...current.customTypes]),
      listSavedTexts: () => new Set(convertToLlm(branch.flatMap(sessionEntryToContextMessages)).map(firstText)),
    });
    return found ? { kind: "break", ...found } : { kind: "extends" };
  }
}

function mapCustomTypes(messages: readonly Message[]): Map<string, string> {
  const customs = messages.filter((message) => message.role === "custom");
  return new Map(customs.map((message) => [firstText(message), message.customType]));
}

/** The first text of a message, which is also the first of its item in any payload. */
function firstText(message: Message): string {
  const content = "content" in message ? message.content ?? "" : "";
  if (typeof content === "string") return content;
  return content.find((block) => block.type === "text")?.text ?? "";
}
