// What the next request will find: the server's cache, and what the user has changed since the last request.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Evidence, gatherEvidence } from "../cache/state.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import { readRetention } from "../pi/settings.ts";
import { findData, isEntry, readLines, type SentData } from "../session/entries.ts";
import { hasFigures, listPatches, modelKey } from "../session/messages.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { findLastSent } from "./record.ts";
import type { Requests } from "./requests.ts";

export type Change = "thinking level changed" | "refresh pending" | "tools changed" | "system prompt changed";

export class CacheForecast {
  /** `movesLines` tells whether keep will put new lines in a note. */
  constructor(
    private readonly requests: Requests,
    private readonly base: BasePromptTracker,
    private readonly movesLines: (ctx: ExtensionContext) => boolean,
  ) {}

  readEvidence(model: Model<Api>, ctx: ExtensionContext): Evidence {
    const server = this.requests.findServer(ctx);
    const holder = { model: modelKey(model), promptCache: model.promptCache, server, retention: readRetention() };
    return gatherEvidence(ctx.sessionManager.getEntries(), holder);
  }

  /** Why the next prompt will miss the cache, however soon it is sent. */
  findChange(ctx: ExtensionContext): Change | undefined {
    const branch = this.requests.readBranch(ctx);
    const index = branch.findLastIndex(hasFigures);
    const level = findThinkingLevel(branch);
    // pi-ai notes the level on a reply only where it is set in the conversation, outside the cached prefix.
    const isInPlace = branch.findLast(hasFigures)?.message.providerThinkingLevel !== undefined && level !== "off";
    if (level !== findThinkingLevel(branch.slice(0, index)) && !isInPlace) return "thinking level changed";
    const isRefreshed = branch.slice(index).some((entry) => isEntry(entry, "system-pin.reset"));
    const abilities = abilitiesOf(ctx.model);
    if (isRefreshed && hasTextToFold(branch, abilities.patches)) return "refresh pending";

    const sent = ctx.isIdle() ? findLastSent(ctx.sessionManager.getEntries()) : undefined;
    if (!sent?.base || !this.base.isKnown) return undefined;
    // A model that takes only additions in place may have got one, which is not known here.
    const takesTools = abilities.tools !== "none" && !sent.forced;
    if (!takesTools && !sent.base.tools.includes(this.base.sumTools())) return "tools changed";
    const takesPatches = abilities.patches && !sent.forced && !isRefreshed;
    const edit = takesPatches ? undefined : this.findEdit(sent, ctx);
    if (edit && isRefreshed) return "refresh pending";
    return edit === "lines changed" || edit && !this.movesLines(ctx) ? "system prompt changed" : undefined;
  }

  /** How pi's own prompt differs from what it was after the `sent` request. */
  findEdit({ base: was }: SentData, ctx: ExtensionContext): "lines added" | "lines changed" | undefined {
    const { hashes, own } = this.base.read();
    const before = was && readLines(ctx.sessionManager.getEntries(), was.lines);
    if (!before || own !== was.own || !new Set(before).isSubsetOf(new Set(hashes))) return "lines changed";
    return hashes.length > before.length ? "lines added" : undefined;
  }
}

function hasTextToFold(branch: readonly SessionEntry[], takesPatches: boolean): boolean {
  const hasNotes = findData(branch, "system-pin.layout")?.notes.length !== 0;
  return hasNotes || takesPatches && listPatches(branch).length > 1;
}

function findThinkingLevel(entries: readonly SessionEntry[]): string {
  return entries.findLast((entry) => entry.type === "thinking_level_change")?.thinkingLevel ?? "off";
}
