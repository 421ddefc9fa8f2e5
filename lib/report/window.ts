// Two warnings about the size of the window.

import type { Api, Model } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ExtensionAPI, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { SUMMARY_TOKENS } from "../cache/cost.ts";
import { openSettings } from "../pi/settings.ts";
import { countTokens } from "../pi/tokens.ts";
import type { Servers } from "../servers/index.ts";
import type { Server } from "../servers/server.ts";
import { isSystem, modelKey } from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { warn, wasWarned } from "./warnings.ts";

/** This is room for one or two reads of a file. */
const MIN_ROOM_TOKENS = 4_000;
/** pi leaves 4,096 tokens of the window unused, and the reply needs some too. */
const MIN_RESERVE_TOKENS = 6_000;

export class WindowWarnings {
  constructor(private readonly pi: ExtensionAPI, private readonly servers: Servers) {}

  warnOfLittleRoom(ctx: ExtensionContext): void {
    const text = ctx.model && checkRoom(this.pi, ctx, ctx.model);
    if (text) warn(this.pi, ctx, `room ${modelKey(ctx.model!)}`, text, true);
  }

  /** It goes by what the server has last said, and asks nothing. */
  warnOfSmallServer(ctx: ExtensionContext): void {
    const text = ctx.hasUI ? checkServer(this.servers.find(ctx)) : undefined;
    if (text) warn(this.pi, ctx, `window ${modelKey(ctx.model!)}`, text, true);
  }

  /** Lists the warnings that hold for the session's model. */
  list(ctx: ExtensionContext): string[] {
    if (!ctx.model) return [];
    const room = wasWarned(`room ${modelKey(ctx.model)}`, ctx) ? checkRoom(this.pi, ctx, ctx.model) : undefined;
    return [room, checkServer(this.servers.find(ctx))].filter((text) => text !== undefined);
  }
}

/** Returns a warning if the server's window is smaller than pi's. */
function checkServer(server: Server | undefined): string | undefined {
  const window = server?.window;
  if (!server || !window || window >= server.model.contextWindow) return undefined;
  const sizes = `takes ${window} tokens, and pi counts on ${server.model.contextWindow}`;
  const remedy = `Set "contextWindow": ${window} in models.json, or raise`;
  return server.kind === "ollama"
    ? `Ollama ${sizes}, so it will silently drop old messages before pi compacts. ${remedy} OLLAMA_CONTEXT_LENGTH.`
    : `llama.cpp ${sizes}, so a request will fail before pi compacts. ${remedy} the server's --ctx-size.`;
}

/** Returns a warning if pi will compact again a turn or two after each compaction. */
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
  // The JSON has spaces, so that a terminal wraps it between words.
  const setting = JSON.stringify({ modelOverrides: { [modelKey(model)]: better } }, null, 1).replace(/\n */g, " ");
  return `${problem} To leave more room, put this in settings.json and /reload: "compaction": ${setting}`;
}
