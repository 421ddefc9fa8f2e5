// This file gives the report's warnings, each once in a session.

import type { EntryRenderer, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { traitsOf } from "../analysis/traits.ts";
import type { Finding } from "../analysis/types.ts";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import { show } from "../pi/notices.ts";
import { type Cause, isInPrompt } from "../session/cause.ts";
import { findData, listData, parseEntry, record } from "../session/entries.ts";
import { formatTokens, printable } from "../text.ts";
import type { Setup } from "./text/advice.ts";
import { advise, describe, isAvoidable } from "./text/wording.ts";

const NAME_IS_PENDING =
  "This looks like an extension's work. If it goes on, a warning will name the extension. See /system-pin diff.";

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

/** A truncation gets a warning whatever its size, because the model is losing history. */
export function deservesWarning(finding: Finding): boolean {
  const matters = finding.tokens >= COSTLY_TOKENS || traitsOf(finding.cause).loses === "history";
  return matters && isAvoidable(finding) && !finding.expected;
}

/**
 * Each cause gets one warning, and so does each extension behind it. While the extension's name is pending, the user
 * gets a plain notice, since there is nothing to switch off yet. Without a screen, pi ends before the name is known.
 */
export function warnOfBreak(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  finding: Finding,
  setup: Setup,
  isNamePending: boolean,
): void {
  const { kind, extensions } = finding.cause;
  if (extensions) return warn(pi, ctx, `${kind} by ${extensions.join(" or ")}`, composeWarning(finding, setup));
  const isByExtension = pointsToExtension(finding);
  if (isByExtension && wasNamed(kind, ctx)) return;
  const awaitsName = isByExtension && isNamePending && ctx.hasUI;
  if (!awaitsName) return warn(pi, ctx, kind, composeWarning(finding, setup));

  const topic = `${kind} pending`;
  if (wasWarned(topic, ctx) || wasWarned(kind, ctx)) return;
  record(pi, "system-pin.warning", { topic });
  show(ctx, `system-pin: ${printable(`${describeBreak(finding)} ${NAME_IS_PENDING}`)}`, "info");
}

function wasNamed(kind: Cause["kind"], { sessionManager }: ExtensionContext): boolean {
  const warnings = listData(sessionManager.getEntries(), "system-pin.warning");
  return warnings.some(({ topic }) => topic.startsWith(`${kind} by `));
}

/** Tells whether the change is of a kind that neither pi nor the user makes while pi runs. */
function pointsToExtension({ cause, inTransit }: Finding): boolean {
  if (isInPrompt(cause)) return cause.file === undefined;
  const isInMessages = cause.position !== undefined && cause.kind !== "context-edit";
  return inTransit || isInMessages;
}

function composeWarning(finding: Finding, setup: Setup): string {
  const sentences = [describeBreak(finding), advise(finding, setup).text, "More in /system-pin."];
  return sentences.filter(Boolean).join(" ");
}

function describeBreak(finding: Finding): string {
  const what = `Cache break, ${describe(finding)}.`;
  if (finding.tokens === 0) return what;
  return `${what} ${finding.estimated ? "About " : ""}${formatTokens(finding.tokens)} tokens missed the cache.`;
}
