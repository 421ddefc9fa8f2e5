// The one place that knows the requests as they were sent.

import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import type {
  BuildSystemPromptOptions,
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { type Break, findBreak } from "../analysis/compare.ts";
import { isCompaction, modelKey, modelOf } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { readOutputLimit, takeSnapshot } from "../wire/read.ts";

/** pi warms a cache by asking for one token, which some APIs raise to this many. */
const MAX_REPLAY_OUTPUT_TOKENS = 16;

export interface Sent {
  model: Model<Api>;
  /** As it left our last handler. Later handlers' edits show only if they make them in place. */
  payload: unknown;
  forced: boolean;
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

  /** A turn whose messages are built, and whose payload is not. */
  #building = false;
  #compared?: { reply: AssistantMessage; comparison: Comparison };

  /** Call it after the parts have registered, so that it sees what they send, and they see `current` at the reply. */
  watch(pi: ExtensionAPI): void {
    pi.on("before_agent_start", (event) => {
      this.options = event.systemPromptOptions;
    });
    pi.on("context_with_system", () => {
      this.#building = true;
    });
    pi.on("before_provider_request", ({ payload }, ctx) => {
      if (!ctx.model || this.classify(payload, ctx) === "replay") return;
      const forced = this.options?.forceSystemPrompt !== undefined;
      this.current = { model: ctx.model, payload, forced, leafId: ctx.sessionManager.getLeafId() };
      this.#building = false;
    });
    pi.on("message_end", ({ message }) => {
      if (message.role !== "assistant") return;
      if (this.current && message.stopReason !== "error") this.last = { ...this.current, reply: message };
      this.current = undefined;
      this.#building = false;
      this.#compared = undefined;
    });
  }

  /** pi-ai may send a turn twice, and pi replays the last one to keep a cache warm. Both skip the building. */
  classify(payload: unknown, ctx: ExtensionContext): "turn" | "retry" | "replay" {
    const wire = wireOf(ctx.model?.api);
    const limit = wire && readOutputLimit(wire, payload);
    if (this.#building) return "turn";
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
    const found = findBreak(before, after, last.forced || current.forced);
    return found ? { kind: "break", ...found } : { kind: "extends" };
  }
}
