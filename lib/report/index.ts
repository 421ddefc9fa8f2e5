import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { NOISE_FLOOR_TOKENS } from "../analysis/misses.ts";
import type { PartApi } from "../pi/hooks.ts";
import type { Notices } from "../pi/notices.ts";
import { type Parts, type Status, working } from "../pi/status.ts";
import type { Comparer } from "../requests/comparer.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { Requests, Sent } from "../requests/requests.ts";
import type { SideRequests } from "../requests/side.ts";
import { record, toRead } from "../session/entries.ts";
import { isAnswer } from "../session/messages.ts";
import { plural } from "../text.ts";
import { renderDifference } from "./text/difference.ts";
import { describeCause } from "./text/wording.ts";
import { wireOf } from "../wire/apis.ts";
import { hasBreakpoint } from "../wire/breakpoints.ts";
import { registerFooter } from "./footer.ts";
import { analyzeLive, describeSetup } from "./live.ts";
import { registerWait } from "./wait.ts";
import { composeWarning, deservesWarning, renderWarningEntry, warn } from "./warnings.ts";
import { registerWindow } from "./window.ts";

/** A warning needs no more of the session than this. */
const RECENT_ENTRIES = 200;
const MISSES_FOR_WARNING = 3;

interface Needs {
  notices: Notices;
  requests: Requests;
  comparer: Comparer;
  cacheForecast: CacheForecast;
  side: SideRequests;
  readParts(ctx: ExtensionContext): Parts;
}

export interface Report {
  listWarnings(ctx: ExtensionContext): string[];
  /** The last break and its bytes. They are held in memory only. */
  showBreak(): string[] | undefined;
}

/** Records what each request has cost, and why. Register it last, so that it sees what is sent. */
export function registerReport(
  pi: PartApi,
  { notices, requests, comparer, cacheForecast, side, readParts }: Needs,
): Report {
  let firstTokenAt: number | undefined;
  let lastBreak: string[] | undefined;
  let isNotable = false;

  pi.registerEntryRenderer("system-pin.warning", renderWarningEntry);
  registerFooter(pi, notices, cacheForecast);
  registerWait(pi, { notices, requests, comparer, cacheForecast });

  pi.on("turn_start", () => void (firstTokenAt = undefined));
  pi.on("message_update", () => void (firstTokenAt ??= Date.now()));
  pi.hook("beforeReplyHandlers", "compare the request with the one before", (reply, ctx) => {
    if (requests.current && reply.stopReason !== "error") watch(requests.current, reply, ctx);
  });
  // By now the reply is saved. For a handler of `turn_end`, pi would build the whole context twice more in each turn.
  const afterTurn = notices.guard("warn of a miss", (_event: unknown, ctx) => isNotable ? warnOfMiss(ctx) : undefined);
  pi.on("turn_start", afterTurn);
  pi.on("agent_end", afterTurn);

  function watch(sent: Sent, reply: AssistantMessage, ctx: ExtensionContext): void {
    const comparison = comparer.compare(ctx, reply);
    if (comparison.kind === "break") {
      const { cause, tokens, texts } = comparison;
      record(pi, "system-pin.break", { cause, tokens, inferred: false });
      const bytes = texts
        ? renderDifference(...texts)
        : ["The earlier request was before pi started or reloaded, so its text is gone."];
      lastBreak = [describeCause(cause), ...bytes];
    }
    const hasReadMuch = toRead(reply.usage).tokens > NOISE_FLOOR_TOKENS;
    isNotable = isAnswer(reply) && hasReadMuch;
    const wire = wireOf(reply.api);
    if (!hasReadMuch) return;
    const marked = wire !== undefined && comparer.read(sent, wire).sent.items.findLast(hasBreakpoint) !== undefined;
    const waitMs = (firstTokenAt ?? Date.now()) - sent.sentAt;
    record(pi, "system-pin.watch", { compared: comparison.kind !== "not-compared", marked, waitMs });
  }

  function warnOfMiss(ctx: ExtensionContext): void {
    isNotable = false;
    const { requests, findings } = analyzeLive(ctx, listRecent(ctx.sessionManager.getEntries()));
    const finding = findings.find(({ request }) => request === requests.length);
    if (!finding || !ctx.model) return;
    if (deservesWarning(finding)) {
      const setup = describeSetup(pi, readParts(ctx), ctx);
      return warn(pi, ctx, finding.cause.kind, composeWarning(finding, setup));
    }
    const { misses = 0 } = cacheForecast.readEvidence(ctx.model, ctx);
    if (misses < MISSES_FOR_WARNING || finding.cause.kind !== "unknown") return;
    const doubt = "The provider or a router may have stopped caching. More in /system-pin.";
    warn(pi, ctx, "missing", `The last ${plural(misses, "request")} missed the cache, with no change seen. ${doubt}`);
  }

  return { listWarnings: registerWindow(pi, notices, side), showBreak: () => lastBreak };
}

/** The last entries, after all of pi's patches, of which the head is made. */
function listRecent(entries: readonly SessionEntry[]): SessionEntry[] {
  const isPatch = (entry: SessionEntry): boolean => entry.type === "message" && entry.message.role === "system";
  return entries.filter((entry, index) => index >= entries.length - RECENT_ENTRIES || isPatch(entry));
}

export function describeReport({ model }: ExtensionContext): Status {
  // A virtual model's reply names the real API.
  const canCompare = !model || model.api === "pi-virtual" || wireOf(model.api);
  return working(canCompare ? "" : "but cannot compare requests on this API");
}
