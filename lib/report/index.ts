import type { AssistantMessage } from "@earendil-works/pi-ai";
import {
  type ExtensionContext,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS, NOISE_FLOOR_TOKENS } from "../analysis/misses.ts";
import { isTruncated, measureGrowth } from "../analysis/truncation.ts";
import { describe, isFinding } from "../view/wording.ts";
import type { PartApi } from "../pi/hooks.ts";
import type { Notices } from "../pi/notices.ts";
import type { Comparison, Requests, Sent } from "../requests/requests.ts";
import { type Parts, type Status, working } from "../pi/status.ts";
import { countConversationTokens } from "../pi/tokens.ts";
import { BREAK_ENTRY, type BreakData, record, wasReadAhead, WATCH_ENTRY, type WatchData } from "../session/entries.ts";
import {
  countPromptTokens,
  emptyReply,
  hasFigures,
  isBilled,
  isCompaction,
  isReply,
  listSince,
  usesCache,
} from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { wireOf } from "../wire/apis.ts";
import { hasMarker } from "../wire/markers.ts";
import { takeSnapshot } from "../wire/read.ts";
import { checkRoom } from "./compaction.ts";
import { registerFooter } from "./footer.ts";
import { describeSetup, foreseeItem, type Unsaved } from "./live.ts";
import { composeWarning, deservesWarning, wasWarned } from "./warning.ts";

const STATUS_KEY = "system-pin.report";

interface Needs {
  notices: Notices;
  requests: Requests;
  readParts(ctx: ExtensionContext): Parts;
}

/** Compares each request with the one before and records what it sees. No handler here returns anything to pi. */
export function registerReport(pi: PartApi, { notices, requests, readParts }: Needs): void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let showsWait = false;
  let firstTokenAt: number | undefined;

  registerFooter(pi, notices);
  pi.on(
    "session_compact",
    notices.guard("check the room in the window", (_event, ctx) => {
      const warning = ctx.model && checkRoom(pi, ctx, ctx.model);
      if (warning) notices.once(ctx, warning, "warning", `room ${ctx.model?.id}`);
    }),
  );

  pi.hook("afterPayloadHandlers", "show the wait", (payload, ctx) => {
    if (!ctx.hasUI || requests.classify(payload, ctx) === "replay") return;
    clearTimeout(timer);
    // The request leaves first, so that the provider is working already.
    timer = setTimeout(() => showWait(undefined, ctx));
  });
  pi.on("context_with_system", () => {
    firstTokenAt = undefined;
  });
  pi.on("message_update", (_event, ctx) => {
    firstTokenAt ??= Date.now();
    endWait(ctx);
  });
  pi.on("session_shutdown", () => clearTimeout(timer));

  pi.on(
    "message_end",
    notices.guard("compare the request with the one before", ({ message }, ctx) => {
      if (message.role !== "assistant") return;
      endWait(ctx);
      if (requests.current && message.stopReason !== "error") conclude(requests.current, message, ctx);
    }),
  );

  const showWait = notices.guard("show the wait", (_event: undefined, ctx) => {
    const comparison = requests.compare(ctx);
    if (!requests.current || comparison.kind === "extends") return;
    if (comparison.kind === "break" && comparison.tokens < COSTLY_TOKENS) return;
    const branch = ctx.sessionManager.getBranch();
    if (comparison.kind !== "break" && wasReadAhead(branch)) return;
    // For a reply without figures, the account estimates the request.
    const standIn = emptyReply(requests.current.model, requests.current.sentAt);
    const item = foreseeItem(ctx, listBreakEntries(comparison), standIn);
    if (!item || item.tokens < COSTLY_TOKENS) return;
    const unsent = listSince(branch, isReply).flatMap(sessionEntryToContextMessages);
    const tokens = item.tokens + countConversationTokens(unsent);
    ctx.ui.setStatus(STATUS_KEY, `sending ~${formatTokens(tokens)} uncached tokens: ${describe(item)}`);
    showsWait = true;
  });

  function endWait(ctx: ExtensionContext): void {
    clearTimeout(timer);
    if (showsWait) ctx.ui.setStatus(STATUS_KEY, undefined);
    showsWait = false;
  }

  /** Only the reply shows what the request has cost. */
  function conclude(sent: Sent, reply: AssistantMessage, ctx: ExtensionContext): void {
    const comparison = requests.compare(ctx, reply);
    const { sessionManager } = ctx;
    if (comparison.kind !== "break" && !isNotable(reply, sessionManager.getBranch())) return;

    const waitMs = (firstTokenAt ?? Date.now()) - sent.sentAt;
    const watch: WatchData = { compared: comparison.kind !== "not-compared", ...describePayload(sent, reply), waitMs };
    const item = foreseeItem(ctx, [...listBreakEntries(comparison), [WATCH_ENTRY, watch]], reply);
    const warning = item && isFinding(item) && deservesWarning(item, sessionManager.getEntries()) ? item : undefined;

    if (comparison.kind === "break") record(pi, BREAK_ENTRY, toBreakData(comparison, warning !== undefined));
    if (item) record(pi, WATCH_ENTRY, { ...watch, warned: warning?.cause.kind });
    if (!warning) return;
    const setup = describeSetup(pi, readParts(ctx), ctx);
    notices.once(ctx, composeWarning(warning, setup));
  }
}

export function describeReport({ model }: ExtensionContext): Status {
  // A virtual model's reply names the real API.
  const canCompare = !model || model.api === "pi-virtual" || wireOf(model.api);
  return working(canCompare ? "" : "but cannot compare requests on this API");
}

/** A quick test for whether the account could have anything to say of a request that is not known to be a break. */
function isNotable(reply: AssistantMessage, branch: readonly SessionEntry[]): boolean {
  const { usage } = reply;
  const previous = branch.findLast(hasFigures)?.message.usage;
  if (!previous) return false;
  const growth = measureGrowth(branch, reply);
  if (growth && isTruncated(growth, reply) || listSince(branch, isReply).some(isCompaction)) return true;
  if (Math.min(countPromptTokens(previous), countPromptTokens(usage)) - usage.cacheRead <= NOISE_FLOOR_TOKENS) {
    return false;
  }
  const reportsCache = usesCache(usage) || branch.some((entry) => isReply(entry) && usesCache(entry.message.usage));
  return reportsCache || isBilled(usage) && !wasWarned("no-caching", branch);
}

function describePayload({ payload }: Sent, reply: AssistantMessage): Pick<WatchData, "keyed" | "marked"> {
  const wire = wireOf(reply.api);
  const snapshot = wire && takeSnapshot(wire, payload);
  return {
    keyed: snapshot?.settings.cacheKey?.some((key) => key !== undefined) ?? false,
    marked: snapshot?.items.some(hasMarker) ?? false,
  };
}

function toBreakData({ cause, tokens }: Extract<Comparison, { kind: "break" }>, noticed: boolean): BreakData {
  return { cause, tokens, inferred: false, noticed };
}

function listBreakEntries(comparison: Comparison): Unsaved[] {
  return comparison.kind === "break" ? [[BREAK_ENTRY, toBreakData(comparison, false)]] : [];
}
