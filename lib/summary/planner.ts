// What a summary that pi waits for shares with one that is written in a pause: planning the request, and booking it.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Notices } from "../pi/notices.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { IdleWorker } from "../requests/idle.ts";
import type { Answered, Requests } from "../requests/requests.ts";
import { MAX_FAILURES, type SideRequests } from "../requests/side.ts";
import type { TruncationWatch } from "../requests/truncation.ts";
import type { Servers } from "../servers/index.ts";
import { type AttemptData, isOurs, record, toRead } from "../session/entries.ts";
import { isReply, listSince, modelKey } from "../session/messages.ts";
import { countFailures } from "./evidence.ts";
import { type Fallback, planQuestion, type Purpose, type Question, type Situation } from "./question.ts";
import { findFlaw } from "./reply.ts";
import { readPiRequest, type Task } from "./task.ts";

export interface Needs {
  notices: Notices;
  base: BasePromptTracker;
  servers: Servers;
  requests: Requests;
  cacheForecast: CacheForecast;
  truncation: TruncationWatch;
  side: SideRequests;
  idleWorker: IdleWorker;
  /** Whether the user has said that a server which reports no cached tokens has a cache. */
  trustsCache(ctx: ExtensionContext): boolean;
  compactsWhenIdle(ctx: ExtensionContext): boolean;
}

export class SummaryPlanner {
  #displaced?: Answered;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {}

  /** Another request is about to take the last one's place, on a server that caches only one. */
  giveUpLastRequest(): void {
    this.#displaced = this.needs.requests.last;
  }

  async plan(task: Task, ctx: ExtensionContext, purpose: Purpose): Promise<Question | Fallback> {
    // The server may have restarted or slept during a long pause or tool call.
    if (purpose === "awaited" && this.#findUsable(ctx)) await this.needs.servers.find(ctx)?.askBeforeRequest();
    return planQuestion(task, await readPiRequest(task), this.describe(task.model, ctx, purpose));
  }

  describe(model: Task["model"], ctx: ExtensionContext, purpose: Purpose): Situation {
    const { servers, cacheForecast, truncation, side, trustsCache } = this.needs;
    const last = this.#findUsable(ctx);
    const branch = ctx.sessionManager.getBranch();
    const server = servers.find(ctx, model);
    return {
      last,
      mayHoldEndedMode: last !== undefined && this.#mayHoldEndedMode(last, branch),
      branch,
      entries: ctx.sessionManager.getEntries(),
      evidence: cacheForecast.readEvidence(model, ctx),
      server: {
        kind: server?.kind,
        window: server?.window,
        rewrites: server?.remembered.rewrites,
        reportsProgress: side.reportsProgress(ctx),
        boundTokens: last && truncation.boundTokens(last.payload, ctx),
      },
      purpose,
      trustsCache: trustsCache(ctx),
      now: Date.now(),
    };
  }

  /** Whether the request that a question extends is still the one to extend. */
  isLatest({ last }: Question, ctx: ExtensionContext): boolean {
    return last === this.#findUsable(ctx) && last.model.id === ctx.model?.id;
  }

  /** Records a request whose usage no compaction will hold. */
  book(
    { last, sizes }: Question,
    reply: AssistantMessage,
    facts: Pick<AttemptData, "outcome" | "ms" | "ahead">,
    ctx: ExtensionContext,
  ): void {
    const model = modelKey(last.model);
    record(this.pi, "system-pin.attempt", { model, read: toRead(reply.usage), aloneTokens: sizes.alone, ...facts });
    this.needs.side.book("summary", reply);
    if (!facts.ahead || countFailures(ctx.sessionManager.getEntries(), model, false) < MAX_FAILURES) return;
    this.needs.notices.once(ctx, "A summary has failed twice, so no more are written in pauses in this session.");
  }

  #findUsable(ctx: ExtensionContext): Answered | undefined {
    const last = this.needs.requests.findExtensible(ctx);
    return last === this.#displaced ? undefined : last;
  }

  /**
   * An extension shows its text for the system prompt only when a run starts. But a mode ends by a command or a key,
   * and its extension then saves its state or changes the tools.
   */
  #mayHoldEndedMode(last: Answered, branch: readonly SessionEntry[]): boolean {
    if (!last.hasExtensionText) return false;
    const { base } = this.needs;
    const hasSavedState = listSince(branch, isReply).some((entry) => entry.type === "custom" && !isOurs(entry));
    return last.isFollowedByCommand === true || hasSavedState || !base.toolSums.includes(base.sumTools());
  }
}

/** It returns undefined if the reply is a summary. */
export function findFailure(
  { piRequest, sizes }: Question,
  reply: AssistantMessage,
): ReturnType<typeof findFlaw> | "aborted" {
  return reply.stopReason === "aborted" ? "aborted" : findFlaw(reply, piRequest.instruction, sizes);
}
