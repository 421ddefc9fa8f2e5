// The analysis of the running session, and what its advice depends on.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import {
  DEFAULT_COMPACTION_SETTINGS,
  type ExtensionAPI,
  type ExtensionContext,
  type FileEntry,
} from "@earendil-works/pi-coding-agent";
import { analyzeSession } from "../core.ts";
import type { PartState, Setup } from "../view/advice.ts";
import type { Analysis } from "../analysis/types.ts";
import type { Item } from "../view/wording.ts";
import type { Host } from "../host/host.ts";
import { openSettingsFiles, readPiSettings, readRetention, type Switch } from "../host/settings.ts";
import { getAt } from "../json.ts";
import { seal } from "../session/entries.ts";
import { splitModelKey } from "../session/messages.ts";

/** For each part: what it is doing, or why it stands down. A part that is at work says "on" first. */
export type Statuses = [Switch, (ctx: ExtensionContext) => string | Promise<string>][];

/** An entry that is not saved yet. */
export type Draft = [customType: string, data: object];

export function analyzeLive({ sessionManager, modelRegistry }: ExtensionContext, unsaved: FileEntry[] = []): Analysis {
  const header = sessionManager.getHeader();
  return analyzeSession([...header ? [header] : [], ...sessionManager.getEntries(), ...unsaved], {
    findModel: (provider, id) => modelRegistry.find(provider, id),
    retention: readRetention(),
  });
}

/** What the account will say of a reply, once it and the `drafts` are saved. */
export function foreseeItem(ctx: ExtensionContext, drafts: Draft[], message: AssistantMessage): Item | undefined {
  const link = { id: "unsaved", parentId: ctx.sessionManager.getLeafId(), timestamp: "" };
  const entries = drafts.map(([customType, data]): FileEntry => ({
    ...link,
    type: "custom",
    customType,
    data: seal(data),
  }));
  const { findings, overheads } = analyzeLive(ctx, [...entries, { ...link, type: "message", message }]);
  return [findings.at(-1), overheads.findLast(({ kind }) => kind === "kept")].find((item) =>
    item?.timestamp === message.timestamp
  );
}

export async function describeParts(
  host: Host,
  statuses: Statuses,
  ctx: ExtensionContext,
): Promise<Record<string, string>> {
  const parts: Record<string, string> = {};
  for (const [part, status] of statuses) parts[part] = host.isOn(part, ctx) ? await status(ctx) : "off";
  return parts;
}

export function describeSetup(
  pi: ExtensionAPI,
  host: Host,
  parts: Record<string, string>,
  ctx: ExtensionContext,
): Setup {
  const stateOf = (status: string): PartState =>
    status === "off" ? "off" : status.startsWith("on") ? "working" : "idle";
  const keepRecentTokens = getAt(readPiSettings(pi, ctx), "compaction.keepRecentTokens");
  return {
    parts: {
      keep: stateOf(parts.keep),
      lateTools: host.settings(ctx).switches.lateTools ? "working" : "off",
      summary: stateOf(parts.summary),
      warm: stateOf(parts.warm),
    },
    findModel: (model) => ctx.modelRegistry.find(...splitModelKey(model)),
    cacheWarming: openSettingsFiles(ctx).getCacheWarmingMode(),
    keepRecentTokens: typeof keepRecentTokens === "number"
      ? keepRecentTokens
      : DEFAULT_COMPACTION_SETTINGS.keepRecentTokens,
  };
}
