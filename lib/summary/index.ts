import {
  compact,
  type ExtensionAPI,
  type ExtensionContext,
  generateBranchSummary,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import type { Host } from "../host/host.ts";
import { bookUsage } from "../host/side.ts";
import {
  type AsideReason,
  record,
  SUMMARY_ENTRY,
  type SummaryData,
  type SummaryKind,
  toRead,
} from "../session/entries.ts";
import { wireOf } from "../wire/apis.ts";
import { ASIDES, SteppingAside } from "./aside.ts";
import { Attempt, type Task } from "./attempt.ts";
import { carryBranchFileLists, carryFileLists } from "./files.ts";
import { findObjection, recallAuthor, rememberAuthor } from "./rivals.ts";
import { describeSummary, renderSummaryEntry } from "./transcript.ts";

/** What became of the summary that pi is making. */
interface Outcome {
  attempt: Attempt;
  aside?: AsideReason;
  /** The text that pi was given. */
  supplied?: string;
}

/** Asks for pi's summaries at the end of the cached conversation. Returns a function that gives the part's status. */
export function registerSummary(pi: ExtensionAPI, host: Host): (ctx: ExtensionContext) => Promise<string> {
  const { notices, requests } = host;
  let outcome: Outcome | undefined;

  pi.registerEntryRenderer(SUMMARY_ENTRY, renderSummaryEntry);

  pi.on(
    "session_before_compact",
    notices.guard("summarize from the cache", async (event, ctx) => {
      const { preparation, branchEntries, customInstructions, signal } = event;
      carryFileLists(event);
      const kept = branchEntries.slice(branchEntries.findIndex(({ id }) => id === preparation.firstKeptEntryId));
      const keptEntries = new Set(kept.map(({ id }) => id));
      const end = kept.filter(({ type }) => type !== "compaction").flatMap(sessionEntryToContextMessages);
      const omitted = ({ id }: SessionEntry): boolean => keptEntries.has(id);
      const task: Task = { kind: "compaction", end, omitted, userInstructions: customInstructions, signal };

      const compaction = await summarize(task, ctx, ({ stream }) => {
        if (event.reason === "overflow") throw new SteppingAside("overflow");
        // The model has a split turn and the earlier summary before it, so one request does for all.
        const earlier = preparation.previousSummary ?? "";
        const whole = {
          ...preparation,
          messagesToSummarize: [
            { role: "user" as const, content: earlier, timestamp: 0 },
            ...preparation.messagesToSummarize,
            ...preparation.turnPrefixMessages,
          ],
          turnPrefixMessages: [],
          isSplitTurn: false,
          previousSummary: undefined,
        };
        return compact(whole, ctx.model!, undefined, undefined, customInstructions, signal, undefined, stream);
      });
      if (signal.aborted) return { cancel: true };
      return compaction && { compaction };
    }),
  );

  pi.on(
    "session_before_tree",
    notices.guard("summarize a branch from the cache", async ({ preparation, signal }, ctx) => {
      const { entriesToSummarize: entries, customInstructions, replaceInstructions } = preparation;
      outcome = undefined;
      if (!preparation.userWantsSummary || entries.length === 0) return;
      carryBranchFileLists(entries);
      const end = entries.flatMap(sessionEntryToContextMessages);
      const omitted = (entry: SessionEntry): boolean => entry.type === "message" && entry.message.role === "toolResult";
      const task: Task = { kind: "branch", end, omitted, userInstructions: customInstructions, signal };

      const summary = await summarize(task, ctx, async ({ stream }) => {
        // The last request has only a summary of what came before a compaction, and pi reads the branch itself.
        if (entries.some(({ type }) => type === "compaction")) throw new SteppingAside("no-request");
        const options = { model: ctx.model!, signal, customInstructions, replaceInstructions, streamFn: stream };
        const { summary, usage, readFiles, modifiedFiles } = await generateBranchSummary(entries, options);
        if (!summary || !usage) throw new SteppingAside("empty");
        return { summary, usage, details: { readFiles, modifiedFiles } };
      });
      // Left to start its own summary after an abort, an older pi shows an error.
      if (signal.aborted) return { cancel: true };
      return summary && { summary };
    }),
  );

  pi.on(
    "session_compact",
    notices.guard("note who wrote the summary", ({ compactionEntry, fromExtension }, ctx) => {
      return conclude("compaction", compactionEntry.summary, fromExtension, ctx);
    }),
  );

  pi.on(
    "session_tree",
    notices.guard("note who wrote the summary", ({ summaryEntry, fromExtension }, ctx) => {
      return summaryEntry && conclude("branch", summaryEntry.summary, fromExtension === true, ctx);
    }),
  );

  async function object(kind: SummaryKind, ctx: ExtensionContext): Promise<AsideReason | undefined> {
    const neighbourhood = await host.neighbourhood(ctx);
    const insisted = host.settings(ctx).switches.summary === true;
    return findObjection(kind, neighbourhood, recallAuthor(kind, neighbourhood), insisted);
  }

  async function summarize<Result extends { summary: string }>(
    task: Task,
    ctx: ExtensionContext,
    write: (attempt: Attempt) => Promise<Result>,
  ): Promise<Result | undefined> {
    const attempt = new Attempt(pi, ctx, requests, task);
    outcome = { attempt, aside: await object(task.kind, ctx) };
    if (outcome.aside) return undefined;
    try {
      const result = await write(attempt);
      outcome.supplied = result.summary;
      return result;
    } catch (error) {
      outcome.aside = error instanceof SteppingAside ? error.reason : "error";
      if (!(error instanceof SteppingAside)) throw error;
    }
  }

  async function conclude(
    kind: SummaryKind,
    text: string,
    fromExtension: boolean,
    ctx: ExtensionContext,
  ): Promise<void> {
    if (!outcome) return;
    const { attempt: { reply, aloneTokens }, aside, supplied } = outcome;
    outcome = undefined;
    const isOurs = text === supplied;
    // A later handler that returns anything at all replaces our summary.
    const isTheirs = !isOurs && (fromExtension || supplied !== undefined);
    const data: SummaryData = {
      kind,
      aside: isTheirs ? "theirs" : aside,
      read: reply && toRead(reply.usage),
      aloneTokens,
    };
    record(pi, SUMMARY_ENTRY, data);
    if (ctx.mode === "rpc") ctx.ui.notify(describeSummary(data), "info");
    if (reply && !isOurs && ctx.model) bookUsage(pi, "summary", ctx.model, reply.usage);
    if (!isOurs) rememberAuthor(kind, await host.neighbourhood(ctx), isTheirs ? "extension" : "pi");
  }

  return async (ctx) => {
    const objection = wireOf(ctx.model?.api) ? await object("compaction", ctx) : "no-adapter";
    if (objection === "probe") return "on, after one compaction that shows whether another extension does this";
    return objection ? `steps aside: ${ASIDES[objection]}` : "on";
  };
}
