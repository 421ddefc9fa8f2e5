// This file says what this user can do about a re-read, where that depends on the model or on the settings.

import type { Finding, KnownModel, Overhead, Reread } from "../../analysis/types.ts";
import { findLifetime, isClaude } from "../../cache/lifetime.ts";
import { asRecord } from "../../json.ts";
import type { Cause } from "../../session/cause.ts";
import type { FallbackReason } from "../../session/entries.ts";
import { formatDuration } from "../../text.ts";
import { lacksCacheFormat, setsTemplateArguments, wireOf } from "../../wire/apis.ts";
import { FALLBACK_REASONS } from "../../session/fallbacks.ts";
import { showExtension } from "./names.ts";
import { findReason } from "./new_heads.ts";
import { describeSuspect } from "./shapes.ts";

const PI_TOOLS = ["read", "bash", "powershell", "edit", "write", "grep", "find", "ls"];

/** A name of this form is a package's, and `pi remove` takes it from any folder. */
const REMOTE_PACKAGE = /^(npm:|git:|https?:\/\/|ssh:\/\/)[\w@/.:+-]+$/;

/** pi renews a cache for this long after a request. */
const MAX_WARMING_MS = 30 * 60_000;
/** A cache of an hour is written at 2 times the input price, not 1.25, which takes back most of the 1.15 saved. */
const LONG_RETENTION_SHARE = 0.35;
/** About this much is left after a compaction with pi's defaults. */
const COMPACTED_TOKENS = 25_000;

const IN_TRANSIT = "pi had not changed it, so an extension did. /system-pin diff shows the change.";
const BY_EXTENSION = "The extension changes this between requests. /system-pin diff shows how.";
const BETWEEN_SESSIONS = "Make such changes between sessions.";

const SWA_FULL = "A sliding-window model can rewind if llama-server has --swa-full.";

const SWITCH_PREFILL_ON = 'With "systemPin": {"warm": true} the server reads it while you are away.';
const PREFILL: Record<PartState, string> = {
  off: SWITCH_PREFILL_ON,
  idle: SWITCH_PREFILL_ON,
  working: "system-pin has the server read it while you are away, if the pause is long enough.",
  unknown: "system-pin has a llama.cpp server read it while you are away.",
};

/** An "idle" part is on, and not at work in this session. "unknown" is for a session file that is read from a shell. */
export type PartState = "off" | "idle" | "working" | "unknown";

/** Advice depends on these facts about the user's pi. */
export interface Setup {
  parts: Record<"keep" | "summary" | "warm", PartState>;
  /** Looks a model up by `provider/id`. */
  findModel(model: string): KnownModel | undefined;
  cacheWarming: string;
  keepRecentTokens?: number;
  /** These two are true if the user's own settings file switches them on. */
  keepalive?: boolean;
  compactWhenIdle?: boolean;
}

export interface Advice {
  text: string;
  /** Following the advice would have saved at most this share of the re-read, from 0 to 1. */
  share: number;
}

export const suggest = (text: string, share = 1): Advice => ({ text, share });
export const explain = (text: string): Advice => ({ text, share: 0 });

/** `global` is the user's own settings file, since a project's may not switch on what spends money. */
export function readPauseSettings(global: object): Pick<Setup, "keepalive" | "compactWhenIdle"> {
  const { keepalive, compactWhenIdle } = asRecord(asRecord(global).systemPin);
  return { keepalive: keepalive === true, compactWhenIdle: compactWhenIdle === true };
}

export function findNetShare({ cost, preventionCost = 0 }: Reread): number {
  return cost > 0 ? 1 - preventionCost / cost : 1;
}

/** Adds to the advice for a cause how to switch off the extension that is behind it. */
export function adviseOnCulprit(extensions: readonly string[], { text }: Advice): Advice {
  return suggest(`${text} ${describeSwitchingOff(extensions)}`);
}

function describeSwitchingOff([first, ...others]: readonly string[]): string {
  if (others.length > 0) return "To see which matters, switch them off one at a time with `pi config`.";
  if (REMOTE_PACKAGE.test(first)) {
    return `To switch it off, use \`pi config\` or \`pi remove ${showExtension(first)}\`.`;
  }
  return "To switch it off, use `pi config`, or leave out the -e option that loads it.";
}

function adviseOnTransit({ extensions }: Cause): Advice {
  return suggest(extensions?.length ? BY_EXTENSION : IN_TRANSIT);
}

export function adviseOnHead({ cause, newHead, inTransit, preventedBy }: Finding, { parts }: Setup): Advice {
  const reason = findReason(newHead)?.advice;
  if (inTransit && newHead !== "changed") return adviseOnTransit(cause);
  if (reason) return explain(reason);
  if (!preventedBy || parts.keep === "idle") {
    return suggest(cause.extensions?.length ? BY_EXTENSION : BETWEEN_SESSIONS);
  }
  if (parts.keep === "working") return explain("system-pin was not running then, or was switched off.");
  return suggest(
    `${describeEnabling("keep", parts.keep)} to have such text sent with your prompt, so the cache holds.`,
  );
}

function describeEnabling(part: keyof Setup["parts"], state: PartState): string {
  return state === "off" ? `Remove "${part}": false from the systemPin setting` : "Install system-pin";
}

export function adviseOnTool({ cause, inTransit }: Finding): Advice {
  if (inTransit || cause.extensions?.length) return adviseOnTransit(cause);
  const added = listOnlyAdded(cause);
  const canPreload = added.length > 0 && added.every((name) => PI_TOOLS.includes(name));
  if (!canPreload) {
    return suggest("Any change of tools costs a re-read. Make it early in a session, or after /compact.");
  }
  const pronoun = added.length > 1 ? "them" : "it";
  return suggest(`Name ${added.join(", ")} in pi's defaultTools, to have ${pronoun} from the start.`);
}

/** Lists the tools that came, unless one went as well. */
function listOnlyAdded({ kind, tool, tools }: Cause): string[] {
  if (tools) return tools.removed.length > 0 ? [] : tools.added;
  return kind === "tool-added" && tool ? [tool] : [];
}

export function adviseOnReasoning(finding: Finding, setup: Setup): Advice {
  const { model, api, ownServer } = finding;
  if (!wireOf(api)?.settingsAt.template) return explain("The provider drops old reasoning at each new prompt.");
  const setting = /qwen/i.test(model) ? 'compat.thinkingFormat "qwen-chat-template"' : "compat.chatTemplateKwargs";
  const onTemplate = setsTemplateArguments(setup.findModel(model))
    ? "The chat template drops it despite the model's compat settings."
    : `If the chat template has a switch to keep it, set that with ${setting} in models.json.`;
  return suggest(ownServer ? `${onTemplate} ${PREFILL[setup.parts.warm]}` : onTemplate);
}

export function adviseOnRewrite({ shape }: Finding, { parts }: Setup): Advice {
  const sentences = ["The model's chat template does this at each new prompt.", PREFILL[parts.warm]];
  if (shape === "nothing") sentences.push(SWA_FULL);
  return suggest(sentences.join(" "));
}

export function adviseOnUnknown({ suspects = [], ownServer }: Finding): Advice {
  const phrases = suspects.map((suspect) => describeSuspect(suspect, ownServer));
  if (phrases.length === 0) return explain("Nothing shows why.");
  const list = `${phrases.length > 1 ? "Suspects" : "Suspect"}: ${phrases.join("; ")}.`;
  return explain(suspects.includes("no-rewind") ? `${list} ${SWA_FULL}` : list);
}

export function adviseOnTruncation({ observed }: Finding): Advice {
  const loss = observed
    ? "The model is losing history."
    : "Unless an extension pruned old messages, the model is losing history.";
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
    return explain(
      "This model has never reported a cached token. Caching may be off, or a proxy may hide it: see the bill.",
    );
  }
  return suggest(
    'Claude behind a gateway needs cache breakpoints. Set compat.cacheControlFormat to "anthropic" in models.json.',
  );
}

export function adviseOnPause(finding: Finding, setup: Setup): Advice {
  const { cause, tokens, ownServer, lifetimeMs } = finding;
  if (ownServer) return suggest("The server has let its cache go. Keep the model loaded (Ollama: OLLAMA_KEEP_ALIVE).");
  const bridge = suggestRenewals(finding, setup) ?? suggestLongRetention(finding, setup);
  if (bridge) return bridge;
  if (cause.kind === "slow-tool") {
    return suggest("Have the model run so long a task in the background, and check on it.");
  }
  if (tokens <= COMPACTED_TOKENS) return explain("A provider keeps its cache only for a while.");

  const share = 1 - COMPACTED_TOKENS / tokens;
  const byHand = "/compact before a long pause makes the miss after it smaller.";
  const canCompactWhenIdle = lifetimeMs !== undefined && setup.parts.summary !== "off" && !setup.compactWhenIdle;
  if (!canCompactWhenIdle) return suggest(byHand, share);
  return suggest(`${byHand} ${describeSetting("compactWhenIdle")} does that for you.`, share);
}

function suggestRenewals(finding: Finding, setup: Setup): Advice | undefined {
  const { cause: { idleMs = 0 }, cost, preventionCost } = finding;
  if (preventionCost === undefined || idleMs > MAX_WARMING_MS || cost <= preventionCost) return undefined;
  const steps: string[] = [];
  if (setup.cacheWarming !== "idle") steps.push('Set pi\'s cacheWarming to "idle".');
  if (setup.parts.warm === "off") steps.push(`${describeEnabling("warm", "off")}.`);
  if (!setup.keepalive) {
    steps.push(`/system-pin keepalive renews the cache for up to ${formatDuration(MAX_WARMING_MS)} of a pause.`);
    steps.push(`${describeSetting("keepalive")} does that in every session.`);
  }
  return steps.length > 0 ? suggest(steps.join(" "), findNetShare(finding)) : undefined;
}

function suggestLongRetention({ cause: { idleMs = 0 }, model }: Finding, setup: Setup): Advice | undefined {
  const long = findLifetime({ model, promptCache: setup.findModel(model)?.promptCache, retention: "long" });
  if (!long.isLong || idleMs > long.ms) return undefined;
  const text = `With PI_CACHE_RETENTION=long the cache lasts ${formatDuration(long.ms)}, and each write costs more.`;
  return suggest(text, LONG_RETENTION_SHARE);
}

function describeSetting(name: "keepalive" | "compactWhenIdle"): string {
  return `"systemPin": {"${name}": true} in your global settings`;
}

export function adviseOnUnloading(_finding: Finding, { keepalive }: Setup): Advice {
  const cure = "Ollama drops the cache with the model. Raise OLLAMA_KEEP_ALIVE.";
  if (keepalive) return suggest(cure);
  const limit = formatDuration(MAX_WARMING_MS);
  return suggest(`${cure} /system-pin keepalive, or ${describeSetting("keepalive")}, keeps it for up to ${limit}.`);
}

export function adviseOnSummary(overhead: Overhead, { parts }: Setup): Advice {
  const { fromCache, preventedBy } = overhead;
  if (fromCache === true) return explain("It was written from the cached conversation.");
  if (fromCache && Object.hasOwn(FALLBACK_REASONS, fromCache)) {
    return explain(`Not from the cache: ${FALLBACK_REASONS[fromCache as FallbackReason]}.`);
  }
  if (!preventedBy || parts.summary === "working" || parts.summary === "idle") {
    return explain("It was written with a request of its own, which shares no cache with the conversation.");
  }
  const action = describeEnabling("summary", parts.summary);
  return suggest(`${action} to have summaries written from the cache.`, findNetShare(overhead));
}

export function adviseOnAttempt({ fromCache }: Overhead): Advice {
  if (fromCache === true) return explain("The next compaction's summary was written while you were away.");
  return explain(`It was not used: ${FALLBACK_REASONS[fromCache as FallbackReason] ?? "it was interrupted"}.`);
}

export function adviseOnKept(_kept: Overhead, { keepRecentTokens }: Setup): Advice {
  const now = keepRecentTokens === undefined ? "" : ` (now ${keepRecentTokens.toLocaleString("en")})`;
  return suggest(`Halving compaction.keepRecentTokens${now} halves this, and keeps less word for word.`, 0.5);
}
