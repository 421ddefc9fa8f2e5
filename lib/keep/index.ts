import { crc32 } from "node:zlib";
import type { Tool } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Host, PartApi } from "../host/host.ts";
import type { StatusReader } from "../host/status.ts";
import { HEAD_ENTRY, NOTE_ENTRY, record, RESET_ENTRY, RUN_ENTRY } from "../session/entries.ts";
import { type Message, modelKey } from "../session/messages.ts";
import { abilitiesOf, wireOf } from "../wire/apis.ts";
import { type Built, registerDelivery } from "./delivery_hooks.ts";
import { hasCacheExpired } from "./ledger/expiry.ts";
import { hasHazard } from "./ledger/history.ts";
import { type Ledger, readLedger, recallForced } from "./ledger/ledger.ts";
import { isMarked } from "./ledger/marks.ts";
import { renderHeadEntry, renderNoteEntry } from "./note/transcript.ts";
import { planRequest } from "./plan.ts";
import { readLateTools, registerRelay } from "./relay/hooks.ts";
import { describeStatus, whyStandDown } from "./status.ts";
import type { Turn } from "./turn.ts";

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
  /** What the latest request must carry. Undefined until this copy of the extension has seen one. */
  let latest: { built?: Built; callable?: Tool[] } | undefined;
  let known: Ledger | undefined;

  pi.registerEntryRenderer(NOTE_ENTRY, renderNoteEntry);
  pi.registerEntryRenderer(HEAD_ENTRY, renderHeadEntry);

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    ownPrompt ??= crc32(JSON.stringify([options.customPrompt, options.appendSystemPrompt]));
  });

  pi.hook("afterContextHandlers", "keep the head", (messages, ctx) => {
    latest = {};
    const turn = describeTurn(messages, ctx.sessionManager.getBranch(), ctx);
    // A handler may have aborted the request because of its prompt, which must then not become a head.
    if (!turn || ctx.signal?.aborted) return;
    const plan = planRequest(turn, known);
    if (plan.head) pi.appendEntry(HEAD_ENTRY, plan.head);
    if (plan.note) pi.appendEntry(NOTE_ENTRY, plan.note);
    known = plan.ledger;
    const visible = plan.tools.filter(({ name }) => !turn.hiddenTools?.includes(name));
    const callable = plan.ledger.told.relays && hooks.runner ? visible : undefined;
    latest = { built: { ledger: plan.ledger, forced: turn.forced?.applied === true }, callable };
    return plan.messages;
  });

  pi.on("message_end", ({ message }, ctx) => {
    if (message.role !== "assistant" || !latest?.built) return;
    if (!isMarked(ctx.sessionManager.getBranch())) record(pi, RUN_ENTRY, {});
  });

  registerDelivery(pi, host, (ctx) => latest ? latest.built : recallBuilt(ctx));
  registerRelay(pi, () => latest?.callable);

  function describeTurn(messages: readonly Message[], branch: SessionEntry[], ctx: ExtensionContext): Turn | undefined {
    if (!ctx.model || whyStandDown(ctx.model, branch)) return undefined;
    const { options } = requests;
    const forced = options ? options.forceSystemPrompt : recallForced(branch);
    let projection: ReturnType<Turn["project"]> | undefined;
    return {
      model: modelKey(ctx.model),
      abilities: abilitiesOf(ctx.model),
      branch,
      project: () => projection ??= buildSessionProjection(branch).entries,
      messages,
      forced: forced === undefined ? undefined : { text: forced, applied: forced === ctx.getSystemPrompt() },
      ownPrompt,
      hiddenTools: options?.hiddenTools?.toSorted(),
      editsPayload: wireOf(ctx.model.api) !== undefined && hooks.runner !== undefined,
      cacheHasExpired: hasCacheExpired(ctx),
      lateTools: readLateTools(pi, host, ctx),
    };
  }

  /** For a cache-warming replay of a request from before a reload. */
  function recallBuilt(ctx: ExtensionContext): Built | undefined {
    const reading = ctx.model && readLedger(ctx.sessionManager.getBranch(), modelKey(ctx.model));
    return reading?.ledger && { ledger: reading.ledger, forced: reading.ledger.told.forced };
  }

  return {
    status: (ctx) => describeStatus(ctx.model, ctx.sessionManager.getBranch()),
    holdsHead({ model, sessionManager }) {
      const branch = sessionManager.getBranch();
      if (!model || whyStandDown(model, branch) || hasHazard(branch, "prompt-edited")) return false;
      return readLedger(branch, modelKey(model)).kind === "open";
    },
    rebuild(messages, branch, ctx) {
      const turn = describeTurn(messages, branch, ctx);
      if (!turn) return messages;
      const told = readLedger(branch, turn.model).ledger?.told;
      const forced = told?.forced ? { text: told.text, applied: false } : undefined;
      const plan = planRequest({ ...turn, forced }, known);
      const hasNews = plan.note || plan.head && plan.head.reason !== "compaction";
      return hasNews ? undefined : plan.messages ?? messages;
    },
    refresh: () => record(pi, RESET_ENTRY, { reason: "refresh" }),
  };
}
