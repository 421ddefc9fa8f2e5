// What the next request will find: the server's cache, and what the user has changed since the last request.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { gatherEvidence } from "../cache/evidence.ts";
import type { Evidence } from "../cache/state.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import { readRetention } from "../pi/settings.ts";
import type { Servers } from "../servers/index.ts";
import { isEntry, readLines, type SentData } from "../session/entries.ts";
import { hasFigures, listSince, modelKey } from "../session/messages.ts";
import { sameJson } from "../json.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { findLastSent } from "./record.ts";
import type { Requests } from "./requests.ts";

export type Change = "thinking level changed" | "refresh pending" | "tools changed" | "system prompt changed";

interface Needs {
  servers: Servers;
  requests: Requests;
  base: BasePromptTracker;
  /** Asks keep for a dry run of the next prompt. It returns undefined if keep is off, or cannot tell. */
  willStartNewHead(ctx: ExtensionContext): boolean | undefined;
}

export class CacheForecast {
  constructor(private readonly needs: Needs) {}

  /** Brings the server's word up to date, where that is free. */
  async askServer(ctx: ExtensionContext): Promise<void> {
    await this.needs.servers.find(ctx)?.askGently();
  }

  readEvidence(model: Model<Api>, ctx: ExtensionContext): Evidence {
    const server = this.needs.servers.find(ctx, model);
    const evidence = gatherEvidence(ctx.sessionManager.getEntries(), {
      model: modelKey(model),
      promptCache: model.promptCache,
      server: server?.kind,
      retention: readRetention(),
      isSubscription: ctx.modelRegistry.isUsingOAuth(model),
    });
    // `said` is the live Server object, so evidence that a caller holds on to still shows the server's latest answer.
    return { ...evidence, said: server };
  }

  /** Why the next prompt will miss the cache, however soon it is sent. */
  findChange(ctx: ExtensionContext): Change | undefined {
    const { requests, base, willStartNewHead } = this.needs;
    const branch = requests.readBranch(ctx);
    if (hasOtherThinkingLevel(branch)) return "thinking level changed";
    const sent = ctx.isIdle() && base.isKnown ? findLastSent(ctx.sessionManager.getEntries()) : undefined;
    if (!sent) return undefined;

    const abilities = abilitiesOf(ctx.model);
    // If a model takes added tools without a miss, the change may be just such an addition, so none is forecast.
    const takesTools = abilities.tools !== "none" && !sent.forced;
    if (!takesTools && sent.base && !sent.base.tools.includes(base.sumTools())) return "tools changed";
    const takesPatches = abilities.patches && !sent.forced;
    const isEditedInHead = (): boolean => !takesPatches && sent.base !== undefined && this.isEdited(sent, ctx);
    const isNewHead = willStartNewHead(ctx) ?? isEditedInHead();
    if (!isNewHead) return undefined;
    const isRefreshed = listSince(branch, hasFigures).some((entry) => isEntry(entry, "system-pin.reset"));
    return isRefreshed ? "refresh pending" : "system prompt changed";
  }

  /** Whether pi's own prompt may differ from what it was after the `sent` request. */
  isEdited({ base: before }: SentData, ctx: ExtensionContext): boolean {
    const { hashes, own } = this.needs.base.read();
    return !before || own !== before.own || !sameJson(readLines(ctx.sessionManager.getEntries(), before.lines), hashes);
  }
}

function hasOtherThinkingLevel(branch: readonly SessionEntry[]): boolean {
  const level = findThinkingLevel(branch);
  const earlier = findThinkingLevel(branch.slice(0, branch.findLastIndex(hasFigures)));
  // pi-ai notes the level on a reply only where it is set in the conversation, outside the cached prefix.
  const isInPlace = branch.findLast(hasFigures)?.message.providerThinkingLevel !== undefined && level !== "off";
  return level !== earlier && !isInPlace;
}

function findThinkingLevel(entries: readonly SessionEntry[]): string {
  return entries.findLast((entry) => entry.type === "thinking_level_change")?.thinkingLevel ?? "off";
}
