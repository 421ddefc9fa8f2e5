// How a finding or an overhead reads.

import type { Finding, Overhead } from "../../analysis/types.ts";
import { type Cause, isInPrompt } from "../../session/cause.ts";
import { describeTokens, fileName, formatDuration, printable, shorten } from "../../text.ts";
import type { Advice, Setup } from "./advice.ts";
import { CAUSES, given, NOT_COMPARED, OVERHEADS, type Row } from "./kinds.ts";
import { findReason } from "./new_heads.ts";

const MAX_NAME_CHARS = 32;

export type Item = Finding | Overhead;

export function isFinding(item: Item): item is Finding {
  return "cause" in item;
}

/** A session may have been written by a later release, which knows more kinds. */
function rowOf({ cause, observed }: Pick<Finding, "cause" | "observed">): Row<Finding> {
  if (cause.kind === "unknown" && !observed) return NOT_COMPARED;
  return Object.hasOwn(CAUSES, cause.kind) ? CAUSES[cause.kind] : given(name(cause.kind), "");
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
  return isFinding(item) ? rowOf(item).advise(item, setup) : OVERHEADS[item.kind].advise(item, setup);
}

export function describe(item: Item): string {
  if (!isFinding(item)) {
    return item.breakCause ? `${labelOf(item)}, after ${describeCause(item.breakCause)}` : labelOf(item);
  }
  const { cause, newHead, cachedTokens, lifetimeMs } = item;
  if (cause.kind === "new-head" && newHead === "refresh") return `${labelOf(item)}: /system-pin refresh`;
  if (cause.idleMs) return `${describeCause(cause)}; the cache ${lifetimeMs ? "" : "probably "}expired`;
  if (cause.kind === "reasoning-dropped" && cachedTokens === 0) {
    return `${labelOf(item)}, and the model cannot wind back`;
  }
  return cause.kind === "unknown" ? `${labelOf(item)}, ${describeShape(item)}` : describeCause(cause);
}

/** When a miss came, and where the cache ended. */
export function describeShape({ atPrompt, afterTool, cachedTokens }: Finding): string {
  const when = atPrompt ? "at a new prompt" : `after ${afterTool ? name(afterTool) : "a tool"}`;
  return `${when}, with ${cachedTokens > 0 ? `only ${describeTokens(cachedTokens)}` : "nothing"} cached`;
}

export function describeCause(cause: Cause): string {
  const { kind, tool, section, file, role, customType, position, model, idleMs = 0 } = cause;
  const { label } = rowOf({ cause, observed: true });
  if (kind === "idle") return `idle for ${formatDuration(idleMs)}`;
  if (kind === "slow-tool") return `${name(tool ?? "a tool")} ran for ${formatDuration(idleMs)}`;
  if (model) return kind === "model-switch" ? `${label} to ${name(model)}` : `${label}: ${name(model)} answered`;
  if (kind === "history-changed" && position) return `${label}: message ${position} or a later one`;
  if (cause.tools) {
    const { added, removed } = cause.tools;
    const list = (verb: string, names: string[]): string[] =>
      names.length > 0 ? [`${verb}: ${names.map(name).join(", ")}`] : [];
    return `tools ${[...list("added", added), ...list("removed", removed)].join("; ")}`;
  }
  if (position) {
    const what = role === "tool" ? `${name(tool ?? "tool")} result` : name(customType ?? role ?? "");
    return `${label}: message ${position} (${what})`;
  }
  if (file) return `${name(fileName(file))} changed in section ${name(section ?? "")}`;
  if (tool) return `${label}: ${name(tool)}`;
  return section ? `${label}: section ${name(section)}` : label;
}

function name(text: string): string {
  return shorten(printable(String(text)), MAX_NAME_CHARS);
}
