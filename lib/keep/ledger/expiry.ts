import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { findLifetimeMs } from "../../analysis/lifetime.ts";
import { readRetention } from "../../host/settings.ts";
import { isReply, modelKey, modelOf } from "../../session/messages.ts";

/**
 * Whether the lifetime that the model's catalogue entry states has passed. A wrong yes would cost a live cache, so the
 * time counts from the end of the last request that may have used it, on any branch.
 */
export function hasCacheExpired(ctx: ExtensionContext): boolean {
  const { model, sessionManager } = ctx;
  const lifetimeMs = model?.promptCache && findLifetimeMs(model, readRetention(ctx));
  if (!model || lifetimeMs === undefined) return false;
  const usesCache = (entry: SessionEntry): boolean => {
    if (isReply(entry)) return modelOf(entry.message) === modelKey(model);
    // pi books its cache-warming refreshes as usage.
    return entry.type === "usage" || entry.type === "branch_summary";
  };
  const header = sessionManager.getHeader();
  // A fork lacks the later requests of the session that it came from.
  const uses = [sessionManager.getEntries().findLast(usesCache), header?.parentSession ? header : undefined];
  return uses.every((use) => !use || Date.now() - Date.parse(use.timestamp) > lifetimeMs);
}
