// Two warnings about the size of the window.

import type { Api, Model } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ExtensionAPI, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { openSettings } from "../pi/settings.ts";
import { countTokens } from "../pi/tokens.ts";
import type { SideRequests } from "../requests/side.ts";
import { isSystem, modelKey } from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { SUMMARY_TOKENS } from "./compaction.ts";
import { warn, wasWarned } from "./warnings.ts";

/** One or two reads of a file. */
const MIN_ROOM_TOKENS = 4_000;
/** pi leaves 4,096 tokens of the window unused, and the reply needs some too. */
const MIN_RESERVE_TOKENS = 6_000;

export class WindowWarnings {
  /** By model, the warning about its llama.cpp server, if that has been asked. */
  readonly #servers = new Map<string, string | undefined>();

  constructor(private readonly pi: ExtensionAPI, private readonly side: SideRequests) {}

  warnOfLittleRoom(ctx: ExtensionContext): void {
    const text = ctx.model && checkRoom(this.pi, ctx, ctx.model);
    if (text) warn(this.pi, ctx, `room ${modelKey(ctx.model!)}`, text, true);
  }

  warnOfSmallServer(ctx: ExtensionContext): void {
    // Nothing waits for the answer, and the session may have ended by then.
    this.#askServer(ctx).catch(() => {});
  }

  /** Lists the warnings that have been shown for the session's model, and still hold. */
  list(ctx: ExtensionContext): string[] {
    if (!ctx.model) return [];
    const room = wasWarned(`room ${modelKey(ctx.model)}`, ctx) ? checkRoom(this.pi, ctx, ctx.model) : undefined;
    return [room, this.#servers.get(modelKey(ctx.model))].filter((text) => text !== undefined);
  }

  async #askServer(ctx: ExtensionContext): Promise<void> {
    const { model } = ctx;
    const servers = this.#servers;
    const llama = model && ctx.hasUI && !servers.has(modelKey(model)) ? await this.side.openLlama(ctx) : undefined;
    if (!model || !llama) return;
    servers.set(modelKey(model), undefined);
    const window = await llama.findWindow();
    if (!window || window >= model.contextWindow) return;
    const text = `llama.cpp takes ${window} tokens, and pi counts on ${model.contextWindow}, so a request will fail ` +
      `before pi compacts. Set "contextWindow": ${window} in models.json, or raise the server's --ctx-size.`;
    servers.set(modelKey(model), text);
    warn(this.pi, ctx, `window ${modelKey(model)}`, text, true);
  }
}

/** A warning, if pi will compact again a turn or two after each compaction. */
function checkRoom(pi: ExtensionAPI, ctx: ExtensionContext, model: Model<Api>): string | undefined {
  const { enabled, reserveTokens, keepRecentTokens } = openSettings(pi, ctx).getCompactionSettings(model);
  const { messages } = buildSessionProjection(ctx.sessionManager.getBranch());
  const free = model.contextWindow - countTokens(messages.filter(isSystem)) - SUMMARY_TOKENS;
  if (!enabled || free - reserveTokens - keepRecentTokens >= MIN_ROOM_TOKENS) return undefined;

  const fifth = Math.round(free / 5_000) * 1_000;
  const better = { reserveTokens: Math.max(fifth, MIN_RESERVE_TOKENS), keepRecentTokens: fifth };
  const window = formatTokens(model.contextWindow);
  const problem = `In a window of ${window} tokens, pi will compact again after a turn or two.`;
  if (free - better.reserveTokens - fifth < MIN_ROOM_TOKENS) return `${problem} Only a larger contextWindow helps.`;
  // With spaces, so that a terminal wraps it between words.
  const setting = JSON.stringify({ modelOverrides: { [modelKey(model)]: better } }, null, 1).replace(/\n */g, " ");
  return `${problem} To leave more room, put this in settings.json and /reload: "compaction": ${setting}`;
}
