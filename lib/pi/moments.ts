// pi has no events for the moments before and after all extensions' handlers, so this file makes them with runner.ts.

import type { AssistantMessage, ProviderHeaders } from "@earendil-works/pi-ai";
import type {
  CacheWarmingDecisionEvent,
  ExtensionAPI,
  ExtensionContext,
  ExtensionRunner,
  SessionBeforeCompactEvent,
  SessionBeforeCompactResult,
  SessionBeforeTreeEvent,
  SessionBeforeTreeResult,
} from "@earendil-works/pi-coding-agent";
import type { Message } from "../session/messages.ts";
import { type Observer, startProbes } from "./probes.ts";
import { attachWraps, wrapRunner, type Wraps } from "./runner.ts";

export const NO_WRAP = "it cannot act before or after other extensions on this pi";

export type SummaryEvent = SessionBeforeCompactEvent | SessionBeforeTreeEvent;
export type SummaryResult = SessionBeforeCompactResult & SessionBeforeTreeResult;

/** If a handler returns a value, pi goes on with that in place of its own. */
type Handler<Given, Result = never> = (given: Given, ctx: ExtensionContext) => Promise<Result | void>;

interface Handlers {
  /** `saved` is what the session holds, and `messages` is what the extensions have made of it. */
  afterContextHandlers: Handler<{ saved: Message[]; messages: Message[] }, Message[]>;
  beforeHeaderHandlers: Handler<ProviderHeaders>;
  afterPayloadHandlers: Handler<unknown, unknown>;
  /** Both are given the reply as the provider wrote it. */
  beforeReplyHandlers: Handler<AssistantMessage>;
  afterReplyHandlers: Handler<AssistantMessage>;
  beforeRenewalHandlers: Handler<CacheWarmingDecisionEvent, CacheWarmingDecisionEvent>;
  beforeSummaryHandlers: Handler<SummaryEvent>;
  afterSummaryHandlers: Handler<{ event: SummaryEvent; result?: SummaryResult }, SummaryResult>;
}

export class Moments {
  /** The runner is missing until the wrap has been seen to run in this session. */
  runner?: ExtensionRunner;

  readonly #handlers: Partial<Handlers> = {};
  #endProbes?: () => void;

  constructor(pi: ExtensionAPI) {
    wrapRunner();
    const wraps = createWraps(this.#handlers);
    const attach = (_event: unknown, ctx: ExtensionContext): void => {
      this.runner ??= attachWraps(ctx, wraps);
    };
    pi.on("session_start", attach);
    // An SDK program that binds no extensions has no `session_start`.
    pi.on("agent_start", attach);
    pi.on("session_shutdown", (_event, ctx) => {
      this.#endProbes?.();
      attachWraps(ctx, {});
    });
    // pi skips an event that nobody handles.
    pi.on("before_provider_request", () => {});
    pi.on("before_provider_headers", () => {});
    pi.on("session_before_compact", () => {});
    pi.on("session_before_tree", () => {});
  }

  /** A moment has one handler, so that the order of what happens at it stands in one place. */
  on<Moment extends keyof Handlers>(moment: Moment, handler: Handlers[Moment]): void {
    this.#handlers[moment] = handler;
  }

  /** From now on, `observer` sees a request between any two extensions too. Returns false if pi cannot show that. */
  observeEachExtension(observer: Observer): boolean {
    this.#endProbes ??= this.runner && startProbes(this.runner, observer);
    return this.#endProbes !== undefined;
  }
}

function createWraps(handlers: Partial<Handlers>): Wraps {
  return {
    async emitContext(saved, proceed, ctx) {
      const messages = await proceed(saved);
      return await handlers.afterContextHandlers?.({ saved, messages }, ctx) ?? messages;
    },
    async emitBeforeProviderHeaders(headers, proceed, ctx) {
      await handlers.beforeHeaderHandlers?.(headers, ctx);
      return proceed(headers);
    },
    async emitBeforeProviderRequest(built, proceed, ctx) {
      const wanted = await proceed(built);
      return await handlers.afterPayloadHandlers?.(wanted, ctx) ?? wanted;
    },
    async emitMessageEnd(event, proceed, ctx) {
      if (event.message.role !== "assistant") return proceed(event);
      // An extension may edit the reply in place.
      const written = structuredClone(event.message);
      await handlers.beforeReplyHandlers?.(written, ctx);
      const replacement = await proceed(event);
      await handlers.afterReplyHandlers?.(written, ctx);
      return replacement;
    },
    async emitCacheWarmingDecision(event, proceed, ctx) {
      const decision = await handlers.beforeRenewalHandlers?.(event, ctx) ?? event;
      return proceed(decision);
    },
    emit(event, proceed, ctx) {
      const isSummary = event.type === "session_before_compact" || event.type === "session_before_tree";
      return isSummary ? emitSummary(handlers, event, proceed, ctx) : proceed(event);
    },
  };
}

async function emitSummary(
  handlers: Partial<Handlers>,
  event: SummaryEvent,
  proceed: (event: SummaryEvent) => Promise<SummaryResult | undefined>,
  ctx: ExtensionContext,
): Promise<SummaryResult | undefined> {
  await handlers.beforeSummaryHandlers?.(event, ctx);
  const result = await proceed(event);
  return await handlers.afterSummaryHandlers?.({ event, result }, ctx) ?? result;
}
