import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Setup } from "../view/advice.ts";
import { COSTLY_TOKENS } from "../analysis/misses.ts";
import type { Finding } from "../analysis/types.ts";
import { advise, describe, isAvoidable } from "../view/wording.ts";
import type { Cause } from "../session/cause.ts";
import { BREAK_ENTRY, listSealed, WATCH_ENTRY } from "../session/entries.ts";
import { formatTokens } from "../text.ts";

export function wasWarned(kind: Cause["kind"], entries: readonly SessionEntry[]): boolean {
  const breaks = listSealed(entries, BREAK_ENTRY);
  const watches = listSealed(entries, WATCH_ENTRY);
  return breaks.some(({ noticed, cause }) => noticed && cause.kind === kind) ||
    watches.some(({ warned }) => warned === kind);
}

/** Lost history matters whatever its size. */
export function deservesWarning(finding: Finding, entries: readonly SessionEntry[]): boolean {
  const matters = finding.tokens >= COSTLY_TOKENS || finding.cause.kind === "truncated" ||
    finding.cause.kind === "shrunk";
  return matters && isAvoidable(finding) && !finding.expected && !wasWarned(finding.cause.kind, entries);
}

export function composeWarning(finding: Finding, setup: Setup): string {
  const size = `${finding.estimated ? "About " : ""}${formatTokens(finding.tokens)} tokens missed the cache.`;
  const sentences = [`Cache break, ${describe(finding)}.`, finding.tokens > 0 && size, advise(finding, setup).text];
  return `${sentences.filter(Boolean).join(" ")} More in /system-pin.`;
}
