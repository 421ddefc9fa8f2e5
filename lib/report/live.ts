// The analysis of the running session, and what its advice depends on.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, FileEntry } from "@earendil-works/pi-coding-agent";
import { analyzeSession } from "../core.ts";
import type { Setup } from "../view/advice.ts";
import type { Analysis } from "../analysis/types.ts";
import type { Item } from "../view/wording.ts";
import { openSettings, openSettingsFiles, readRetention } from "../pi/settings.ts";
import type { Parts } from "../pi/status.ts";
import { seal } from "../session/entries.ts";
import { splitModelKey } from "../session/messages.ts";

/** An entry that is not saved yet. */
export type Unsaved = [customType: string, data: object];

export function analyzeLive(ctx: ExtensionContext, unsaved: FileEntry[] = []): Analysis {
  const { sessionManager, modelRegistry } = ctx;
  const header = sessionManager.getHeader();
  return analyzeSession([...header ? [header] : [], ...sessionManager.getEntries(), ...unsaved], {
    findModel: (provider, id) => modelRegistry.find(provider, id),
    retention: readRetention(ctx),
  });
}

/** What the account will say of a reply, once it and the `unsaved` are saved. */
export function foreseeItem(ctx: ExtensionContext, unsaved: Unsaved[], message: AssistantMessage): Item | undefined {
  const link = { id: "unsaved", parentId: ctx.sessionManager.getLeafId(), timestamp: "" };
  const entries = unsaved.map(([customType, data]): FileEntry => ({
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

export function describeSetup(pi: ExtensionAPI, parts: Parts, ctx: ExtensionContext): Setup {
  return {
    parts: {
      keep: parts.keep.state,
      summary: parts.summary.state,
      warm: parts.warm.state,
    },
    findModel: (model) => ctx.modelRegistry.find(...splitModelKey(model)),
    cacheWarming: openSettingsFiles(ctx).getCacheWarmingMode(),
    keepRecentTokens: openSettings(pi, ctx).getCompactionKeepRecentTokens(ctx.model),
  };
}
