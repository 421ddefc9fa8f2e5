// The warnings of report. Each is given once in a session.

import type { EntryRenderer, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Finding } from "../analysis/types.ts";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import { show } from "../pi/notices.ts";
import { findData, parseEntry, record } from "../session/entries.ts";
import { formatTokens, printable } from "../text.ts";
import type { Setup } from "./text/advice.ts";
import { advise, describe, isAvoidable } from "./text/wording.ts";

export function wasWarned(topic: string, { sessionManager }: ExtensionContext): boolean {
  const given = findData(sessionManager.getEntries(), "system-pin.warning", (warning) => warning.topic === topic);
  return given !== undefined;
}

/** The TUI wipes a notice when it redraws the chat, as after a compaction. A `lasting` warning is drawn as an entry. */
export function warn(pi: ExtensionAPI, ctx: ExtensionContext, topic: string, text: string, lasting = false): void {
  if (wasWarned(topic, ctx)) return;
  record(pi, "system-pin.warning", { topic, text: lasting ? text : undefined });
  if (!lasting || ctx.mode !== "tui") show(ctx, `system-pin: ${printable(text)}`, "warning");
}

export const renderWarningEntry: EntryRenderer = (entry, _options, theme) => {
  const text = parseEntry(entry, "system-pin.warning")?.text;
  return text ? new Text(theme.fg("warning", `system-pin: ${printable(text)}`), 1, 0) : undefined;
};

/** Lost history matters whatever its size. */
export function deservesWarning(finding: Finding): boolean {
  const matters = finding.tokens >= COSTLY_TOKENS || ["truncated", "shrunk"].includes(finding.cause.kind);
  return matters && isAvoidable(finding) && !finding.expected;
}

export function composeWarning(finding: Finding, setup: Setup): string {
  const size = `${finding.estimated ? "About " : ""}${formatTokens(finding.tokens)} tokens missed the cache.`;
  const sentences = [`Cache break, ${describe(finding)}.`, finding.tokens > 0 && size, advise(finding, setup).text];
  return `${sentences.filter(Boolean).join(" ")} More in /system-pin.`;
}
