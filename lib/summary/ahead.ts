// This file writes the next compaction's summary in a pause. pi keeps the last `keepRecentTokens`, so once the
// conversation is that close to pi's threshold, all that pi will summarize is there. The summary covers the whole
// conversation so far, so pi can keep the same recent messages as it would alone.

import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionAPI,
  type ExtensionContext,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import type { SummaryResult } from "../pi/moments.ts";
import { openSettings } from "../pi/settings.ts";
import type { IdleJob } from "../requests/idle.ts";
import { type Dropped, findData } from "../session/entries.ts";
import { isAnswer, isCompaction, isReply, isSystem, type Message, modelKey } from "../session/messages.ts";
import { findFailure, type Needs, type SummaryPlanner } from "./planner.ts";
import type { Purpose, Question } from "./question.ts";
import { describeCompaction, finish, type Preparation, readPiRequest, type Task } from "./task.ts";

/**
 * A summary is of no use once more than `keepRecentTokens` have come after it, and one large tool result can bring that
 * about. So it is written again when this share of them has come.
 */
const AGED_SHARE = 1 / 4;
/** Interrupted replies are added to the summary as they stand, so one that ran away would fill the window again. */
const MAX_INTERRUPTED_CHARS = 4_000;

interface Written {
  reply: AssistantMessage;
  model: string;
  /** The last entry that it covers. */
  leafId: string;
  /** The size of the conversation then. */
  tokens: number;
}

export type Taken = { result: SummaryResult; aloneTokens: number; ahead: true } | { dropped?: Dropped };

export class SummaryAhead {
  #written?: Written;

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly needs: Needs,
    private readonly planner: SummaryPlanner,
  ) {}

  drop(): void {
    this.#written = undefined;
  }

  /** Returns the job that writes a summary, if pi will soon compact and none that is fresh enough has been written. */
  async plan(ctx: ExtensionContext): Promise<IdleJob | undefined> {
    const written = this.#written;
    const { model } = ctx;
    const tokens = ctx.getContextUsage()?.tokens;
    if (!model || !tokens) return;
    const settings = openSettings(this.pi, ctx).getCompactionSettings(model);
    const tokensToGo = model.contextWindow - settings.reserveTokens - tokens;
    if (!settings.enabled || tokensToGo < 0 || tokensToGo >= settings.keepRecentTokens) return;
    const isValid = written !== undefined && !findChange(written, modelKey(model), ctx.sessionManager.getBranch());
    if (isValid && tokens - written.tokens < settings.keepRecentTokens * AGED_SHARE) return;
    const draft = await this.draft(model, tokens, "ahead", ctx);
    return draft?.job;
  }

  /** Prepares a summary of the whole conversation, which has this many `tokens`. */
  async draft(
    model: Task["model"],
    tokens: number,
    purpose: Purpose,
    ctx: ExtensionContext,
  ): Promise<{ question: Question; job: IdleJob } | undefined> {
    const { planner } = this;
    const { requests, idleWorker } = this.needs;
    const branch = ctx.sessionManager.getBranch();
    if (isAnothers(branch)) return;
    const settings = openSettings(this.pi, ctx).getCompactionSettings(model);

    // What follows the last reply, as after Esc, has passed no handler yet. pi is going to keep it.
    const reply = requests.listSinceLast(branch)?.find(isReply);
    if (!reply) return;
    const covered = branch.slice(0, branch.lastIndexOf(reply) + 1);
    if (listInterrupted(buildSessionProjection(covered).messages).join("").length > MAX_INTERRUPTED_CHARS) return;
    const question = await planner.plan(
      describeCompaction(prepareAll(covered, settings), covered, model),
      ctx,
      purpose,
    );
    // No handler has seen a missing message, and pi may never come to send it.
    if (question.kind === "fallback" || question.missing.length > 0) return;
    const leafId = reply.id;
    const job: IdleJob = {
      request: question.request,
      isLong: true,
      status: "writing the next compaction's summary",
      conclude: (reply, ms) => {
        const failure = findFailure(question, reply);
        planner.book(question, reply, { outcome: failure ?? "ahead", ms, ahead: true }, ctx);
        if (!failure) this.#written = { reply, model: modelKey(model), leafId, tokens };
        if (isAnswer(reply)) idleWorker.schedule(ctx, { prepare: () => Promise.resolve(this.#rewind(question, ctx)) });
      },
    };
    return { question, job };
  }

  /** A model that cannot rewind reads everything again after the summary, and should do so before the next prompt. */
  #rewind(question: Question, ctx: ExtensionContext): IdleJob | undefined {
    if (!question.rewind || !this.planner.isLatest(question, ctx)) return undefined;
    const conclude = (reply: AssistantMessage): void => this.needs.side.book("warm", reply);
    return { request: question.rewind, status: "restoring the conversation in the cache", conclude };
  }

  /** Hands the summary over when pi compacts, if it still fits. */
  async take(task: Task, { firstKeptEntryId }: Preparation, branch: SessionEntry[]): Promise<Taken> {
    const written = this.#written;
    if (!written) return {};
    const since = branch.slice(branch.findLastIndex(({ id }) => id === written.leafId) + 1);
    const keptAt = since.findIndex(({ id }) => id === firstKeptEntryId);
    const unseen = keptAt < 0 ? [] : since.slice(0, keptAt);
    const isOutgrown = unseen.flatMap(sessionEntryToContextMessages).some((message) => !isSystem(message));
    const dropped = task.userInstructions ? "instructions" : findChange(written, modelKey(task.model), branch);
    if (dropped || isOutgrown) return { dropped: dropped ?? "outgrown" };
    // Its usage was booked when it was written.
    const { compaction: finished } = await finish(task, addInterrupted(written.reply, task));
    const compaction = { ...finished!, usage: undefined };
    return { result: { compaction }, aloneTokens: (await readPiRequest(task)).tokens, ahead: true };
  }
}

/** pi's own request would hold the replies that were cut short. No handler has seen them, so none is sent in a pause. */
function addInterrupted(reply: AssistantMessage, { summarized }: Task): AssistantMessage {
  const texts = listInterrupted([...summarized]);
  if (texts.length === 0) return reply;
  const text = [contentText(reply.content), "## Replies that were interrupted", ...texts].join("\n\n");
  return { ...reply, content: [{ type: "text", text }] };
}

function listInterrupted(messages: readonly Message[]): string[] {
  const replies = messages.filter((message) => message.role === "assistant");
  return replies.filter((reply) => !isAnswer(reply)).map(({ content }) => contentText(content)).filter(Boolean);
}

/** What pi would prepare if it kept nothing. */
function prepareAll(branch: SessionEntry[], settings: Preparation["settings"]): Preparation {
  const context = buildSessionProjection(branch).entries.filter(({ sourceEntry }) => !isCompaction(sourceEntry));
  const messagesToSummarize = context.flatMap(({ messages }) => messages)
    .filter((message) => message.role === "assistant" ? isAnswer(message) : !isSystem(message));
  return {
    firstKeptEntryId: "none",
    messagesToSummarize,
    turnPrefixMessages: [],
    isSplitTurn: false,
    tokensBefore: 0,
    previousSummary: branch.findLast((entry) => entry.type === "compaction")?.summary,
    fileOps: { read: new Set(), written: new Set(), edited: new Set() },
    settings,
  };
}

function findChange(written: Written, model: string, branch: readonly SessionEntry[]): Dropped | undefined {
  if (written.model !== model) return "model";
  const index = branch.findLastIndex(({ id }) => id === written.leafId);
  return index < 0 || branch.slice(index).some(({ type }) => type === "context_edit") ? "history" : undefined;
}

/** Whether another extension has had the last word on compactions. */
function isAnothers(branch: readonly SessionEntry[]): boolean {
  const aside = findData(branch, "system-pin.summary", ({ kind }) => kind === "compaction")?.aside;
  return aside === "theirs" || aside === "edited";
}
