// This file records what each request has cost and why, and warns of a miss that the user can avoid.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Break } from "../analysis/compare.ts";
import { NOISE_FLOOR_TOKENS } from "../cache/miss.ts";
import { type Status, type Statuses, working } from "../pi/status.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { Comparer } from "../requests/comparer.ts";
import type { Requests } from "../requests/requests.ts";
import type { Servers } from "../servers/index.ts";
import { record, toRead } from "../session/entries.ts";
import { isAnswer } from "../session/messages.ts";
import { plural } from "../text.ts";
import { wireOf } from "../wire/apis.ts";
import { hasBreakpoint } from "../wire/breakpoints.ts";
import { analyzeLive, describeSetup } from "./live.ts";
import { renderDifference } from "./text/difference.ts";
import { describeCause } from "./text/wording.ts";
import { deservesWarning, renderWarningEntry, warn, warnOfBreak } from "./warnings.ts";

/** A warning needs no more of the session than this. */
const RECENT_ENTRIES = 200;
const MISSES_FOR_WARNING = 3;

const TEXT_IS_GONE = "The earlier request was before pi started or reloaded, so its text is gone.";

interface Needs {
  servers: Servers;
  requests: Requests;
  comparer: Comparer;
  cacheForecast: CacheForecast;
  readStatuses(ctx: ExtensionContext): Statuses;
}

export class Report {
  /** These are the lines of `/system-pin diff`. They quote the request, and so are held in memory only. */
  lastBreak?: string[];
  #firstTokenAt?: number;
  #hasReadMuch = false;
  /** The last break came too early for its extension to be named, while a later one can be. */
  #isNamePending = false;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {
    pi.registerEntryRenderer("system-pin.warning", renderWarningEntry);
  }

  noteTurnStart(): void {
    this.#firstTokenAt = undefined;
  }

  noteOutput(): void {
    this.#firstTokenAt ??= Date.now();
  }

  /** Saves whether the request extended the one before, and how long the user waited for it. */
  recordRequest(reply: AssistantMessage, ctx: ExtensionContext): void {
    const { servers, requests, comparer } = this.needs;
    const sent = requests.current;
    if (!sent || reply.stopReason === "error") return;
    const comparison = comparer.compare(ctx, reply);
    this.#isNamePending = false;
    if (comparison.kind === "break") this.#recordBreak(comparison);
    const hasReadMuch = toRead(reply.usage).tokens > NOISE_FLOOR_TOKENS;
    this.#hasReadMuch = isAnswer(reply) && hasReadMuch;
    if (!hasReadMuch) return;
    const wire = wireOf(reply.api);
    const marked = wire !== undefined && comparer.read(sent, wire).sent.items.some(hasBreakpoint);
    const waitMs = (this.#firstTokenAt ?? Date.now()) - sent.sentAt;
    const compared = comparison.kind !== "not-compared";
    const server = servers.find(ctx, sent.model)?.kind === "ollama" ? "ollama" : undefined;
    record(this.pi, "system-pin.watch", { compared, marked, waitMs, serverSaid: sent.serverSaid, server });
  }

  /** The pipeline calls this once the reply has been saved. */
  warnOfMiss(ctx: ExtensionContext): void {
    if (!this.#hasReadMuch) return;
    this.#hasReadMuch = false;
    const { pi } = this;
    const entries = listRecent(ctx.sessionManager.getEntries());
    const { requests, findings } = analyzeLive(ctx, entries);
    const finding = findings.find(({ request }) => request === requests.length);
    if (!finding || !ctx.model) return;
    if (deservesWarning(finding)) {
      const setup = describeSetup(pi, this.needs.readStatuses(ctx), ctx);
      return warnOfBreak(pi, ctx, finding, setup, this.#isNamePending);
    }
    const { misses = 0 } = this.needs.cacheForecast.readEvidence(ctx.model, ctx);
    if (misses < MISSES_FOR_WARNING || finding.cause.kind !== "unknown") return;
    const what = `The last ${plural(misses, "request")} missed the cache, with no change seen.`;
    warn(pi, ctx, "missing", `${what} The provider or a router may have stopped caching. More in /system-pin.`);
  }

  status({ model }: ExtensionContext): Status {
    // A virtual model's reply names the real API.
    const canCompare = !model || model.api === "pi-virtual" || wireOf(model.api);
    return working(canCompare ? "" : "but cannot compare requests on this API");
  }

  #recordBreak({ cause: change, tokens, texts }: Break): void {
    const verdict = this.needs.comparer.findCulprits(change);
    const cause = verdict.kind === "named" ? { ...change, extensions: verdict.extensions } : change;
    // A restart or a `/reload` reads the user's own system prompt and skills anew.
    const mayBeUsersEdit = change.kind === "section" && !this.needs.requests.last;
    this.#isNamePending = verdict.kind === "not-traced" && !mayBeUsersEdit;
    record(this.pi, "system-pin.break", { cause, tokens, inferred: false });
    const lines = texts ? renderDifference(...texts) : [TEXT_IS_GONE];
    this.lastBreak = [describeCause(cause), ...lines];
  }
}

/** Returns the last entries, after all of pi's patches, of which the head is made. */
function listRecent(entries: readonly SessionEntry[]): SessionEntry[] {
  const isPatch = (entry: SessionEntry): boolean => entry.type === "message" && entry.message.role === "system";
  return entries.filter((entry, index) => index >= entries.length - RECENT_ENTRIES || isPatch(entry));
}
