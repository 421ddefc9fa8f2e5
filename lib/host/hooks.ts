// The moments before and after all extensions' handlers, at which the parts can act.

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
import type { Notices } from "./notices.ts";
import type { Requests } from "./requests.ts";
import { attachWraps, type Wraps } from "./runner.ts";

export const NO_WRAP = "it cannot act before or after other extensions on this pi";

export type SummaryEvent = SessionBeforeCompactEvent | SessionBeforeTreeEvent;
export type SummaryResult = SessionBeforeCompactResult & SessionBeforeTreeResult;

/** What a hook is given at each moment. If it returns another value, that goes on in its place. */
export interface Moments {
  afterContextHandlers: Message[];
  beforePayloadHandlers: unknown;
  afterPayloadHandlers: unknown;
  beforeMessageEndHandlers: Message;
  beforeRefreshHandlers: CacheWarmingDecisionEvent;
  beforeSummaryHandlers: SummaryEvent;
  afterSummaryHandlers: { event: SummaryEvent; result?: SummaryResult };
}

export type Hook<Value> = (value: Value, ctx: ExtensionContext) => Value | void | Promise<Value | void>;

export class Hooks {
  /** Missing until the wrap has been seen to run in this session. */
  runner?: ExtensionRunner;

  readonly #hooks: [keyof Moments, Hook<unknown>][] = [];

  constructor(private readonly notices: Notices, private readonly requests: Requests) {}

  /** `action` names the hook to the user if it fails. Hooks of one moment run in the order in which they are added. */
  add<Moment extends keyof Moments>(moment: Moment, action: string, hook: Hook<Moments[Moment]>): void {
    this.#hooks.push([moment, this.notices.guard(action, hook as Hook<unknown>)]);
  }

  /** Call it after the parts have registered their handlers. */
  watch(pi: ExtensionAPI): void {
    const wraps = this.#createWraps();
    const attach = (_event: unknown, ctx: ExtensionContext): void => void (this.runner ??= attachWraps(ctx, wraps));
    pi.on("session_start", attach);
    // An SDK program that binds no extensions has no `session_start`.
    pi.on("agent_start", attach);
    pi.on("session_shutdown", (_event, ctx) => void attachWraps(ctx, {}));

    // pi skips an event that nobody handles. Without the wrap, these handlers run the hooks in load order instead.
    const pass = <Value>(value: Value): Promise<Value> => Promise.resolve(value);
    pi.on("context_with_system", async ({ messages }, ctx) => {
      if (!this.runner) return { messages: await wraps.emitContext(messages, pass, ctx) };
    });
    pi.on("before_provider_request", ({ payload }, ctx) => {
      if (!this.runner) return wraps.emitBeforeProviderRequest(payload, pass, ctx);
    });
    pi.on("message_end", async (event, ctx) => {
      if (!this.runner) await wraps.emitMessageEnd(event, () => pass(undefined), ctx);
    });
    pi.on("before_provider_headers", () => {});
    pi.on("session_before_compact", () => {});
    pi.on("session_before_tree", () => {});
  }

  #createWraps(): Wraps {
    const { requests } = this;
    const follow = this.notices.guard("follow the request", (step: () => void) => step());
    return {
      emitContext: async (saved, proceed, ctx) => {
        const messages = await this.#run("afterContextHandlers", await proceed(saved), ctx);
        await follow(() => requests.noteMessages(saved, messages), ctx);
        return messages;
      },
      emitBeforeProviderHeaders: async (headers, proceed, ctx) => {
        await follow(() => requests.noteHeaders(headers), ctx);
        return proceed(headers);
      },
      emitBeforeProviderRequest: async (built, proceed, ctx) => {
        const shown = await this.#run("beforePayloadHandlers", built, ctx);
        const payload = await this.#run("afterPayloadHandlers", await proceed(shown), ctx);
        await follow(() => requests.notePayload(payload, ctx), ctx);
        return payload;
      },
      emitMessageEnd: async (event, proceed, ctx) => {
        const written = event.message.role === "assistant" ? structuredClone(event.message) : undefined;
        const message = await this.#run("beforeMessageEndHandlers", event.message, ctx);
        const replacement = await proceed({ ...event, message });
        if (written) await follow(() => requests.noteReply(written), ctx);
        return replacement ?? (message === event.message ? undefined : message);
      },
      emitCacheWarmingDecision: async (event, proceed, ctx) =>
        proceed(await this.#run("beforeRefreshHandlers", event, ctx)),
      emit: (event, proceed, ctx) => {
        const isSummary = event.type === "session_before_compact" || event.type === "session_before_tree";
        return isSummary ? this.#emitSummary(event, proceed, ctx) : proceed(event);
      },
    };
  }

  async #emitSummary(
    event: SummaryEvent,
    proceed: (event: SummaryEvent) => Promise<SummaryResult | undefined>,
    ctx: ExtensionContext,
  ): Promise<SummaryResult | undefined> {
    await this.#run("beforeSummaryHandlers", event, ctx);
    const { result } = await this.#run("afterSummaryHandlers", { event, result: await proceed(event) }, ctx);
    return result;
  }

  async #run<Moment extends keyof Moments>(
    moment: Moment,
    value: Moments[Moment],
    ctx: ExtensionContext,
  ): Promise<Moments[Moment]> {
    for (const [when, hook] of this.#hooks) {
      if (when === moment) value = await hook(value, ctx) as Moments[Moment] ?? value;
    }
    return value;
  }
}
