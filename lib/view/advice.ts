// What this user can do about a re-read, where that depends on the model or on the settings.

import { findLifetimeMs, isClaude } from "../analysis/lifetime.ts";
import type { Finding, KnownModel, Overhead, Reread } from "../analysis/types.ts";
import type { AsideReason } from "../session/entries.ts";
import { formatDuration } from "../text.ts";
import { lacksCacheFormat, setsTemplateArguments, wireOf } from "../wire/apis.ts";
import { ASIDES } from "./asides.ts";
import { findReason } from "./new_heads.ts";

const PI_TOOLS = ["read", "bash", "powershell", "edit", "write", "grep", "find", "ls"];

/** pi's policy for warming a cache, which pi-ai exports only in its newest versions. A test holds the two equal. */
const WARMING = {
  idle: { maxMs: 30 * 60_000, chanceOfUse: 0.15 },
  streaming: { maxMs: 60 * 60_000, chanceOfUse: 1 },
};
const MIN_WARMING_GAIN_DOLLARS = 0.05;
/** A cache of an hour is written at 2 times the input price, not 1.25, which takes back most of the 1.15 saved. */
const LONG_RETENTION_SHARE = 0.35;
/** About what is left after a compaction with pi's defaults. */
const COMPACTED_TOKENS = 25_000;

const IN_TRANSIT = "pi had not changed it, so an extension probably did. Have it send the same each time.";
const BETWEEN_SESSIONS = "Make such changes between sessions.";

/** "idle" is on, and not at work in this session. "unknown" is for a session file that is read from a shell. */
export type PartState = "off" | "idle" | "working" | "unknown";

/** What advice depends on. */
export interface Setup {
  parts: Record<"keep" | "summary" | "warm", PartState>;
  /** By `provider/id`. */
  findModel(model: string): KnownModel | undefined;
  cacheWarming: string;
  keepRecentTokens?: number;
}

export interface Advice {
  text: string;
  /** The most of the re-read that following it would have saved, from 0 to 1. */
  share: number;
}

export const suggest = (text: string, share = 1): Advice => ({ text, share });
export const explain = (text: string): Advice => ({ text, share: 0 });

function findNetShare({ cost, preventionCost = 0 }: Reread): number {
  return cost > 0 ? 1 - preventionCost / cost : 1;
}

export function adviseOnHead({ newHead, inTransit, preventedBy }: Finding, { parts }: Setup): Advice {
  const reason = findReason(newHead)?.advice;
  if (inTransit && newHead !== "changed") return suggest(IN_TRANSIT);
  if (reason) return explain(reason);
  if (!preventedBy || parts.keep === "idle") return suggest(BETWEEN_SESSIONS);
  if (parts.keep === "working") return explain("keep was not at work then.");
  const action = parts.keep === "off" ? "Switch keep on" : "Install system-pin";
  return suggest(`${action}: it sends such text with your prompt, and the cache holds.`);
}

export function adviseOnTool({ cause, inTransit }: Finding): Advice {
  if (inTransit) return suggest(IN_TRANSIT);
  const isPis = cause.kind === "tool-added" && PI_TOOLS.includes(cause.tool ?? "");
  return suggest(isPis ? "Name it in pi's defaultTools, and it is there from the start." : BETWEEN_SESSIONS);
}

export function adviseOnReasoning({ model, api, ownServer }: Finding, setup: Setup): Advice {
  const switchOn = ' Set "systemPin": {"warm": true} to have the cache filled again while you are away.';
  const byState = {
    off: switchOn,
    idle: switchOn,
    working: " warm now has the cache filled again while you are away.",
    unknown: " system-pin has a llama.cpp server fill its cache again while you are away.",
  };
  const ahead = ownServer ? byState[setup.parts.warm] : "";
  if (!wireOf(api)?.settingsAt.template) return explain("The provider drops old reasoning at each new prompt.");
  if (setsTemplateArguments(setup.findModel(model))) {
    return suggest(`Its template drops it despite the model's compat settings.${ahead}`, ahead ? 1 : 0);
  }
  const cure = 'In models.json, set compat.thinkingFormat to "qwen-chat-template", or use compat.chatTemplateKwargs.';
  return suggest(ahead ? `${cure} If the template has no switch:${ahead}` : cure);
}

export function adviseOnTruncation({ observed }: Finding): Advice {
  const loss = observed
    ? "The model is losing history."
    : "Unless an extension pruned them, the model is losing history.";
  const cure =
    "Raise the server's context length (Ollama: OLLAMA_CONTEXT_LENGTH), or lower contextWindow in models.json.";
  return suggest(`${loss} ${cure}`);
}

export function adviseOnShrinking({ observed }: Finding): Advice {
  if (!observed) return explain("An extension may have pruned old messages, or the provider left some out.");
  return suggest("pi sent more than before, and less was counted. Check the model's contextWindow in models.json.");
}

export function adviseOnCaching({ marked, model, api }: Finding, setup: Setup): Advice {
  if (marked || !isClaude(model) || !lacksCacheFormat(api, setup.findModel(model))) {
    return explain("This model has never reported a cached token, so each request is billed in full.");
  }
  return suggest(
    'Claude behind a gateway needs cache markers. Set compat.cacheControlFormat to "anthropic" in models.json.',
  );
}

export function adviseOnPause(finding: Finding, setup: Setup): Advice {
  const { cause: { kind, idleMs = 0 }, model, tokens, ownServer, preventionCost } = finding;
  if (ownServer) return suggest("The server has let its cache go. Keep it running, with the model loaded.");
  const mode = kind === "slow-tool" ? "streaming" : "idle";
  const share = findNetShare(finding);
  if (preventionCost !== undefined && idleMs <= WARMING[mode].maxMs && finding.cost > preventionCost) {
    const isOn = setup.cacheWarming === mode || setup.cacheWarming === "idle";
    const wouldWarm = isWorthWarming(finding, setup.findModel(model), mode);
    const span = `up to ${formatDuration(WARMING[mode].maxMs)}`;
    if (wouldWarm && !isOn) return suggest(`Set pi's cacheWarming to "${mode}" to bridge pauses of ${span}.`, share);
    const keepalive = `With cacheWarming "idle", /system-pin keepalive bridges pauses of ${span} at any size.`;
    if (!wouldWarm && mode === "idle") return suggest(keepalive, share);
  }
  const longMs = findLifetimeMs(setup.findModel(model), "long") ?? 0;
  if (idleMs <= longMs) {
    const text = `With PI_CACHE_RETENTION=long the cache lasts ${formatDuration(longMs)}, and each write costs more.`;
    return suggest(text, LONG_RETENTION_SHARE);
  }
  if (mode === "streaming") return suggest("Have the model run so long a task in the background, and check on it.");
  if (tokens <= COMPACTED_TOKENS) return explain("A provider keeps its cache only for a while.");
  return suggest("/compact before a long pause makes the miss after it smaller.", 1 - COMPACTED_TOKENS / tokens);
}

function isWorthWarming(
  { tokens, cachedTokens }: Finding,
  model: KnownModel | undefined,
  mode: keyof typeof WARMING,
): boolean {
  const { input = 0, cacheRead = 0, cacheWrite = 0 } = model?.cost ?? {};
  const gainPerMillion = WARMING[mode].chanceOfUse * ((cacheWrite || input) - cacheRead) - cacheRead;
  return gainPerMillion * (tokens + cachedTokens) / 1_000_000 >= MIN_WARMING_GAIN_DOLLARS;
}

export function adviseOnSummary(overhead: Overhead, { parts }: Setup): Advice {
  const { fromCache, preventedBy } = overhead;
  if (fromCache === true) return explain("It was asked for at the end of the cached conversation.");
  if (fromCache && Object.hasOwn(ASIDES, fromCache)) {
    return explain(`Not from the cache: ${ASIDES[fromCache as AsideReason]}.`);
  }
  if (!preventedBy || parts.summary === "working" || parts.summary === "idle") {
    return explain("It was written with a request of its own, which shares no cache with the conversation.");
  }
  const action = parts.summary === "off" ? "Switch summary on" : "Install system-pin";
  return suggest(`${action}: it has the summary written from the cached conversation.`, findNetShare(overhead));
}

export function adviseOnAttempt({ fromCache }: Overhead): Advice {
  if (fromCache === true) return explain("The next compaction's summary was written while you were away.");
  return explain(`It was not used: ${ASIDES[fromCache as AsideReason] ?? "it was interrupted"}.`);
}

export function adviseOnKept(_kept: Overhead, { keepRecentTokens }: Setup): Advice {
  const now = keepRecentTokens === undefined ? "" : ` (now ${keepRecentTokens.toLocaleString("en")})`;
  return suggest(`Halving compaction.keepRecentTokens${now} halves this, and keeps less word for word.`, 0.5);
}
