// Each kind of re-read: what it is called, and what this user can do about it.

import { PI_TOOLS } from "../analysis/rereads.ts";
import type { Cause } from "../session/cause.ts";
import { formatDuration, formatTokens } from "../text.ts";
import { setsTemplateArguments } from "../wire/apis.ts";
import { findLifetimeMs } from "../analysis/lifetime.ts";
import { findReason } from "./new_heads.ts";
import type { Finding, KnownModel, Overhead } from "../analysis/types.ts";

/** pi stops warming an idle session's cache after this long. */
const MAX_WARMING_MS = 30 * 60 * 1000;

/** "idle" is on, and not at work in this session. "unknown" is for a session file that is read from a shell. */
export type PartState = "off" | "idle" | "working" | "unknown";

/** What advice depends on. */
export interface Setup {
  parts: Record<"keep" | "lateTools" | "summary" | "warm", PartState>;
  /** By `provider/id`. */
  findModel(model: string): KnownModel | undefined;
  cacheWarming: string;
  keepRecentTokens?: number;
}

interface Row<Item> {
  label: string;
  /** Whether the user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
  advice: string | ((item: Item, setup: Setup) => string);
}

const avoidable = (label: string, advice: Row<Finding>["advice"]): Row<Finding> => ({ label, advice, avoidable: true });
const given = <Item>(label: string, advice: Row<Item>["advice"]): Row<Item> => ({ label, advice, avoidable: false });

export const CAUSES: Record<Cause["kind"], Row<Finding>> = {
  "tool-added": avoidable("tool added", adviseOnTool),
  "tool-redefined": avoidable("tool redefined", adviseOnTool),
  "tool-removed": avoidable("tool removed", adviseOnHead),
  "tools-reordered": avoidable("tools reordered", adviseOnHead),
  "tools-strictness": given(
    "strict schemas dropped",
    "The provider refused pi's strict tool schemas, so pi sent plain ones.",
  ),
  "section": avoidable("prompt changed", adviseOnHead),
  "forced-prompt": avoidable("forced prompt changed", adviseOnHead),
  "message-rewritten": avoidable(
    "old message rewritten",
    "An extension edits history. Have it do so rarely, in batches.",
  ),
  "message-reverted": avoidable(
    "newest prompt reverted",
    "An extension edits the newest prompt only. Have it save the text.",
  ),
  "message-unsaved": avoidable("unsaved message", "An extension adds messages to one request. Have it save them."),
  "message-removed": avoidable("old message removed", "An extension prunes history. Have it do so rarely, in batches."),
  "message-inserted": avoidable("message inserted", "An extension inserts into history. Have it add at the end."),
  "leading-block": avoidable(
    "block before the history",
    "An extension puts changing text first. Have it add that at the end.",
  ),
  "context-edit": avoidable(
    "saved context edit",
    "An extension saved a context_edit. Have it do so rarely, in batches.",
  ),
  "thinking-level": avoidable(
    "thinking level changed",
    "This model caches per thinking level. Choose one early and stay on it.",
  ),
  "template-arguments": avoidable(
    "template arguments changed",
    "They are part of the prompt. Keep compat.chatTemplateKwargs fixed.",
  ),
  "tool-choice": avoidable(
    "tool choice changed",
    "An extension sets which tool must be called, and that is cached too.",
  ),
  "cache-key": given("new cache key", "A fork is a new session, with a new cache key. /tree keeps the old one."),
  "new-head": given("new head", ({ newHead }) => findReason(newHead)?.advice ?? "keep started a new head."),
  "model-switch": given("model switch", "Each model has a cache of its own."),
  "fallback-model": given("fallback model", "The provider changed the model that answers, and each has its own cache."),
  "tree": given("/tree move", "Only the part that both branches share is cached."),
  "reasoning-dropped": avoidable("template drops reasoning", adviseOnReasoning),
  "truncated": avoidable(
    "server cuts old messages",
    "The model is losing history. Raise the server's context length (Ollama: OLLAMA_CONTEXT_LENGTH), or lower the " +
      "model's contextWindow in models.json to match.",
  ),
  "no-caching": avoidable("caching may be off", adviseOnCaching),
  "idle": given("idle gap", adviseOnPause),
  "unknown": given(
    "no change seen",
    "Suspects: an extension's own request or a subagent, a handler that loads later, the provider's routing, a restart.",
  ),
};

export const NOT_COMPARED: Row<Finding> = given(
  "not compared",
  "Only requests of one pi process are compared, with report on. An extension's edit would have left no trace.",
);

export const OVERHEADS: Record<Overhead["kind"], Row<Overhead>> = {
  "summary": given("compaction: summary", adviseOnSummary),
  "kept": given("compaction: kept messages", adviseOnKept),
  "branch-summary": given("branch summary", adviseOnSummary),
  "read-ahead": given("read-ahead", "The server read this while you were away."),
  "aborted": given("aborted prompt", "The provider gave no figures for it, and may have read it all the same."),
};

function adviseOnHead({ newHead }: Finding, { parts }: Setup): string {
  const reason = findReason(newHead)?.advice;
  if (reason) return reason;
  const byState = {
    off: "Switch keep on, or make such changes between sessions.",
    idle: "keep stands down in this session, so make such changes between sessions.",
    working: "keep did not hold this request. It now sends such a change as a note.",
    unknown: "keep sends such a change as a note.",
  };
  return byState[parts.keep];
}

function adviseOnTool(finding: Finding, setup: Setup): string {
  const { parts } = setup;
  const isUsers = PI_TOOLS.includes(finding.cause.tool ?? "");
  if (finding.newHead && finding.newHead !== "new-tool") return adviseOnHead(finding, setup);
  if (parts.lateTools === "off" || parts.lateTools === "unknown") {
    return 'With keep on, "systemPin": {"lateTools": true} adds a tool without a re-read. A small model may then ' +
      "fail to call it, and say nothing.";
  }
  if (parts.keep === "off") return "Switch keep on: it relays a late tool through call_tool.";
  if (parts.keep === "idle") return "keep stands down in this session, so it cannot relay a late tool.";
  if (!finding.newHead) return "keep relays such a tool through call_tool, where it holds the head.";
  return isUsers
    ? "Name it in pi's defaultTools, and it is there from the start."
    : "keep could not relay it, so it declared it in a new head.";
}

function adviseOnWarm({ parts }: Setup): string {
  const byState = {
    off: 'Set "systemPin": {"warm": true} to have it read again while you are away.',
    idle: 'On your own server, "systemPin": {"warm": true} has it read again while you are away.',
    working: "warm now has it read again while you are away.",
    unknown: "warm has a llama.cpp server read it again while you are away.",
  };
  return byState[parts.warm];
}

function adviseOnReasoning({ model, cost }: Finding, setup: Setup): string {
  // Reading ahead saves time, not money.
  const ahead = cost > 0 ? "" : ` ${adviseOnWarm(setup)}`;
  if (setsTemplateArguments(setup.findModel(model))) {
    return `Its template drops it despite the model's compat settings.${ahead}`;
  }
  const cure = 'In models.json, set compat.thinkingFormat to "qwen-chat-template", or use compat.chatTemplateKwargs.';
  return ahead ? `${cure} If the template has no switch:${ahead}` : cure;
}

function adviseOnCaching({ marked }: Finding): string {
  const setting =
    'If it is a Claude model behind a gateway, set compat.cacheControlFormat to "anthropic" in models.json.';
  if (marked) return "Cache markers were sent, so the provider or a proxy ignores them, or does not report its cache.";
  return `No token was ever reported as cached${marked === false ? ", and no cache marker is sent" : ""}. ${setting}`;
}

function adviseOnPause({ cause: { idleMs = 0 }, model, cost }: Finding, setup: Setup): string {
  if (cost === 0) return "The server has let its cache go. Keep it running, with the model loaded.";
  const known = setup.findModel(model);
  const canWarm = findLifetimeMs(known, "short") !== undefined && setup.cacheWarming !== "idle";
  if (canWarm && idleMs <= MAX_WARMING_MS) {
    return 'Set pi\'s cacheWarming to "idle" to bridge pauses of up to 30 minutes.';
  }
  const longMs = findLifetimeMs(known, "long") ?? 0;
  if (idleMs <= longMs) {
    return `With PI_CACHE_RETENTION=long the cache lasts ${formatDuration(longMs)}, at a higher price.`;
  }
  return "/compact before a long pause makes the re-read after it smaller.";
}

function adviseOnSummary({ fromCache }: Overhead, { parts }: Setup): string {
  if (fromCache === true) return "It was written from the cache already.";
  if (fromCache) return `summary stepped aside (${fromCache}), so it was written from a request of its own.`;
  return parts.summary === "off"
    ? "Switch summary on: it asks at the end of the cached conversation."
    : "summary asks for this at the end of the cached conversation.";
}

function adviseOnKept({ tokens }: Overhead, { keepRecentTokens }: Setup): string {
  const now = keepRecentTokens === undefined ? "" : ` (now ${keepRecentTokens.toLocaleString("en")})`;
  return `This compaction had ${
    formatTokens(tokens)
  } kept tokens read again. A lower compaction.keepRecentTokens${now} ` +
    "reads less, and keeps less word for word.";
}
