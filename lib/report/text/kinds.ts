// Each kind of re-read: what it is called, whether it gets a warning, and its advice.

import type { Finding, Overhead } from "../../analysis/types.ts";
import type { Cause } from "../../session/cause.ts";
import * as advice from "./advice.ts";
import { type Advice, explain, type Setup, suggest } from "./advice.ts";
import { findReason } from "./new_heads.ts";

type Advise<Item> = (item: Item, setup: Setup) => Advice;

export interface Row<Item> {
  label: string;
  /** Whether the user can keep it from happening again, and so gets a warning. */
  avoidable: boolean;
  advise: Advise<Item>;
}

function avoidable(label: string, cure: string | Advise<Finding>): Row<Finding> {
  return { label, avoidable: true, advise: typeof cure === "string" ? () => suggest(cure) : cure };
}

export function given<Item>(label: string, why: string | Advise<Item>): Row<Item> {
  return { label, avoidable: false, advise: typeof why === "string" ? () => explain(why) : why };
}

export const CAUSES: Record<Cause["kind"], Row<Finding>> = {
  "tool-added": avoidable("tool added", advice.adviseOnTool),
  "tool-redefined": avoidable("tool redefined", advice.adviseOnTool),
  "tool-removed": avoidable("tool removed", advice.adviseOnTool),
  "tools-reordered": avoidable("tools reordered", advice.adviseOnTool),
  "tools-strictness": given(
    "strict schemas dropped",
    "The provider refused pi's strict schemas, so pi sent plain ones.",
  ),
  "section": avoidable("prompt changed", advice.adviseOnHead),
  "forced-prompt": avoidable("forced prompt changed", advice.adviseOnHead),
  "message-rewritten": avoidable("old message rewritten", "An extension edits history. Have it do so rarely."),
  "message-reverted": avoidable("newest prompt reverted", "An extension edits the newest prompt. Have it save that."),
  "message-unsaved": avoidable("unsaved message", "An extension adds messages to one request. Have it save them."),
  "message-removed": avoidable("old message removed", "An extension prunes history. Have it do so rarely."),
  "message-inserted": avoidable("message inserted", "An extension inserts into history. Have it add at the end."),
  "leading-block": avoidable("block before the history", "An extension puts text first. Have it add that at the end."),
  "history-changed": avoidable("history changed", "An extension edits history. `system-pin check` finds which."),
  "context-edit": avoidable("saved context edit", "An extension saved a context_edit. Have it do so rarely."),
  "thinking-level": avoidable("thinking level changed", "This model caches per thinking level. Choose one and stay."),
  "template-arguments": avoidable("template arguments changed", "Keep compat.chatTemplateKwargs the same."),
  "tool-choice": avoidable("tool choice changed", "An extension sets which tool must be called, which is cached too."),
  "cache-key": given("new cache key", "A fork is a new session, with a new cache key. /tree keeps the old one."),
  "new-head": given("system prompt updated", ({ newHead }) => explain(findReason(newHead)?.advice ?? "")),
  "note-ended": given("note taken out", "Its text was no longer wanted. The provider read again from there on."),
  "model-switch": given("model switch", "Each model has a cache of its own."),
  "fallback-model": given("fallback model", "The provider changed the model that answers, and each has its own cache."),
  "tree": given("/tree move", "Only the part that both branches share is cached."),
  "reasoning-dropped": avoidable("template drops reasoning", advice.adviseOnReasoning),
  "truncated": avoidable("server cuts old messages", advice.adviseOnTruncation),
  "shrunk": avoidable("prompt got shorter", advice.adviseOnShrinking),
  "no-caching": avoidable("no cache reported", advice.adviseOnCaching),
  "slow-tool": given("long tool call", advice.adviseOnPause),
  "idle": given("idle", advice.adviseOnPause),
  "unknown": given("no change seen", advice.adviseOnUnknown),
};

/** An unknown cause that nothing was there to look for. */
export const NOT_COMPARED: Row<Finding> = given("cause not recorded", advice.adviseOnUnknown);

export const OVERHEADS: Record<Overhead["kind"], Row<Overhead>> = {
  "summary": given("compaction: summary", advice.adviseOnSummary),
  "kept": given("compaction: kept messages", advice.adviseOnKept),
  "branch-summary": given("branch summary", advice.adviseOnSummary),
  "summary-attempt": given("unused summary", advice.adviseOnAttempt),
  "read-ahead": given("read-ahead", "The server put this in its cache while you were away."),
  "cache-warming": given("cache warming", "pi renewed the cache before it expired."),
  "aborted": given("aborted prompt", "The provider gave no figures for it, and may have billed it all the same."),
};
