// Writes the next compaction's summary in a pause. pi keeps the last `keepRecentTokens`, so once the conversation is
// that close to pi's threshold, all that pi will summarize is there.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionContext,
  findCutPoint,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Errand } from "../requests/background.ts";
import type { PartApi, SummaryResult } from "../pi/hooks.ts";
import { openSettings } from "../pi/settings.ts";
import { countTokens } from "../pi/tokens.ts";
import { ATTEMPT_ENTRY, listSealed, SUMMARY_ENTRY } from "../session/entries.ts";
import { isAnswer, isCompaction, isPrompt, isReply, isSystem, modelKey } from "../session/messages.ts";
import { type Asker, findFailure, type Needs, toRequest } from "./asker.ts";
import { describeCompaction, finish, listMessagesFrom, type Preparation, readPiRequest, type Task } from "./task.ts";

/** How far our cut may be from pi's: this share of `keepRecentTokens`, or this many tokens. */
const LEEWAY = { share: 0.5, tokens: 4_000 };
/** After this many interruptions in a row, it takes a recent pause this much longer than those to try again. */
const PATIENCE = { interruptions: 3, recentPauses: 10, factor: 1.5 };

interface Written {
  reply: AssistantMessage;
  firstKeptEntryId: string;
  leafId: string | null;
}

type Taken = { result: SummaryResult; aloneTokens: number; ahead: true };
type Take = (task: Task, preparation: Preparation, branch: SessionEntry[]) => Promise<Taken | undefined>;

/** Returns the function that hands the summary over when pi compacts, if it still fits. */
export function registerAhead(pi: PartApi, needs: Needs, asker: Asker): Take {
  let written: Written | undefined;

  pi.on("agent_settled", (_event, ctx) => {
    if (needs.background.mayWork(needs.requests.last?.response?.server, ctx)) {
      needs.background.schedule(ctx, () => plan(ctx));
    }
  });

  async function plan(ctx: ExtensionContext): Promise<Errand | undefined> {
    const { model, sessionManager } = ctx;
    const branch = sessionManager.getBranch();
    const tokens = ctx.getContextUsage()?.tokens;
    if (!model || !tokens || written && isCurrent(written, branch) || isFutile(branch, modelKey(model))) return;
    const settings = openSettings(pi, ctx).getCompactionSettings(model);
    const preparation = foreseePreparation(branch, settings, model.contextWindow - settings.reserveTokens - tokens);
    if (!preparation) return;

    const question = await asker.plan(describeCompaction(preparation, branch, model), ctx, { isAwaited: false });
    // No handler has seen a missing message, and pi may never come to send it.
    if (question.kind === "aside" || question.missing.length > 0) return;
    const leafId = sessionManager.getLeafId();
    return {
      request: toRequest(question),
      server: question.last.response?.server,
      status: "writing the next compaction's summary",
      conclude(reply, ms) {
        const failure = findFailure(question, reply);
        asker.book(question, reply, { outcome: failure ?? "ahead", ms, ahead: true });
        if (!failure) written = { reply, firstKeptEntryId: preparation.firstKeptEntryId, leafId };
      },
    };
  }

  return async (task, { settings }, branch) => {
    if (!written || task.userInstructions || !isCurrent(written, branch)) return undefined;
    const extraTokens = countTokens(listMessagesFrom(branch, written.firstKeptEntryId)) - countTokens(task.end);
    if (Math.abs(extraTokens) > Math.max(settings.keepRecentTokens * LEEWAY.share, LEEWAY.tokens)) return undefined;
    // To keep more must not bring the next compaction much closer.
    const head = buildSessionProjection(branch).messages.filter(isSystem);
    const room = task.model.contextWindow - settings.reserveTokens - countTokens([...head, written.reply, ...task.end]);
    if (extraTokens > Math.max(0, room / 2)) return undefined;
    // Its usage was booked when it was written.
    const compaction = { ...(await finish(task, written.reply)).compaction!, usage: undefined };
    if (extraTokens > 0) compaction.firstKeptEntryId = written.firstKeptEntryId;
    return { result: { compaction }, aloneTokens: (await readPiRequest(task)).tokens, ahead: true };
  };
}

/** What pi will prepare once the conversation has grown by `tokensToGo`. */
function foreseePreparation(
  branch: SessionEntry[],
  settings: Preparation["settings"],
  tokensToGo: number,
): Preparation | undefined {
  const keptSoFar = settings.keepRecentTokens - tokensToGo;
  if (!settings.enabled || tokensToGo < 0 || keptSoFar <= 0) return undefined;
  const context = buildSessionProjection(branch).entries.filter(({ sourceEntry }) => !isCompaction(sourceEntry));
  const cut = findCutPoint(context.map(({ sourceEntry }) => sourceEntry), 0, context.length, keptSoFar);
  const messages = context.slice(0, cut.firstKeptEntryIndex).flatMap(({ messages }) => messages);
  // pi leaves an unfinished reply out of every request, so the model has done without it all along.
  const messagesToSummarize = messages.filter((message) =>
    message.role === "assistant" ? isAnswer(message) : !isSystem(message)
  );
  if (messagesToSummarize.length === 0) return undefined;
  return {
    firstKeptEntryId: context[cut.firstKeptEntryIndex].sourceEntry.id,
    messagesToSummarize,
    turnPrefixMessages: [],
    isSplitTurn: false,
    tokensBefore: 0,
    previousSummary: branch.findLast((entry) => entry.type === "compaction")?.summary,
    fileOps: { read: new Set(), written: new Set(), edited: new Set() },
    settings,
  };
}

function isCurrent({ leafId }: Written, branch: readonly SessionEntry[]): boolean {
  const index = branch.findLastIndex(({ id }) => id === leafId);
  return index >= 0 && !branch.slice(index + 1).some(({ type }) => type === "compaction" || type === "context_edit");
}

/** Whether another extension has the last word on compactions, or the user's pauses are too short for this model. */
function isFutile(branch: readonly SessionEntry[], model: string): boolean {
  const aside = listSealed(branch, SUMMARY_ENTRY).findLast(({ kind }) => kind === "compaction")?.aside;
  if (aside === "theirs" || aside === "edited") return true;
  const attempts = listSealed(branch, ATTEMPT_ENTRY).filter((attempt) => attempt.model === model && attempt.ahead);
  const interrupted = attempts.slice(attempts.findLastIndex(({ outcome }) => outcome !== "aborted") + 1);
  if (interrupted.length < PATIENCE.interruptions) return false;
  const neededMs = Math.max(...interrupted.map(({ ms }) => ms)) * PATIENCE.factor;
  return listPausesMs(branch).slice(-PATIENCE.recentPauses).every((ms) => ms < neededMs);
}

function listPausesMs(branch: readonly SessionEntry[]): number[] {
  const spoken = branch.filter((entry) => isReply(entry) || isPrompt(entry));
  return spoken.slice(1).flatMap((entry, index) =>
    isPrompt(entry) ? Date.parse(entry.timestamp) - Date.parse(spoken[index].timestamp) : []
  );
}
