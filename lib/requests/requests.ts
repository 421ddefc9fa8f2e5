// The one place that knows the requests as they were sent.

import {
  type Api,
  type AssistantMessage,
  getDeclaredTools,
  type ImageContent,
  type Model,
  type ProviderHeaders,
  type Tool,
} from "@earendil-works/pi-ai";
import {
  type BuildSystemPromptOptions,
  convertToLlm,
  type ExtensionContext,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { type Break, findBreak } from "../analysis/compare.ts";
import { checksum } from "../json.ts";
import type { Hooks, PartApi } from "../pi/hooks.ts";
import type { ThinkingLevel } from "../session/entries.ts";
import {
  isAnswer,
  isCompaction,
  isReply,
  isSystem,
  type Message,
  messageKey,
  modelKey,
  modelOf,
} from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { readOutputLimit, takeSnapshot } from "../wire/read.ts";
import { recordCut } from "./cuts.ts";

/** pi warms a cache by asking for one token, which some APIs raise to this many. */
const MAX_REPLAY_OUTPUT_TOKENS = 16;

const FOLLOW = "follow the request";

/** Headers that may hold credentials. A side request gets those anew. */
const CREDENTIAL_HEADER = /auth|key|token|cookie/i;

/** What is known of a turn before its payload is built. */
interface Draft {
  tools: Tool[];
  /** The `customType` of each message that an extension wrote, by its text. */
  customTypes: Map<string, string>;
  /** The keys of the saved messages that other extensions have left out. */
  omitted: string[];
  /** Whether a handler has made pi fold its patches into the head. */
  folded: boolean;
  /** One of its images, if it has any. */
  image?: ImageContent;
  /** The headers that pi had before any handler. Older versions add their attribution there. */
  attribution: ProviderHeaders;
}

export interface Sent extends Draft {
  model: Model<Api>;
  /** As it left the last handler, and as it was then sent. */
  wanted: unknown;
  payload: unknown;
  /** The system prompt that an extension has returned, if any. */
  forced?: string;
  thinking: ThinkingLevel;
  sentAt: number;
  /** Set once the provider has begun to answer. `server` is its `Server` header. */
  response?: { server?: string };
  /** The session's last entry at the time. */
  leafId: string | null;
}

export interface Answered extends Sent {
  /** As the provider wrote it, before any handler. */
  reply: AssistantMessage;
}

export type Comparison = { kind: "not-compared" } | { kind: "extends" } | ({ kind: "break" } & Break);

/** The system prompt that pi builds before any handler, and a checksum of the user's own part of it. */
interface Prompt {
  base: string;
  ownPrompt: number;
}

export class Requests {
  #prompt?: Prompt;
  #wanted: unknown;
  #options?: BuildSystemPromptOptions;
  #draft?: Draft;
  #current?: Sent;
  #last?: Answered;
  #comparison?: { model: string; result: Comparison };

  /** Create it before the parts, so that it sees each request as the other extensions leave it. */
  constructor(private readonly pi: PartApi, private readonly hooks: Hooks) {
    pi.on("before_agent_start", (event) => {
      // A forced prompt lands in these options, whichever extension loads first.
      this.#options = event.systemPromptOptions;
      this.#prompt = hooks.runner && this.#buildPrompt();
    });
    pi.hook("afterContextHandlers", FOLLOW, ({ saved, messages }) => this.#noteMessages(saved, messages));
    pi.hook("beforeHeaderHandlers", FOLLOW, (headers) => this.#noteHeaders(headers));
    pi.hook("afterPayloadHandlers", FOLLOW, (payload) => void (this.#wanted = payload));
    pi.on("after_provider_response", ({ status, headers }) => {
      if (this.#current && status < 400) this.#current.response = { server: headers.server };
    });
    pi.hook("beforeReplyHandlers", "check the server's count", (reply, ctx) => recordCut(pi, this, reply, ctx));
    pi.hook("afterReplyHandlers", FOLLOW, (reply) => this.#noteReply(reply));
  }

  /** Call it after the parts, so that it sees what they send. */
  watchSending(): void {
    this.pi.hook("afterPayloadHandlers", FOLLOW, (payload, ctx) => this.#notePayload(payload, ctx));
  }

  /** As it was at the start of the latest run. */
  readPrompt(): Prompt {
    return this.#prompt ?? this.#buildPrompt();
  }

  /** A handler's own context would show what earlier handlers have added. */
  #buildPrompt(): Prompt {
    const ctx = this.hooks.runner!.createCommandContext();
    const { customPrompt, appendSystemPrompt } = ctx.getSystemPromptOptions();
    return { base: ctx.getSystemPrompt(), ownPrompt: checksum([customPrompt, appendSystemPrompt]) };
  }

  /** Whether the latest request has its whole prompt in the head, even for a model that takes pi's patches. */
  get isFolded(): boolean {
    return this.#options?.forceSystemPrompt !== undefined ||
      (this.#draft ?? this.#current ?? this.#last)?.folded === true;
  }

  /** The turn that has left the last handler. It stays here until all handlers have seen its reply. */
  get current(): Sent | undefined {
    return this.#current;
  }

  /** The last turn that the provider began to answer. */
  get last(): Answered | undefined {
    return this.#last;
  }

  #noteMessages(saved: readonly Message[], messages: readonly Message[]): void {
    this.#draft = {
      tools: getDeclaredTools(messages),
      customTypes: mapCustomTypes(messages),
      omitted: listOmitted(saved, messages),
      folded: messages.filter(isSystem).length < saved.filter(isSystem).length,
      image: findImage(messages),
      attribution: {},
    };
  }

  #noteHeaders(headers: ProviderHeaders): void {
    const harmless = Object.entries(headers).filter(([name]) => !CREDENTIAL_HEADER.test(name));
    if (this.#draft) this.#draft.attribution = Object.fromEntries(harmless);
  }

  #notePayload(payload: unknown, ctx: ExtensionContext): void {
    if (!ctx.model || this.classify(payload, ctx) === "replay") return;
    const turn: Sent = {
      ...this.#draft ?? this.#current!,
      model: ctx.model,
      wanted: this.#wanted,
      payload,
      forced: this.#options?.forceSystemPrompt,
      thinking: this.pi.getThinkingLevel(),
      sentAt: Date.now(),
      leafId: ctx.sessionManager.getLeafId(),
    };
    // A request that a handler has aborted never leaves.
    this.#current = ctx.signal?.aborted ? undefined : turn;
    this.#draft = undefined;
    this.#comparison = undefined;
  }

  /** Whether the provider has read the current turn. Some APIs report no response, and only the reply shows that. */
  wasRead(reply: AssistantMessage): boolean {
    if (!this.#current || reply.stopReason === "error") return false;
    return this.#current.response !== undefined || isAnswer(reply) || reply.content.length > 0;
  }

  #noteReply(reply: AssistantMessage): void {
    if (this.wasRead(reply)) this.#last = { ...this.#current!, reply };
    this.#current = undefined;
    this.#draft = undefined;
  }

  /** pi-ai may send a turn twice, and pi replays the last one to keep a cache warm. Both skip the building. */
  classify(payload: unknown, ctx: ExtensionContext): "turn" | "retry" | "replay" {
    const wire = wireOf(ctx.model?.api);
    const limit = wire && readOutputLimit(wire, payload);
    if (this.#draft) return "turn";
    return this.current && (limit ?? Infinity) > MAX_REPLAY_OUTPUT_TOKENS ? "retry" : "replay";
  }

  /**
   * The entries since the last request, its reply among them. Undefined if a compaction or a move in the tree has left
   * it behind.
   */
  listSinceLast(branch: readonly SessionEntry[]): SessionEntry[] | undefined {
    const index = branch.findLastIndex(({ id }) => id === this.#last?.leafId);
    const since = branch.slice(index + 1);
    const hasReply = since.find(isReply)?.message.timestamp === this.#last?.reply.timestamp;
    return index < 0 || !hasReply || since.some(isCompaction) ? undefined : since;
  }

  /** The current request against the last. Without its `reply`, the real model behind a virtual one is unknown. */
  compare(ctx: ExtensionContext, reply?: AssistantMessage): Comparison {
    if (!this.#current) return { kind: "not-compared" };
    const model = reply ? modelOf(reply) : modelKey(this.#current.model);
    if (this.#comparison?.model !== model) this.#comparison = { model, result: this.#compare(ctx, model) };
    return this.#comparison.result;
  }

  #compare(ctx: ExtensionContext, model: string): Comparison {
    const { current, last } = this;
    if (!current || !last) return { kind: "not-compared" };
    const wire = wireOf(last.reply.api);
    const branch = ctx.sessionManager.getBranch();
    if (!wire || model !== modelOf(last.reply) || !this.listSinceLast(branch)) return { kind: "not-compared" };

    const [before, after] = [last, current].map(({ wanted, payload }) => ({
      wanted: takeSnapshot(wire, wanted),
      sent: takeSnapshot(wire, payload),
    }));
    const found = findBreak(before, after, {
      forced: (last.forced ?? current.forced) !== undefined,
      wasAnswered: isAnswer(last.reply),
      customTypes: new Map([...last.customTypes, ...current.customTypes]),
      listSavedTexts: () => new Set(convertToLlm(branch.flatMap(sessionEntryToContextMessages)).map(firstText)),
    });
    return found ? { kind: "break", ...found } : { kind: "extends" };
  }
}

function listOmitted(saved: readonly Message[], sent: readonly Message[]): string[] {
  const [before, after] = [saved, sent].map((messages) => messages.filter(({ role }) => role !== "system"));
  // Keys are slow to make, and as a rule every message is still in its place.
  const moved = before.filter(({ role, timestamp }, i) => role !== after[i]?.role || timestamp !== after[i].timestamp);
  if (moved.length === 0) return [];
  const present = new Set(after.map(messageKey));
  return moved.map(messageKey).filter((key) => !present.has(key));
}

function findImage(messages: readonly Message[]): ImageContent | undefined {
  for (const message of messages) {
    const blocks = "content" in message && Array.isArray(message.content) ? message.content : [];
    for (const block of blocks) if (block.type === "image") return block;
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
