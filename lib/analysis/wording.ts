// How a cause reads, and what to do about it.

import type { Cause } from "../session/cause.ts";
import type { HeadReason } from "../session/entries.ts";
import { fileName, printable } from "../text.ts";
import { isChange } from "./infer.ts";

const MAX_NAME_CHARS = 32;

const KINDS: Record<Cause["kind"], [label: string, advice: string]> = {
  "tool-added": ["tool added", "Switch tools on before the first prompt, or leave them on."],
  "tool-redefined": ["tool redefined", "Have its extension or MCP server keep the definition stable."],
  "tool-removed": ["tool removed", "Switch keep on, or leave tools on until the session ends."],
  "tools-reordered": ["tools reordered", "Switch keep on, or leave tools on until the session ends."],
  "section": ["prompt changed", "Switch keep on, or make such changes between sessions."],
  "forced-prompt": ["forced prompt changed", "Switch keep on, or have the extension return a stable systemPrompt."],
  "message-rewritten": ["old message rewritten", "An extension edits history. Have it do so rarely, in batches."],
  "message-reverted": ["newest prompt reverted", "An extension edits the newest prompt only. Have it save the text."],
  "message-unsaved": ["unsaved message", "An extension adds a message to one request. Have it save the message."],
  "message-removed": ["old message removed", "An extension prunes history. Have it do so rarely, in batches."],
  "message-inserted": ["message inserted", "An extension inserts into history. Have it add at the end."],
  "new-head": ["new head", "keep started a new head."],
  "model-switch": ["model switch", "Each model has a cache of its own."],
  "tree": ["/tree move", "Only the part that both branches share is cached."],
  "idle": ["idle gap", "Caches expire. See pi's cacheWarming setting."],
  "unknown": ["no change seen", "Another client, or a restart of the server, may have taken the cache."],
};

/** Where keep was on and started a new head, its reason is the better advice. */
const NEW_HEADS: Partial<Record<HeadReason, string>> = {
  "first-request": "keep had no earlier head for this model. It has one now.",
  "refresh": "You asked for a new head.",
  "own-prompt": "Your own system prompt changed, which always starts a new head.",
  "rewritten": "Most of the prompt was new or gone, so keep started a new head.",
  "mid-run": "It came in the middle of a run. Between runs, keep sends a note.",
  "notes-size": "The notes reached their limit, so keep started a new head.",
  "no-tools": "No tool was left, so keep started a new head.",
  "hidden-tools": "The set of hidden tools changed, so keep started a new head.",
  "dropped-tools": "Too many tools were off, so keep started a new head.",
  "rejected": "The provider rejected a request, so keep started a new head.",
  "damaged": "A ledger entry was unreadable, so keep started a new head.",
  "patched": "pi sent this request itself, with its own patches.",
};

const kindOf = (cause: Cause): [string, string] => KINDS[cause.kind] ?? [printable(cause.kind), ""];

export function labelOf(cause: Cause): string {
  return kindOf(cause)[0];
}

export function adviceFor(cause: Cause, newHead?: string): string {
  const inHead = isChange(cause) && !cause.position;
  return inHead && NEW_HEADS[newHead as HeadReason] || kindOf(cause)[1];
}

export function describeCause(cause: Cause): string {
  const { kind, tool, section, file, role, position, model, idleMs = 0 } = cause;
  if (kind === "unknown") return "no change seen; probably expired or evicted";
  if (kind === "idle") return `idle for ${formatPause(idleMs)}; probably expired`;
  if (model) return `model switch to ${name(model)}`;
  if (position) {
    const what = role === "tool" ? `${tool ? name(tool) : "tool"} result` : name(role ?? "");
    return `${labelOf(cause)}: message ${position} (${what})`;
  }
  if (file) return `${name(fileName(file))} changed in section ${name(section ?? "")}`;
  if (tool) return `${labelOf(cause)}: ${name(tool)}`;
  return section ? `${labelOf(cause)}: section ${name(section)}` : labelOf(cause);
}

function name(text: string): string {
  const chars = [...printable(String(text))];
  return chars.length > MAX_NAME_CHARS ? `${chars.slice(0, MAX_NAME_CHARS - 1).join("")}…` : chars.join("");
}

function formatPause(ms: number): string {
  const minutes = Math.round(ms / 60_000);
  return minutes < 120 ? `${minutes} min` : `${Math.round(minutes / 60)} h`;
}
