// What the footer shows while the user waits for the provider to read.

import {
  buildSessionProjection,
  type ExtensionContext,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/cost.ts";
import { judgeCache } from "../cache/state.ts";
import type { PartApi } from "../pi/hooks.ts";
import { type Notices, StatusLine } from "../pi/notices.ts";
import { countConversationTokens } from "../pi/tokens.ts";
import type { Comparer } from "../requests/comparer.ts";
import { Meter } from "../requests/meter.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import type { Requests } from "../requests/requests.ts";
import { wasPrefilled } from "../session/entries.ts";
import { hasFigures, isCompaction, isReply, listSince } from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { OVERHEADS } from "./text/kinds.ts";
import { describeCause } from "./text/wording.ts";
import { readProgress } from "../wire/progress.ts";
import { foresee, judgeProspect, measurePrompt } from "./forecast.ts";

const STATUS_KEY = "system-pin.report";

interface Needs {
  notices: Notices;
  requests: Requests;
  comparer: Comparer;
  cacheForecast: CacheForecast;
}

export function registerWait(pi: PartApi, { notices, requests, comparer, cacheForecast }: Needs): void {
  // Under one key, so that the progress takes the place of the size.
  const line = new StatusLine(STATUS_KEY);
  const meter = new Meter(new StatusLine(STATUS_KEY));
  let timer: ReturnType<typeof setTimeout> | undefined;

  pi.hook("afterPayloadHandlers", "show the wait", (_payload, ctx) => {
    clearTimeout(timer);
    // The request leaves first, so that the provider is working already.
    if (ctx.hasUI && !ctx.isIdle()) timer = setTimeout(() => show(undefined, ctx));
  });
  pi.on("provider_stream_event", ({ data }, ctx) => {
    const progress = readProgress(data);
    if (progress) meter.update(progress, ctx);
  });
  pi.on("message_update", (_event, ctx) => end(ctx));
  pi.hook("beforeReplyHandlers", "show the wait", (_reply, ctx) => end(ctx));
  pi.on("session_shutdown", (_event, ctx) => end(ctx));

  const show = notices.guard("show the wait", (_event: undefined, ctx) => {
    const { tokens, why, isBound } = foreseeReread(ctx) ?? { tokens: 0 };
    if (tokens < COSTLY_TOKENS) return;
    line.set(`sending ${isBound ? "up to " : ""}~${formatTokens(tokens)} uncached tokens: ${why}`, ctx);
  });

  function foreseeReread(ctx: ExtensionContext): { tokens: number; why: string; isBound?: boolean } | undefined {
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

  function end(ctx: ExtensionContext): void {
    clearTimeout(timer);
    meter.end(ctx);
    line.set(undefined, ctx);
  }
}
