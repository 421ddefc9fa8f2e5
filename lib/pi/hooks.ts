// The moments before and after all extensions' handlers, at which the parts can act.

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
import type { Notices } from "./notices.ts";
import { attachWraps, wrapRunner, type Wraps } from "./runner.ts";

export const NO_WRAP = "it cannot act before or after other extensions on this pi";

export type SummaryEvent = SessionBeforeCompactEvent | SessionBeforeTreeEvent;
export type SummaryResult = SessionBeforeCompactResult & SessionBeforeTreeResult;

/** What a hook is given at each moment. If it returns another value, that goes on in its place. */
interface Moments {
  afterContextHandlers: { saved: Message[]; messages: Message[] };
  beforeHeaderHandlers: ProviderHeaders;
  afterPayloadHandlers: unknown;
  beforeReplyHandlers: AssistantMessage;
  afterReplyHandlers: AssistantMessage;
  beforeRenewalHandlers: CacheWarmingDecisionEvent;
  beforeSummaryHandlers: SummaryEvent;
  afterSummaryHandlers: { event: SummaryEvent; result?: SummaryResult };
}

type Hook<Value> = (value: Value, ctx: ExtensionContext) => Value | void | Promise<Value | void>;

/** pi's API, and `hook`. Its `action` names a hook to the user if that fails. Hooks run in the order of their adding. */
export type PartApi = ExtensionAPI & {
  hook<Moment extends keyof Moments>(moment: Moment, action: string, hook: Hook<Moments[Moment]>): void;
};

export class Hooks {
  /** Missing until the wrap has been seen to run in this session. */
  runner?: ExtensionRunner;

  readonly #hooks: [keyof Moments, Hook<unknown>][] = [];

  constructor(private readonly pi: ExtensionAPI, private readonly notices: Notices) {
    wrapRunner();
    const wraps = this.#createWraps();
    const attach = (_event: unknown, ctx: ExtensionContext): void => void (this.runner ??= attachWraps(ctx, wraps));
    pi.on("session_start", attach);
    // An SDK program that binds no extensions has no `session_start`.
    pi.on("agent_start", attach);
    pi.on("session_shutdown", (_event, ctx) => void attachWraps(ctx, {}));
    // pi skips an event that nobody handles.
    pi.on("before_provider_request", () => {});
    pi.on("before_provider_headers", () => {});
    pi.on("session_before_compact", () => {});
    pi.on("session_before_tree", () => {});
  }

  /** pi's API, with handlers and hooks that run only while `isOn`. */
  apiWhile(isOn: (ctx: ExtensionContext) => boolean): PartApi {
    const whileOn = <Value>(hook: Hook<Value>): Hook<Value> => (value, ctx) => isOn(ctx) ? hook(value, ctx) : undefined;
    const register = this.pi.on as (event: string, handler: Hook<unknown>) => () => void;
    const on = (event: string, handler: Hook<unknown>): () => void => register(event, whileOn(handler));
    const hook: PartApi["hook"] = (moment, action, hook) => {
      this.#hooks.push([moment, this.notices.guard(action, whileOn(hook) as Hook<unknown>)]);
    };
    return { ...this.pi, on: on as ExtensionAPI["on"], hook };
  }

  #createWraps(): Wraps {
    return {
      emitContext: async (saved, proceed, ctx) => {
        const context = await this.#run("afterContextHandlers", { saved, messages: await proceed(saved) }, ctx);
        return context.messages;
      },
      emitBeforeProviderHeaders: async (headers, proceed, ctx) =>
        proceed(await this.#run("beforeHeaderHandlers", headers, ctx)),
      emitBeforeProviderRequest: async (built, proceed, ctx) =>
        this.#run("afterPayloadHandlers", await proceed(built), ctx),
      emitMessageEnd: async (event, proceed, ctx) => {
        if (event.message.role !== "assistant") return proceed(event);
        // A handler may edit the reply in place.
        const written = structuredClone(event.message);
        await this.#run("beforeReplyHandlers", written, ctx);
        const replacement = await proceed(event);
        await this.#run("afterReplyHandlers", written, ctx);
        return replacement;
      },
      emitCacheWarmingDecision: async (event, proceed, ctx) =>
        proceed(await this.#run("beforeRenewalHandlers", event, ctx)),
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
