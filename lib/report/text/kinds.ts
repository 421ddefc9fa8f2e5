// These tables give each kind of re-read its label and its advice, and say whether it gets a warning.

import type { Finding, Overhead } from "../../analysis/types.ts";
import type { Cause } from "../../session/cause.ts";
import * as advice from "./advice.ts";
import { type Advice, explain, type Setup, suggest } from "./advice.ts";
import { findReason } from "./new_heads.ts";

type Advise<Item> = (item: Item, setup: Setup) => Advice;

export interface Row<Item> {
  label: string;
  /** The user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
  advise: Advise<Item>;
}

function avoidable(label: string, cure: string | Advise<Finding>): Row<Finding> {
  return { label, avoidable: true, advise: typeof cure === "string" ? () => suggest(cure) : cure };
}

export function unavoidable<Item>(label: string, why: string | Advise<Item>): Row<Item> {
  return { label, avoidable: false, advise: typeof why === "string" ? () => explain(why) : why };
}

const EDITS_HISTORY =
  "An extension edits old messages, so all later ones are read again. See if it can be set to do so less often.";

export const CAUSES: Record<Cause["kind"], Row<Finding>> = {
  "tool-added": avoidable("tool added", advice.adviseOnTool),
  "tool-redefined": avoidable("tool redefined", advice.adviseOnTool),
  "tool-removed": avoidable("tool removed", advice.adviseOnTool),
  "tools-reordered": avoidable("tools reordered", advice.adviseOnTool),
  "tools-strictness": unavoidable(
    "strict schemas dropped",
    "The provider refused pi's strict schemas, so pi sent plain ones.",
  ),
  "section": avoidable("system prompt changed", advice.adviseOnHead),
  "forced-prompt": avoidable("system prompt rewritten", advice.adviseOnHead),
  "message-rewritten": avoidable("old message rewritten", EDITS_HISTORY),
  "message-reverted": avoidable(
    "newest prompt reverted",
    "An extension edits your newest prompt and does not save the edit. Its author can have it saved.",
  ),
  "message-unsaved": avoidable(
    "unsaved message",
    "An extension adds a message that is gone from the next request. Its author can have it saved.",
  ),
  "message-removed": avoidable(
    "old message removed",
    "An extension drops old messages, so all later ones are read again. See if it can be set to do so less often.",
  ),
  "message-inserted": avoidable(
    "message inserted",
    "An extension puts a message among the old ones. Its author can have it added at the end.",
  ),
  "leading-block": avoidable(
    "block before the history",
    "An extension puts changing text before the conversation. Its author can have it added at the end.",
  ),
  "history-changed": avoidable("history changed", EDITS_HISTORY),
  "context-edit": avoidable("saved context edit", EDITS_HISTORY),
  "thinking-level": avoidable("thinking level changed", "This model caches per thinking level. Choose one and stay."),
  "template-arguments": avoidable("template arguments changed", "Keep compat.chatTemplateKwargs the same."),
  "tool-choice": avoidable("tool choice changed", "An extension sets which tool must be called, which is cached too."),
  "cache-key": unavoidable("new cache key", "A fork is a new session, with a new cache key. /tree keeps the old one."),
  "new-head": unavoidable("system prompt updated", ({ newHead }) => explain(findReason(newHead)?.advice ?? "")),
  "note-ended": unavoidable(
    "added prompt text gone",
    "Text that was added to the system prompt has changed or gone, so the messages since then were read once more.",
  ),
  "model-switch": unavoidable("model switch", "Each model has a cache of its own."),
  "fallback-model": unavoidable(
    "fallback model",
    "The provider changed the model that answers, and each has its own cache.",
  ),
  "tree": unavoidable("/tree move", "Only the part that both branches share is cached."),
  "template-rewrite": unavoidable("template rewrote last run", advice.adviseOnRewrite),
  "server-restart": unavoidable("server restarted", "A restart empties the server's cache."),
  "server-sleep": unavoidable(
    "server slept",
    () => suggest("llama-server empties its cache when it sleeps. Raise its --sleep-idle-seconds."),
  ),
  "model-unloaded": unavoidable("model unloaded", advice.adviseOnUnloading),
  "partial-block": unavoidable("after the last whole block", "The server caches whole blocks only. This is normal."),
  "reasoning-dropped": avoidable("template drops reasoning", advice.adviseOnReasoning),
  "truncated": avoidable("server truncates history", advice.adviseOnTruncation),
  "shrunk": avoidable("prompt got shorter", advice.adviseOnShrinking),
  "no-caching": avoidable("no cache reported", advice.adviseOnCaching),
  "slow-tool": unavoidable("long tool call", advice.adviseOnPause),
  "idle": unavoidable("idle", advice.adviseOnPause),
  "unknown": unavoidable("no change seen", advice.adviseOnUnknown),
};

/** This row is for an unknown cause in a request that was not compared with the one before. */
export const NOT_COMPARED: Row<Finding> = unavoidable("cause not recorded", advice.adviseOnUnknown);

export const OVERHEADS: Record<Overhead["kind"], Row<Overhead>> = {
  "summary": unavoidable("compaction: summary", advice.adviseOnSummary),
  "kept": unavoidable("compaction: kept messages", advice.adviseOnKept),
  "branch-summary": unavoidable("branch summary", advice.adviseOnSummary),
  "summary-attempt": unavoidable("unused summary", advice.adviseOnAttempt),
  "read-ahead": unavoidable("prefill", "The server put this in its cache while you were away."),
  "cache-warming": unavoidable("cache warming", "pi renewed the cache before it expired."),
  "aborted": unavoidable("aborted prompt", "The provider gave no figures for it, and may have billed it all the same."),
};
