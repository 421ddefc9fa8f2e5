// How a finding or an overhead reads.

import type { Cause } from "../session/cause.ts";
import { fileName, formatDuration, formatTokens, printable, shorten } from "../text.ts";
import { CAUSES, NOT_COMPARED, OVERHEADS, type Setup } from "./advice.ts";
import { findReason } from "./new_heads.ts";
import type { Finding, Overhead } from "../analysis/types.ts";

const MAX_NAME_CHARS = 32;

export type Item = Finding | Overhead;

export function isFinding(item: Item): item is Finding {
  return "cause" in item;
}

/** A session may have been written by a later release, which knows more kinds. */
function rowOf({ cause, observed }: Pick<Finding, "cause" | "observed">): typeof NOT_COMPARED {
  if (cause.kind === "unknown" && !observed) return NOT_COMPARED;
  return Object.hasOwn(CAUSES, cause.kind)
    ? CAUSES[cause.kind]
    : { label: name(cause.kind), avoidable: false, advice: "" };
}

export function kindOf(item: Item): string {
  if (!isFinding(item)) return item.kind;
  return rowOf(item) === NOT_COMPARED ? "not-compared" : item.cause.kind;
}

export function labelOf(item: Item): string {
  return isFinding(item) ? rowOf(item).label : OVERHEADS[item.kind].label;
}

export function isAvoidable(finding: Finding): boolean {
  const reason = finding.cause.position ? undefined : findReason(finding.newHead);
  return rowOf(finding).avoidable && reason?.avoidable !== false;
}

export function adviceFor(item: Item, setup: Setup): string {
  const give = <Kind>(advice: string | ((item: Kind, setup: Setup) => string), item: Kind): string =>
    printable(typeof advice === "string" ? advice : advice(item, setup));
  return isFinding(item) ? give(rowOf(item).advice, item) : give(OVERHEADS[item.kind].advice, item);
}

export function describe(item: Item): string {
  if (!isFinding(item)) {
    return item.breakCause ? `${labelOf(item)}, after ${describeCause(item.breakCause)}` : labelOf(item);
  }
  const { cause, newHead, cachedTokens } = item;
  if (cause.kind === "new-head") return `new head: ${findReason(newHead)?.label ?? "unknown reason"}`;
  if (cause.kind !== "unknown") return describeCause(cause);
  return `${labelOf(item)}; ${
    cachedTokens > 0 ? `the cache ended after ${formatTokens(cachedTokens)}` : "nothing was cached"
  }`;
}

function describeCause(cause: Cause): string {
  const { kind, tool, section, file, role, customType, position, model, idleMs = 0 } = cause;
  const { label } = rowOf({ cause, observed: true });
  if (kind === "idle") return `idle for ${formatDuration(idleMs)}; probably expired`;
  if (model) return kind === "model-switch" ? `${label} to ${name(model)}` : `${label}: ${name(model)} answered`;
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
