// What a summary that pi waits for shares with one that is written in a pause: planning the request, and booking it.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Notices } from "../pi/notices.ts";
import { openSettings } from "../pi/settings.ts";
import type { IdleWorker } from "../requests/idle.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { Answered, Requests } from "../requests/requests.ts";
import { MAX_FAILURES, type SideRequest, type SideRequests } from "../requests/side.ts";
import { type AttemptData, isEntry, record, toRead } from "../session/entries.ts";
import { modelKey } from "../session/messages.ts";
import { countFailures } from "./evidence.ts";
import { type Fallback, planQuestion, type Question, type Situation } from "./question.ts";
import { findFlaw } from "./reply.ts";
import { readPiRequest, type Task } from "./task.ts";

export interface Needs {
  notices: Notices;
  requests: Requests;
  cacheForecast: CacheForecast;
  side: SideRequests;
  idleWorker: IdleWorker;
  /** Whether the user has said that a server which reports no cached tokens has a cache. */
  trustsCache(ctx: ExtensionContext): boolean;
}

export class SummaryPlanner {
  #displaced?: Answered;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {}

  /** For when another request may take the last one's place, on a server that caches only one. */
  giveUpLastRequest(): void {
    this.#displaced = this.needs.requests.last;
  }

  async plan(task: Task, ctx: ExtensionContext, isAwaited: boolean): Promise<Question | Fallback> {
    return planQuestion(task, await readPiRequest(task), this.describe(task.model, ctx, isAwaited));
  }

  describe(model: Task["model"], ctx: ExtensionContext, isAwaited: boolean): Situation {
    const { requests, cacheForecast, side, trustsCache } = this.needs;
    return {
      last: this.#findUsable(ctx),
      branch: ctx.sessionManager.getBranch(),
      entries: ctx.sessionManager.getEntries(),
      evidence: cacheForecast.readEvidence(model, ctx),
      server: requests.findServer(ctx),
      reportsProgress: side.reportsProgress(ctx),
      isAwaited,
      trustsCache: trustsCache(ctx),
      now: Date.now(),
    };
  }

  /** Whether the request that a question extends is still the one to extend. */
  isLatest({ last }: Question, ctx: ExtensionContext): boolean {
    return last === this.#findUsable(ctx) && last.model.id === ctx.model?.id;
  }

  /** For a request whose usage no compaction will hold. */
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
    const { requests } = this.needs;
    if (requests.last?.image && openSettings(this.pi, ctx).getBlockImages()) return undefined;
    const since = requests.listSinceLast(ctx.sessionManager.getBranch());
    return since && !since.some(withdrawsText) && requests.last !== this.#displaced ? requests.last : undefined;
  }
}

/** Text of the last request that is not to be sent again. */
function withdrawsText(entry: SessionEntry): boolean {
  return entry.type === "context_edit" || isEntry(entry, "system-pin.reset");
}

export function toRequest({ last, messages, edit }: Question): SideRequest {
  return { model: last.model, thinking: last.thinking, messages, edit };
}

/** Undefined if the reply is a summary. */
export function findFailure(
  { piRequest, sizes }: Question,
  reply: AssistantMessage,
): ReturnType<typeof findFlaw> | "aborted" {
  return reply.stopReason === "aborted" ? "aborted" : findFlaw(reply, piRequest.instruction, sizes);
}
