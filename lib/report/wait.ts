// What the footer shows while the user waits for the provider to read.

import {
  buildSessionProjection,
  type ExtensionContext,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import { judgeCache } from "../cache/state.ts";
import type { Notices } from "../pi/notices.ts";
import type { StatusLine } from "../pi/status_line.ts";
import { countConversationTokens } from "../pi/tokens.ts";
import type { Comparer } from "../requests/comparer.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { Requests } from "../requests/requests.ts";
import { wasPrefilled } from "../session/entries.ts";
import { hasFigures, isCompaction, isReply, listSince } from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { OVERHEADS } from "./text/kinds.ts";
import { describeCause } from "./text/wording.ts";
import { foresee, judgeProspect, measurePrompt } from "./forecast.ts";

interface Needs {
  notices: Notices;
  statusLine: StatusLine;
  requests: Requests;
  comparer: Comparer;
  cacheForecast: CacheForecast;
}

export class Wait {
  #timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly needs: Needs) {}

  start(ctx: ExtensionContext): void {
    clearTimeout(this.#timer);
    if (!ctx.hasUI || ctx.isIdle()) return;
    // The request leaves first, so that the provider is working already.
    this.#timer = setTimeout(() => this.needs.notices.attempt(ctx, "show the wait", () => this.#show(ctx)));
  }

  end(ctx: ExtensionContext): void {
    clearTimeout(this.#timer);
    this.needs.statusLine.set("wait", undefined, ctx);
  }

  #show(ctx: ExtensionContext): void {
    const { tokens, why, isBound } = this.#foreseeReread(ctx) ?? { tokens: 0 };
    if (tokens < COSTLY_TOKENS) return;
    const text = `sending ${isBound ? "up to " : ""}~${formatTokens(tokens)} uncached tokens: ${why}`;
    this.needs.statusLine.set("wait", text, ctx);
  }

  #foreseeReread(ctx: ExtensionContext): { tokens: number; why: string; isBound?: boolean } | undefined {
    const { requests, comparer, cacheForecast } = this.needs;
    const branch = requests.readBranch(ctx);
    const comparison = comparer.compare(ctx);
    if (comparison.kind === "break" && comparison.tokens >= COSTLY_TOKENS) {
      const unsent = listSince(branch, isReply).flatMap(sessionEntryToContextMessages);
      const { cause, tokens } = comparison;
      // A head that has changed may be an earlier one, which the provider still has.
      const isBound = cause.position === undefined && cause.kind !== "note-ended";
      return { tokens: tokens + countConversationTokens(unsent), why: describeCause(cause), isBound };
    }
    if (wasPrefilled(branch)) return undefined;
    if (listSince(branch, hasFigures).some(isCompaction)) {
      return {
        tokens: countConversationTokens(buildSessionProjection([...branch]).messages),
        why: OVERHEADS.kept.label,
      };
    }
    const evidence = ctx.model && cacheForecast.readEvidence(ctx.model, ctx);
    if (!evidence || judgeCache(evidence, Date.now()).state === "cached") return undefined;
    const forecast = foresee(ctx, () => evidence);
    const prospect = forecast && judgeProspect(forecast, undefined, Date.now());
    const isLost = prospect?.kind === "lost" || prospect?.kind === "changed";
    return isLost
      ? { tokens: measurePrompt(ctx), why: prospect.text, isBound: prospect.kind === "changed" }
      : undefined;
  }
}
