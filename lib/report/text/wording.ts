// This file puts a finding or an overhead into words.

import type { Finding, Overhead } from "../../analysis/types.ts";
import { type Cause, isInPrompt } from "../../session/cause.ts";
import { fileName, formatDuration } from "../../text.ts";
import { type Advice, adviseOnCulprit, type Setup } from "./advice.ts";
import { CAUSES, NOT_COMPARED, OVERHEADS, type Row, unavoidable } from "./kinds.ts";
import { showExtensions, showName } from "./names.ts";
import { findReason } from "./new_heads.ts";
import { describeCacheEnd } from "./shapes.ts";

export type Item = Finding | Overhead;

export function isFinding(item: Item): item is Finding {
  return "cause" in item;
}

/** A session may have been written by a later release, which knows more kinds. */
function rowOf({ cause, observed }: Pick<Finding, "cause" | "observed">): Row<Finding> {
  if (cause.kind === "unknown" && !observed) return NOT_COMPARED;
  return Object.hasOwn(CAUSES, cause.kind) ? CAUSES[cause.kind] : unavoidable(showName(cause.kind), "");
}

export function kindOf(item: Item): string {
  if (!isFinding(item)) return item.kind;
  return rowOf(item) === NOT_COMPARED ? "not-compared" : item.cause.kind;
}

export function labelOf(item: Item): string {
  if (isFinding(item)) return rowOf(item).label;
  return item.kind === "summary-attempt" && item.fromCache === true ? "summary in a pause" : OVERHEADS[item.kind].label;
}

export function isAvoidable(finding: Finding): boolean {
  const reason = isInPrompt(finding.cause) ? findReason(finding.newHead) : undefined;
  return rowOf(finding).avoidable && reason?.avoidable !== false;
}

export function advise(item: Item, setup: Setup): Advice {
  if (!isFinding(item)) return OVERHEADS[item.kind].advise(item, setup);
  const advice = rowOf(item).advise(item, setup);
  const { extensions } = item.cause;
  return extensions?.length && isAvoidable(item) ? adviseOnCulprit(extensions, advice) : advice;
}

export function describe(item: Item): string {
  if (!isFinding(item)) {
    return item.breakCause ? `${labelOf(item)}, after ${describeCause(item.breakCause)}` : labelOf(item);
  }
  const { cause, newHead, lifetimeMs } = item;
  if (cause.kind === "new-head" && newHead === "refresh") return `${labelOf(item)}: /system-pin refresh`;
  if (cause.idleMs) return `${describeCause(cause)}; the cache ${lifetimeMs ? "" : "probably "}expired`;
  return cause.kind === "unknown" ? `${labelOf(item)}, ${describeShape(item)}` : describeCause(cause);
}

/** Says when a miss came, and where the cache ended. */
export function describeShape({ atPrompt, afterTool, shape = "partway", cachedTokens }: Finding): string {
  const when = atPrompt ? "at a new prompt" : `after ${afterTool ? showName(afterTool) : "a tool"}`;
  return `${when}, ${describeCacheEnd(shape, cachedTokens)}`;
}

export function describeCause(cause: Cause): string {
  const change = describeChange(cause);
  return cause.extensions?.length ? `${change}, by ${showExtensions(cause.extensions)}` : change;
}

function describeTools(added: readonly string[], removed: readonly string[]): string {
  const lists: string[] = [];
  if (added.length > 0) lists.push(`added: ${added.map(showName).join(", ")}`);
  if (removed.length > 0) lists.push(`removed: ${removed.map(showName).join(", ")}`);
  return `tools ${lists.join("; ")}`;
}

function describeChange(cause: Cause): string {
  const { kind, tool, section, file, role, customType, position, model, idleMs = 0 } = cause;
  const { label } = rowOf({ cause, observed: true });
  if (kind === "idle") return `idle for ${formatDuration(idleMs)}`;
  if (kind === "slow-tool") return `${showName(tool ?? "a tool")} ran for ${formatDuration(idleMs)}`;
  if (model) {
    return kind === "model-switch" ? `${label} to ${showName(model)}` : `${label}: ${showName(model)} answered`;
  }
  if (kind === "history-changed" && position) return `${label}: message ${position} or a later one`;
  if (cause.tools) return describeTools(cause.tools.added, cause.tools.removed);
  if (position) {
    const what = role === "tool" ? `${showName(tool ?? "tool")} result` : showName(customType ?? role ?? "");
    return `${label}: message ${position} (${what})`;
  }
  if (file) return `${showName(fileName(file))} changed in section ${showName(section ?? "")}`;
  if (tool) return `${label}: ${showName(tool)}`;
  return section ? `${label}: section ${showName(section)}` : label;
}
