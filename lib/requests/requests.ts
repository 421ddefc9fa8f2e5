// This file is the one place that knows pi's requests as they were sent.

import {
  type Api,
  type AssistantMessage,
  getDeclaredTools,
  type ImageContent,
  type Model,
  type ProviderHeaders,
  type Tool,
} from "@earendil-works/pi-ai";
import type {
  BuildSystemPromptOptions,
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { BranchReader } from "../pi/branch.ts";
import { openSettings } from "../pi/settings.ts";
import { isEntry, type ServerWord, type ThinkingLevel } from "../session/entries.ts";
import { isAnswer, isCompaction, isReply, isSystem, type Message, messageKey } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { readOutputLimit } from "../wire/read.ts";

/** pi warms a cache by asking for one token, which some APIs raise to this many. */
const MAX_REPLAY_OUTPUT_TOKENS = 16;

/** Headers that may hold credentials. A side request gets those anew. */
const CREDENTIAL_HEADER = /auth|key|token|cookie/i;

/** What is known of a turn before its payload is built. */
interface Draft {
  tools: Tool[];
  /** The keys of the saved messages that other extensions have left out. */
  omitted: string[];
  /** The messages that extensions have written, saved or not. */
  customs: Message[];
  /** Whether a handler has made pi fold its patches into the head. */
  folded: boolean;
  /** One of its images, if it has any. */
  image?: ImageContent;
  /** The headers that pi had before any handler. Older versions add their attribution there. */
  attribution: ProviderHeaders;
  /** The position of the first message that keep has taken a note out of. */
  noteRemovedAt?: number;
}

export interface Sent extends Draft {
  model: Model<Api>;
  /** This is the payload as the last handler left it. */
  wanted: unknown;
  /** This is the payload as it was sent. */
  payload: unknown;
  /** The system prompt that an extension has returned, if any. */
  forced?: string;
  /** Whether an extension has written any of the system prompt. */
  hasExtensionText: boolean;
  /** Whether an extension's command has run since. */
  isFollowedByCommand?: boolean;
  thinking: ThinkingLevel;
  sentAt: number;
  /** Set once the provider has begun to answer. `server` is its `Server` header. */
  response?: { server?: string };
  /** The session's last entry at the time. */
  leafId: string | null;
  /** What the server had said of its cache before the request, if that explains a miss. */
  serverSaid?: ServerWord;
}

export interface Answered extends Sent {
  /** As the provider wrote it, before any handler. */
  reply: AssistantMessage;
}

export class Requests {
  /** The turn that has left the last handler. It stays here until all handlers have seen its reply. */
  current?: Sent;
  /** The last turn that the provider began to answer. */
  last?: Answered;
  /** When pi's timer last sent that turn again, to renew the cache. */
  replayedAt = 0;

  readonly #branch = new BranchReader();
  #options?: BuildSystemPromptOptions;
  #draft?: Draft;

  constructor(private readonly pi: ExtensionAPI) {}

  /** A forced prompt lands in these options, whichever extension loads first. */
  noteOptions(options: BuildSystemPromptOptions): void {
    this.#options = options;
  }

  noteMessages(saved: readonly Message[], messages: readonly Message[]): void {
    this.#draft = toDraft(saved, messages);
  }

  noteHeaders(headers: ProviderHeaders): void {
    const harmless = Object.entries(headers).filter(([name]) => !CREDENTIAL_HEADER.test(name));
    if (this.#draft) this.#draft.attribution = Object.fromEntries(harmless);
  }

  /** `wanted` is the payload as the last extension left it, and `payload` is what leaves now. */
  noteSending(wanted: unknown, payload: unknown, ctx: ExtensionContext): void {
    if (!ctx.model) return;
    if (this.isReplay(payload, ctx)) {
      this.replayedAt = Date.now();
      return;
    }
    const turn: Sent = {
      ...this.#draft ?? this.current!,
      model: ctx.model,
      wanted,
      payload,
      forced: this.#options?.forceSystemPrompt,
      hasExtensionText: hasExtensionText(this.#options),
      thinking: this.pi.getThinkingLevel(),
      sentAt: Date.now(),
      leafId: ctx.sessionManager.getLeafId(),
    };
    // A request that a handler has aborted never leaves.
    this.current = ctx.signal?.aborted ? undefined : turn;
    this.#draft = undefined;
  }

  noteResponse(status: number, headers: Record<string, string>): void {
    if (this.current && status < 400) this.current.response = { server: headers.server };
  }

  noteReply(reply: AssistantMessage): void {
    // The object stays the same, because the comparer's WeakMaps have it as their key.
    if (this.wasRead(reply)) this.last = Object.assign(this.current!, { reply });
    this.current = undefined;
    this.#draft = undefined;
  }

  noteCommand(): void {
    if (this.last) this.last.isFollowedByCommand = true;
  }

  /** A prefill may give the server the last request without its newest note. The server then has that form of it. */
  noteRearranged(arrange: (wanted: unknown) => unknown): void {
    if (this.last) this.last.payload = arrange(this.last.wanted);
  }

  /** keep calls this when it takes a note out, because the saved checksums do not show notes. */
  markNoteRemoved(at: number | undefined): void {
    if (this.#draft) this.#draft.noteRemovedAt = at;
  }

  /** Returns the branch faster than `getBranch` does, so code that runs at every request should use it. */
  readBranch(ctx: ExtensionContext): readonly SessionEntry[] {
    return this.#branch.read(ctx);
  }

  /** Whether the latest request has its whole prompt in the head, even for a model that takes pi's patches. */
  get isFolded(): boolean {
    return this.#options?.forceSystemPrompt !== undefined ||
      (this.#draft ?? this.current ?? this.last)?.folded === true;
  }

  /** Whether the provider has read the current turn. Some APIs report no response, and only the reply shows that. */
  wasRead(reply: AssistantMessage): boolean {
    if (!this.current || reply.stopReason === "error") return false;
    return this.current.response !== undefined || isAnswer(reply) || reply.content.length > 0;
  }

  /**
   * Tells whether the payload is pi's renewal of the last request. A retry by pi-ai also comes without new messages,
   * but has its usual output limit.
   */
  isReplay(payload: unknown, ctx: ExtensionContext): boolean {
    if (this.#draft) return false;
    const wire = wireOf(ctx.model?.api);
    const limit = wire && readOutputLimit(wire, payload);
    return !this.current || (limit ?? Infinity) <= MAX_REPLAY_OUTPUT_TOKENS;
  }

  /**
   * The entries since the last request, its reply among them. Undefined if a compaction or a move in the tree has left
   * it behind.
   */
  listSinceLast(branch: readonly SessionEntry[]): SessionEntry[] | undefined {
    const index = branch.findLastIndex(({ id }) => id === this.last?.leafId);
    if (index < 0) return undefined;
    const since = branch.slice(index + 1);
    const hasReply = since.find(isReply)?.message.timestamp === this.last!.reply.timestamp;
    return hasReply && !since.some(isCompaction) ? since : undefined;
  }

  /** The last request, if the branch still ends with it and none of its content has been withdrawn since. */
  findExtensible(ctx: ExtensionContext): Answered | undefined {
    if (this.last?.image && openSettings(this.pi, ctx).getBlockImages()) return undefined;
    const since = this.listSinceLast(ctx.sessionManager.getBranch());
    return since && !since.some(withdrawsText) ? this.last : undefined;
  }
}

function withdrawsText(entry: SessionEntry): boolean {
  return entry.type === "context_edit" || isEntry(entry, "system-pin.reset");
}

/** trim overrides the section `docs` in every run. */
function hasExtensionText(options: BuildSystemPromptOptions | undefined): boolean {
  const overridden = Object.keys(options?.sections ?? {});
  return options?.forceSystemPrompt !== undefined || overridden.some((name) => name !== "docs");
}

function toDraft(saved: readonly Message[], messages: readonly Message[]): Draft {
  const patches = messages.filter(isSystem);
  const present = new Set(messages.map(messageKey));
  const savedKeys = saved.filter((message) => !isSystem(message)).map(messageKey);
  return {
    tools: getDeclaredTools(patches),
    omitted: savedKeys.filter((key) => !present.has(key)),
    customs: messages.filter(({ role }) => role === "custom"),
    folded: patches.length < saved.filter(isSystem).length,
    image: messages.flatMap(listImages)[0],
    attribution: {},
  };
}

function listImages(message: Message): ImageContent[] {
  const mayHaveImages = message.role === "user" || message.role === "toolResult" || message.role === "custom";
  if (!mayHaveImages || !Array.isArray(message.content)) return [];
  return message.content.filter((block) => block.type === "image");
}
