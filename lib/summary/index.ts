import { isDeepStrictEqual } from "node:util";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { SummaryEvent, SummaryResult } from "../pi/moments.ts";
import { idle, type Status, working } from "../pi/status.ts";
import { type FallbackReason, listData, record, type SummaryData, toRead } from "../session/entries.ts";
import { isCompaction, listAnswers, modelKey } from "../session/messages.ts";
import { FALLBACK_REASONS } from "../session/fallbacks.ts";
import { wireOf } from "../wire/apis.ts";
import { SummaryAhead } from "./ahead.ts";
import { findFailure, type Needs, SummaryPlanner } from "./planner.ts";
import { carryBranchFileLists, carryFileLists } from "./files.ts";
import { findObstacle } from "./question.ts";
import { describeBranch, describeCompaction, finish, type Task } from "./task.ts";
import { describeSummary, deservesLine, renderSummaryEntry } from "./transcript.ts";
import { IdleCompaction } from "./when_idle.ts";

/** What became of the summary that pi is making. Without a `result`, pi goes on as it would alone. */
interface Outcome extends Partial<Omit<SummaryData, "kind">> {
  result?: SummaryResult;
}

/** Asks for pi's summaries at the end of the cached conversation. */
export class Summary {
  readonly whenIdle: IdleCompaction;
  readonly #planner: SummaryPlanner;
  readonly #ahead: SummaryAhead;
  /** This is the event as pi made it, to see whether a handler edits it. */
  #original: unknown;
  /** This entry is saved once pi has saved the summary. */
  #pending?: SummaryData;
  #handedOverAt = 0;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {
    this.#planner = new SummaryPlanner(pi, needs);
    this.#ahead = new SummaryAhead(pi, needs, this.#planner);
    this.whenIdle = new IdleCompaction(pi, needs, this.#ahead);
    pi.registerEntryRenderer("system-pin.summary", renderSummaryEntry);
  }

  scheduleAhead(ctx: ExtensionContext): void {
    this.needs.idleWorker.schedule(ctx, { prepare: () => this.#ahead.plan(ctx) });
  }

  /** Carries the file lists over, in place, and notes what pi has prepared. */
  prepare(event: SummaryEvent): void {
    this.#pending = undefined;
    if (event.type === "session_before_compact") carryFileLists(event);
    else carryBranchFileLists(event.preparation.entriesToSummarize);
    this.#original = wantsSummary(event) && structuredClone(listEditable(event));
  }

  /** `theirs` is what the other extensions have returned. Without a result of ours, pi goes on with that. */
  async supply(
    event: SummaryEvent,
    theirs: SummaryResult | undefined,
    ctx: ExtensionContext,
  ): Promise<SummaryResult | undefined> {
    if (!ctx.model || !wantsSummary(event) || theirs?.cancel) return undefined;
    const objection = findObjection(event, theirs, this.#original);
    const made: Outcome = objection ? { aside: objection } : await this.#summarize(event, ctx);
    const { result, ...outcome } = made;
    // If it is left to start its own summary after an abort, an older pi shows an error.
    if (event.signal.aborted) return { cancel: true };
    if (!result) this.#planner.giveUpLastRequest();
    const kind = event.type === "session_before_compact" ? "compaction" : "branch";
    this.#pending = { kind, model: modelKey(ctx.model), aloneTokens: 0, ...outcome };
    this.#handedOverAt = Date.now();
    return result && { ...theirs, ...result };
  }

  concludeCompaction(ctx: ExtensionContext): void {
    if (this.#pending) this.#pending.idleCost = this.whenIdle.cost;
    this.#ahead.drop();
    this.#conclude(ctx);
  }

  concludeMoveInTree(ctx: ExtensionContext): void {
    this.#planner.giveUpLastRequest();
    this.#conclude(ctx);
  }

  status(ctx: ExtensionContext): Status {
    if (!ctx.model) return working();
    const model = modelKey(ctx.model);
    const situation = this.#planner.describe(ctx.model, ctx, "awaited");
    const obstacle = wireOf(ctx.model.api) ? findObstacle(model, situation) : "no-adapter";
    // No server has anything cached for a first request, and the state of the cache has a line of its own.
    const isEarly = obstacle === "no-cache" && listAnswers(ctx.sessionManager.getEntries(), model).length < 2;
    const isPassing = !obstacle || isEarly || ["no-request", "expired", "missing", "evicted"].includes(obstacle);
    return isPassing ? working() : idle(`falls back to pi: ${FALLBACK_REASONS[obstacle]}`);
  }

  async #summarize(event: SummaryEvent, ctx: ExtensionContext): Promise<Outcome> {
    const branch = ctx.sessionManager.getBranch();
    if (event.type === "session_before_tree") {
      return this.#ask(describeBranch(event, branch, ctx.model!), event.signal, ctx);
    }
    const task = describeCompaction(event.preparation, branch, ctx.model!, event.customInstructions);
    const taken = await this.#ahead.take(task, event.preparation, branch);
    if ("result" in taken) return taken;
    const asked = await this.#ask(task, event.signal, ctx);
    return { dropped: taken.dropped, ...asked };
  }

  async #ask(task: Task, signal: AbortSignal, ctx: ExtensionContext): Promise<Outcome> {
    const { servers, side } = this.needs;
    const question = await this.#planner.plan(task, ctx, "awaited");
    if (question.kind === "fallback") return { aside: question.reason };
    const startedAt = Date.now();
    const aloneTokens = question.sizes.alone;
    const evicted = new AbortController();
    const reply = await side.send(ctx, {
      ...question.request,
      signal: AbortSignal.any([signal, evicted.signal]),
      // llama.cpp says what it has cached before it reads.
      onProgress({ total, cached }) {
        if (total - cached > aloneTokens) evicted.abort();
      },
    });
    const ms = Date.now() - startedAt;
    const found = findFailure(question, reply);
    if (!found) return { result: await finish(task, reply), read: toRead(reply.usage), aloneTokens, ms };
    const failure = evicted.signal.aborted ? "evicted" : found;
    this.#planner.book(question, reply, { outcome: failure, ms }, ctx);
    if (failure === "evicted") await servers.find(ctx)?.waitForSlot();
    return { aside: failure === "aborted" ? "error" : failure, aloneTokens };
  }

  #conclude(ctx: ExtensionContext): void {
    const pending = this.#pending;
    if (!pending) return;
    const isShown = deservesLine(pending, listData(ctx.sessionManager.getEntries(), "system-pin.summary"));
    const isPis = pending.aside && pending.aside !== "theirs";
    const ms = isPis ? Date.now() - this.#handedOverAt : pending.ms;
    record(this.pi, "system-pin.summary", { ...pending, ms, quiet: !isShown });
    if (isShown && ctx.mode === "rpc") ctx.ui.notify(describeSummary(pending), "info");
    this.#pending = undefined;
  }
}

function wantsSummary({ type, preparation }: SummaryEvent): boolean {
  return type === "session_before_compact" || preparation.userWantsSummary && preparation.entriesToSummarize.length > 0;
}

function listEditable(event: SummaryEvent): unknown {
  return [event.preparation, event.type === "session_before_compact" && event.customInstructions];
}

function findObjection(
  event: SummaryEvent,
  theirs: SummaryResult | undefined,
  original: unknown,
): FallbackReason | undefined {
  if (theirs?.compaction || theirs?.summary) return "theirs";
  const hasInstructions = theirs?.customInstructions !== undefined || theirs?.replaceInstructions !== undefined;
  if (hasInstructions || !isDeepStrictEqual(structuredClone(listEditable(event)), original)) return "edited";
  if (event.type === "session_before_compact") return event.reason === "overflow" ? "overflow" : undefined;
  // The last request has only a summary of what came before a compaction, and pi reads the branch itself.
  return event.preparation.entriesToSummarize.some(isCompaction) ? "no-request" : undefined;
}
