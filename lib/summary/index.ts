import { isDeepStrictEqual } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { PartApi, SummaryEvent, SummaryResult } from "../pi/hooks.ts";
import { idle, type StatusReader, working } from "../pi/status.ts";
import { type FallbackReason, listData, record, type SummaryData, toRead } from "../session/entries.ts";
import { isCompaction, listAnswers, modelKey } from "../session/messages.ts";
import { FALLBACK_REASONS } from "../session/fallbacks.ts";
import { wireOf } from "../wire/apis.ts";
import { registerAhead } from "./ahead.ts";
import { findFailure, type Needs, SummaryPlanner, toRequest } from "./planner.ts";
import { carryBranchFileLists, carryFileLists } from "./files.ts";
import { findObstacle } from "./question.ts";
import { describeBranch, describeCompaction, finish, type Task } from "./task.ts";
import { describeSummary, deservesLine, renderSummaryEntry } from "./transcript.ts";

/** What became of the summary that pi is making. Without a `result`, pi goes on as it would alone. */
interface Outcome extends Partial<Omit<SummaryData, "kind">> {
  result?: SummaryResult;
}

/** Asks for pi's summaries at the end of the cached conversation. */
export function registerSummary(pi: PartApi, needs: Needs): StatusReader {
  const planner = new SummaryPlanner(pi, needs);
  const takeWrittenAhead = registerAhead(pi, needs, planner);
  /** The event as pi made it, to see whether a handler edits it. */
  let original: unknown;
  /** The entry to save once pi has saved the summary. */
  let pending: SummaryData | undefined;
  let handedOverAt = 0;

  pi.registerEntryRenderer("system-pin.summary", renderSummaryEntry);

  pi.hook("beforeSummaryHandlers", "carry the file lists over", (event) => {
    pending = undefined;
    if (event.type === "session_before_compact") carryFileLists(event);
    else carryBranchFileLists(event.preparation.entriesToSummarize);
    original = wantsSummary(event) && structuredClone(listEditable(event));
  });

  pi.hook("afterSummaryHandlers", "summarize from the cache", async ({ event, result: theirs }, ctx) => {
    if (!ctx.model || !wantsSummary(event) || theirs?.cancel) return;
    const objection = findObjection(event, theirs, original);
    const { result, ...outcome }: Outcome = objection ? { aside: objection } : await summarize(event, ctx);
    // Left to start its own summary after an abort, an older pi shows an error.
    if (event.signal.aborted) return { event, result: { cancel: true } };
    if (!result) planner.giveUpLastRequest();
    const kind = event.type === "session_before_compact" ? "compaction" : "branch";
    pending = { kind, model: modelKey(ctx.model), aloneTokens: 0, ...outcome };
    handedOverAt = Date.now();
    return result && { event, result: { ...theirs, ...result } };
  });

  pi.on("session_compact", (_event, ctx) => conclude(ctx));
  pi.on("session_tree", (_event, ctx) => {
    planner.giveUpLastRequest();
    conclude(ctx);
  });

  async function summarize(event: SummaryEvent, ctx: ExtensionContext): Promise<Outcome> {
    const branch = ctx.sessionManager.getBranch();
    if (event.type === "session_before_tree") return ask(describeBranch(event, branch, ctx.model!), event.signal, ctx);
    const task = describeCompaction(event.preparation, branch, ctx.model!, event.customInstructions);
    const taken = await takeWrittenAhead(task, event.preparation, branch);
    return "result" in taken ? taken : { ...taken, ...await ask(task, event.signal, ctx) };
  }

  async function ask(task: Task, signal: AbortSignal, ctx: ExtensionContext): Promise<Outcome> {
    const question = await planner.plan(task, ctx, true);
    if (question.kind === "aside") return { aside: question.reason };
    const startedAt = Date.now();
    const aloneTokens = question.sizes.alone;
    const evicted = new AbortController();
    const reply = await needs.side.send(ctx, {
      ...toRequest(question),
      signal: AbortSignal.any([signal, evicted.signal]),
      // llama.cpp says what it has cached before it reads.
      onProgress: ({ total, cached }) => total - cached > aloneTokens && evicted.abort(),
    });
    const ms = Date.now() - startedAt;
    const found = findFailure(question, reply);
    if (!found) return { result: await finish(task, reply), read: toRead(reply.usage), aloneTokens, ms };
    const failure = evicted.signal.aborted ? "evicted" : found;
    planner.book(question, reply, { outcome: failure, ms }, ctx);
    if (failure === "evicted") await needs.side.waitForSlot(ctx);
    return { aside: failure === "aborted" ? "error" : failure, aloneTokens };
  }

  function conclude(ctx: ExtensionContext): void {
    if (!pending) return;
    const isShown = deservesLine(pending, listData(ctx.sessionManager.getEntries(), "system-pin.summary"));
    const ms = pending.aside && pending.aside !== "theirs" ? Date.now() - handedOverAt : pending.ms;
    record(pi, "system-pin.summary", { ...pending, ms, quiet: !isShown });
    if (isShown && ctx.mode === "rpc") ctx.ui.notify(describeSummary(pending), "info");
    pending = undefined;
  }

  return (ctx) => {
    if (!ctx.model) return working();
    const obstacle = wireOf(ctx.model.api)
      ? findObstacle(modelKey(ctx.model), planner.describe(ctx.model, ctx, true))
      : "no-adapter";
    // No server has anything cached for a first request, and the state of the cache has a line of its own.
    const isEarly = listAnswers(ctx.sessionManager.getEntries(), modelKey(ctx.model)).length < 2 &&
      obstacle === "no-cache";
    const isPassing = !obstacle || isEarly || ["no-request", "expired", "missing"].includes(obstacle);
    return isPassing ? working() : idle(`steps aside: ${FALLBACK_REASONS[obstacle]}`);
  };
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
