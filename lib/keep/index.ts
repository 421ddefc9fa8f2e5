// The way of a request: describe the turn (turn.ts), plan its head and notes (plan.ts, decide.ts, rules.ts), compose
// its messages (compose.ts), and see them past other extensions' payload handlers (delivery_hooks.ts).

import { crc32 } from "node:zlib";
import type { Tool } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Host, PartApi } from "../host/host.ts";
import type { StatusReader } from "../host/status.ts";
import { HEAD_ENTRY, NOTE_ENTRY, record, RESET_ENTRY, RUN_ENTRY } from "../session/entries.ts";
import { isReply, type Message, modelKey, modelOf } from "../session/messages.ts";
import { abilitiesOf, wireOf } from "../wire/apis.ts";
import { composeRequest } from "./compose.ts";
import { type KeptRequest, registerDelivery } from "./delivery_hooks.ts";
import { hasCacheExpired } from "./ledger/expiry.ts";
import { areNotesUnsafe, findLeftBranch } from "./ledger/history.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { isMarked } from "./ledger/marks.ts";
import { readLedger, recallForced } from "./ledger/reader.ts";
import { Anchors } from "./note/anchors.ts";
import { renderHeadEntry, renderNoteEntry } from "./note/transcript.ts";
import { planRequest } from "./plan.ts";
import { readLateTools, registerRelay } from "./relay/hooks.ts";
import { describeStatus, whyStandDown } from "./status.ts";
import { findWanted, type Turn } from "./turn.ts";

export interface Keep {
  status: StatusReader;
  /** Whether a prompt change would now travel as a note. */
  holdsHead(ctx: ExtensionContext): boolean;
  refresh(): void;
  /** A request outside a run, as a turn would have it. Nothing is recorded, so it is undefined if there is news. */
  rebuild(messages: Message[], branch: SessionEntry[], ctx: ExtensionContext): Message[] | undefined;
}

/** Sends each model the head that it was first sent, and every change since as a note. */
export function registerKeep(pi: PartApi, host: Host): Keep {
  const { hooks, requests } = host;
  /** pi reads the user's own prompt only at load, so later differences are the work of extensions. */
  let ownPrompt: number | undefined;
  /** The latest request: undefined until this copy of the extension has seen one, and empty if keep left it alone. */
  let latest: { kept?: KeptRequest; callable?: Tool[] } | undefined;
  let cached: Ledger | undefined;

  pi.registerEntryRenderer(NOTE_ENTRY, renderNoteEntry);
  pi.registerEntryRenderer(HEAD_ENTRY, renderHeadEntry);

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    ownPrompt ??= crc32(JSON.stringify([options.customPrompt, options.appendSystemPrompt]));
  });

  pi.hook("afterContextHandlers", "keep the head", (messages, ctx) => {
    latest = {};
    const branch = ctx.sessionManager.getBranch();
    const turn = describeTurn(messages, branch, findForced(branch, ctx), ctx);
    // A handler may have aborted the request because of its prompt, which must then not become a head.
    if (!turn || ctx.signal?.aborted) return;
    const plan = planRequest(turn, cached);
    const composed = composeRequest(plan, turn);
    if (plan.head) pi.appendEntry(HEAD_ENTRY, plan.head);
    if (plan.note) pi.appendEntry(NOTE_ENTRY, plan.note);
    cached = plan.ledger;
    const visible = turn.wanted.tools.filter(({ name }) => !turn.hiddenTools?.includes(name));
    const callable = plan.ledger.told.relays && hooks.runner ? visible : undefined;
    latest = { kept: { ledger: plan.ledger, forced: turn.forced?.applied === true }, callable };
    return composed;
  });

  pi.on("message_end", ({ message }, ctx) => {
    if (message.role !== "assistant" || !latest?.kept) return;
    if (!isMarked(ctx.sessionManager.getBranch())) record(pi, RUN_ENTRY, {});
  });

  registerDelivery(pi, host, (ctx) => latest ? latest.kept : recallKept(ctx));
  registerRelay(pi, () => latest?.callable);

  /** Until a run has shown its prompt options, the forced prompt is that of the branch's last request. */
  function findForced(branch: SessionEntry[], ctx: ExtensionContext): Turn["forced"] {
    const last = branch.findLast(isReply);
    const text = requests.options
      ? requests.options.forceSystemPrompt
      : last && recallForced(branch, modelOf(last.message));
    return text === undefined ? undefined : { text, applied: text === ctx.getSystemPrompt() };
  }

  function describeTurn(
    messages: Message[],
    branch: SessionEntry[],
    forced: Turn["forced"],
    ctx: ExtensionContext,
  ): Turn | undefined {
    if (!ctx.model || whyStandDown(ctx.model, branch)) return undefined;
    let projection: ReturnType<Turn["project"]> | undefined;
    const project: Turn["project"] = () => projection ??= buildSessionProjection(branch).entries;
    return {
      model: modelKey(ctx.model),
      abilities: abilitiesOf(ctx.model),
      branch,
      project,
      messages,
      anchors: new Anchors(project, messages),
      wanted: findWanted(messages, forced?.text),
      forced,
      ownPrompt,
      hiddenTools: requests.options?.hiddenTools?.toSorted(),
      canSwapHead: wireOf(ctx.model.api) !== undefined && hooks.runner !== undefined,
      cacheHasExpired: hasCacheExpired(ctx),
      leftBranch: findLeftBranch(ctx.sessionManager, branch, modelKey(ctx.model)),
      lateTools: readLateTools(pi, host, ctx),
    };
  }

  /** For a cache-warming replay of a request from before a reload. */
  function recallKept(ctx: ExtensionContext): KeptRequest | undefined {
    const ledger = ctx.model && readLedger(ctx.sessionManager.getBranch(), modelKey(ctx.model)).ledger;
    return ledger && { ledger, forced: ledger.told.forced };
  }

  return {
    status: (ctx) => describeStatus(ctx.model, ctx.sessionManager.getBranch()),
    holdsHead({ model, sessionManager }) {
      const branch = sessionManager.getBranch();
      if (!model || whyStandDown(model, branch) || areNotesUnsafe(branch)) return false;
      return readLedger(branch, modelKey(model)).kind === "open";
    },
    rebuild(messages, branch, ctx) {
      const text = ctx.model && recallForced(branch, modelKey(ctx.model));
      const turn = describeTurn(messages, branch, text === undefined ? undefined : { text, applied: false }, ctx);
      if (!turn) return messages;
      const plan = planRequest(turn, cached);
      const hasNews = plan.note || plan.head && plan.head.reason !== "compaction";
      return hasNews ? undefined : composeRequest(plan, turn) ?? messages;
    },
    refresh: () => record(pi, RESET_ENTRY, { reason: "refresh" }),
  };
}
