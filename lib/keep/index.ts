import { crc32 } from "node:zlib";
import type { AssistantMessage, Tool } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionAPI,
  type ExtensionContext,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { isTruncated, measureGrowth } from "../analysis/truncation.ts";
import type { Host } from "../host/host.ts";
import { digestNeighbours } from "../host/neighbours.ts";
import type { Rebuilt } from "../host/side.ts";
import { HAZARD_ENTRY, HEAD_ENTRY, NOTE_ENTRY, record, RESET_ENTRY, RUN_ENTRY } from "../session/entries.ts";
import { countPromptTokens, isAnswer, type Message, modelKey, modelOf } from "../session/messages.ts";
import { abilitiesOf, wireOf } from "../wire/apis.ts";
import { deliver, type Expected, type Harm, listExpected } from "./delivery.ts";
import { hasCacheExpired } from "./expiry.ts";
import { hasHazard, isBeingCut, isDefeated, isMarked } from "./history.ts";
import { type Ledger, readLedger, recallForced } from "./ledger.ts";
import { planRequest } from "./plan.ts";
import { readLateTools, registerRelay } from "./relay_hooks.ts";
import { describeHarm, describeStatus, whyStandDown } from "./status.ts";
import { renderHeadEntry, renderNoteEntry } from "./transcript.ts";
import type { Turn } from "./turn.ts";

export interface Keep {
  status(ctx: ExtensionContext): string;
  /** Whether a prompt change would now travel as a note. */
  holdsHead(ctx: ExtensionContext): boolean;
  refresh(): void;
  /** A request outside a run, with the head and notes that a turn would have. Undefined if it would need a new note. */
  rebuild(messages: Message[], branch: SessionEntry[], ctx: ExtensionContext): Promise<Rebuilt | undefined>;
}

/** Sends each model the head that it was first sent, and every change since as a note. */
export function registerKeep(pi: ExtensionAPI, host: Host): Keep {
  const { notices, requests } = host;
  /** pi reads the user's own prompt only at load, so later differences are the work of extensions. */
  let ownPrompt: number | undefined;
  /** What the latest request must carry. Undefined until this copy of the extension has seen one. */
  let latest: { expected?: Expected; callable?: Tool[]; harmed?: boolean } | undefined;
  let known: Ledger | undefined;

  pi.registerEntryRenderer(NOTE_ENTRY, renderNoteEntry);
  pi.registerEntryRenderer(HEAD_ENTRY, renderHeadEntry);

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    ownPrompt ??= crc32(JSON.stringify([options.customPrompt, options.appendSystemPrompt]));
  });

  pi.on(
    "context_with_system",
    notices.guard("keep the head", async ({ messages }, ctx) => {
      latest = {};
      const turn = await describeTurn(messages, ctx.sessionManager.getBranch(), ctx);
      if (!turn) return;
      const plan = planRequest(turn, known);
      if (plan.head) pi.appendEntry(HEAD_ENTRY, plan.head);
      if (plan.note) pi.appendEntry(NOTE_ENTRY, plan.note);
      known = plan.ledger;
      const visible = plan.tools.filter(({ name }) => !turn.hiddenTools?.includes(name));
      const callable = plan.ledger.told.relays ? visible : undefined;
      latest = { expected: listExpected(plan.ledger, turn.forced?.applied === true), callable };
      return plan.messages && { messages: plan.messages };
    }),
  );

  pi.on(
    "before_provider_request",
    notices.guard("put the kept head in the payload", (event, ctx) => {
      const wire = wireOf(ctx.model?.api);
      const expected = latest ? latest.expected : recallExpected(ctx);
      if (!wire || !expected) return;
      const { payload, harms } = deliver(wire, event.payload, expected);
      if (latest && requests.classify(event.payload, ctx) !== "replay") {
        latest.harmed = harms.some((harm) => harm !== "tools-edited");
        recordHarms(harms, expected, ctx);
      }
      return payload;
    }),
  );

  pi.on(
    "message_end",
    notices.guard("check what the provider got", ({ message }, ctx) => {
      const expected = latest?.expected;
      if (message.role !== "assistant" || !expected) return;
      const branch = ctx.sessionManager.getBranch();
      if (!isMarked(branch)) record(pi, RUN_ENTRY, {});
      // After a harm, keep may itself have left the head or the notes out.
      if (!latest?.harmed) checkLaterEdits(expected, ctx);
      if (isAnswer(message)) checkTruncation(message, branch, ctx);
    }),
  );

  registerRelay(pi, host, () => latest?.callable);

  async function describeTurn(
    messages: readonly Message[],
    branch: SessionEntry[],
    ctx: ExtensionContext,
  ): Promise<Turn | undefined> {
    if (!ctx.model || whyStandDown(ctx.model, branch)) return undefined;
    const { options } = requests;
    const forced = options ? options.forceSystemPrompt : recallForced(branch);
    const { neighbours } = await host.neighbourhood(ctx);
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
      earlierEditors: digestNeighbours(neighbours.filter((other) => other.editsPayloads && other.loads !== "after")),
      hasAdapter: wireOf(ctx.model.api) !== undefined,
      cacheHasExpired: hasCacheExpired(ctx),
      lateTools: readLateTools(pi, host, ctx),
    };
  }

  /** For a cache-warming replay of a request from before a reload. */
  function recallExpected(ctx: ExtensionContext): Expected | undefined {
    const ledger = ctx.model && readLedger(ctx.sessionManager.getBranch(), modelKey(ctx.model)).ledger;
    return ledger?.told.forced ? listExpected(ledger, true) : undefined;
  }

  function recordHarms(harms: readonly Harm[], expected: Expected, ctx: ExtensionContext): void {
    for (const harm of harms) {
      const branch = ctx.sessionManager.getBranch();
      if (isDefeated(branch) || harm !== "note-removed" && hasHazard(branch, harm)) continue;
      if (harm === "note-removed") record(pi, RESET_ENTRY, { reason: "defeated" });
      else record(pi, HAZARD_ENTRY, { kind: harm });
      const notice = describeHarm(harm, expected);
      if (notice) notices.once(ctx, notice);
    }
  }

  /** By the time of the reply, later handlers have made their in-place edits to the payload. */
  function checkLaterEdits(expected: Expected, ctx: ExtensionContext): void {
    const sent = requests.current;
    const wire = wireOf(sent?.model.api);
    if (!sent || !wire) return;
    const { harms } = deliver(wire, sent.payload, { ...expected, forced: undefined });
    recordHarms(harms, expected, ctx);
  }

  function checkTruncation(reply: AssistantMessage, branch: readonly SessionEntry[], ctx: ExtensionContext): void {
    const growth = measureGrowth(branch, reply);
    const model = modelOf(reply);
    if (!growth || !isTruncated(growth, reply, true) || isBeingCut(branch, model)) return;
    const { kind } = requests.compare(ctx, reply);
    if (kind === "break" || !isTruncated(growth, reply, kind === "extends")) return;
    const tokens = Math.max(countPromptTokens(growth.previous.usage), countPromptTokens(reply.usage));
    record(pi, HAZARD_ENTRY, { kind: "cut", model, tokens });
  }

  return {
    status: (ctx) => describeStatus(ctx.model, ctx.sessionManager.getBranch()),
    holdsHead({ model, sessionManager }) {
      const branch = sessionManager.getBranch();
      if (!model || whyStandDown(model, branch) || hasHazard(branch, "prompt-edited")) return false;
      return readLedger(branch, modelKey(model)).kind === "open";
    },
    async rebuild(messages, branch, ctx) {
      const turn = await describeTurn(messages, branch, ctx);
      if (!turn) return { messages, commit() {} };
      const told = readLedger(branch, turn.model).ledger?.told;
      const forced = told?.forced ? { text: told.text, applied: false } : undefined;
      const plan = planRequest({ ...turn, forced }, known);
      if (plan.note || plan.head?.reason === "mid-run") return undefined;
      return { messages: plan.messages ?? messages, commit: () => plan.head && pi.appendEntry(HEAD_ENTRY, plan.head) };
    },
    refresh: () => record(pi, RESET_ENTRY, { reason: "refresh" }),
  };
}
