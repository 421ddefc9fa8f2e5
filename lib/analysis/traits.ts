// This table says how each cause is treated. Its words are in lib/report/text/kinds.ts.

import type { Cause } from "../session/cause.ts";

/** A facet is a part of a request that an extension's handler can change. */
export type Facet = "prompt" | "toolNames" | "tools" | "settings" | "messages";

interface Traits {
  /** A handler can be behind it, and culprits.ts looks for that handler in this facet. */
  facet?: Facet;
  /** pi saves its own changes of this kind, so one that the session lacks was made by a handler. */
  isInSavedHead?: true;
  /** The cache has lost everything, or the model has lost old messages. This sizes a miss that has no figures. */
  loses?: "all" | "history";
  /** It says itself how it is known, or no comparison would show it. So it is never marked as inferred. */
  needsNoComparison?: true;
  /** The user asked for it, or it is how a healthy cache works. */
  isExpected?: true;
}

const TRAITS: Record<Cause["kind"], Traits> = {
  "tool-added": { facet: "toolNames", isInSavedHead: true },
  "tool-redefined": { facet: "tools", isInSavedHead: true },
  "tool-removed": { facet: "toolNames", isInSavedHead: true },
  "tools-reordered": { facet: "toolNames", isInSavedHead: true },
  "tools-strictness": {},
  "section": { facet: "prompt", isInSavedHead: true },
  "forced-prompt": { facet: "prompt" },
  "message-rewritten": { facet: "messages" },
  "message-reverted": { facet: "messages" },
  "message-unsaved": { facet: "messages" },
  "message-removed": { facet: "messages" },
  "message-inserted": { facet: "messages" },
  "leading-block": { facet: "messages" },
  "history-changed": { facet: "messages" },
  "context-edit": {},
  "thinking-level": { facet: "settings" },
  "template-arguments": { facet: "settings" },
  "tool-choice": { facet: "settings" },
  "cache-key": { facet: "settings" },
  "new-head": {},
  "note-ended": { facet: "prompt" },
  "model-switch": { needsNoComparison: true, isExpected: true },
  "fallback-model": { needsNoComparison: true },
  "tree": { needsNoComparison: true, isExpected: true },
  "template-rewrite": { needsNoComparison: true },
  "server-restart": { loses: "all", needsNoComparison: true },
  "server-sleep": { loses: "all", needsNoComparison: true },
  "model-unloaded": { loses: "all", needsNoComparison: true },
  "reasoning-dropped": {},
  "partial-block": { needsNoComparison: true, isExpected: true },
  "truncated": { loses: "history" },
  "shrunk": { loses: "history", needsNoComparison: true },
  "no-caching": { needsNoComparison: true },
  "slow-tool": { needsNoComparison: true },
  "idle": { needsNoComparison: true },
  "unknown": { needsNoComparison: true },
};

/** A session that a later release has written may hold a kind that is not known here. */
export function traitsOf({ kind }: Cause): Traits {
  return Object.hasOwn(TRAITS, kind) ? TRAITS[kind] : {};
}
