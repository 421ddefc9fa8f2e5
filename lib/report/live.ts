// This file analyzes the running session, and gathers the facts that its advice depends on.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Analysis } from "../analysis/types.ts";
import { analyzeSession } from "../core.ts";
import { openSettings, openSettingsFiles, readRetention } from "../pi/settings.ts";
import type { Statuses } from "../pi/status.ts";
import { splitModelKey } from "../session/messages.ts";
import { readPauseSettings, type Setup } from "./text/advice.ts";

export function analyzeLive({ sessionManager, modelRegistry }: ExtensionContext, entries: SessionEntry[]): Analysis {
  const header = sessionManager.getHeader();
  return analyzeSession(header ? [header, ...entries] : entries, {
    findModel: (provider, id) => modelRegistry.find(provider, id),
    retention: readRetention(),
  });
}

export function describeSetup(pi: ExtensionAPI, { keep, summary, warm }: Statuses, ctx: ExtensionContext): Setup {
  const files = openSettingsFiles(ctx);
  return {
    ...readPauseSettings(files.getGlobalSettings()),
    parts: { keep: keep.state, summary: summary.state, warm: warm.state },
    findModel: (model) => ctx.modelRegistry.find(...splitModelKey(model)),
    cacheWarming: files.getCacheWarmingMode(),
    keepRecentTokens: openSettings(pi, ctx).getCompactionKeepRecentTokens(ctx.model),
  };
}
