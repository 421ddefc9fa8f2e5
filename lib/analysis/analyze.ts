// This file turns a session's entries into the figures of the report.

import type { FileEntry } from "@earendil-works/pi-coding-agent";
import { measureSpeed } from "../cache/cost.ts";
import { NOISE_FLOOR_TOKENS } from "../cache/miss.ts";
import { sum } from "../numbers.ts";
import { toRead } from "../session/entries.ts";
import { countPromptTokens, modelOf } from "../session/messages.ts";
import { findCause, findPatch } from "./causes.ts";
import { countSharedTokens, type Evidence, gatherEvidence } from "./evidence.ts";
import { countMissedTokens, extraCostPerToken } from "./misses.ts";
import { countSaved, countSavedByWarming, priceOf, toAborted, toFinding, toKept } from "./rereads.ts";
import { sizeSide, weighSummary } from "./sides.ts";
import { type Side, Timeline } from "./timeline.ts";
import type { Analysis, AnalysisOptions, Total } from "./types.ts";

/** The totals by kind have labels, and so are added where the report's words are. */
type Figures = Omit<Analysis, "account">;

export function findRereads(entries: readonly FileEntry[], options: AnalysisOptions): Figures {
  const timeline = walk(entries, options);
  const evidence = gatherEvidence(timeline, options);
  const { since = -Infinity } = options;
  const figures: Figures = {
    requests: [],
    findings: [],
    overheads: [],
    misses: sumTotals([]),
    saved: sumTotals([]),
    savedBySummary: sumTotals([]),
    savedByWarming: sumTotals([]),
    unreported: sumTotals([]),
    secondsPerToken: measureSpeed(timeline.entries),
  };
  const changedSections = new Set<string>();
  for (const step of timeline.steps) {
    if (step.reply.timestamp < since) continue;
    addStep(figures, evidence.get(step)!, changedSections);
  }
  for (const side of timeline.sides) {
    if (Date.parse(side.entry.timestamp) < since) continue;
    addSide(figures, side, side.previous && evidence.get(side.previous));
  }
  figures.overheads.sort((a, b) => a.timestamp - b.timestamp);
  return figures;
}

export function sumTotals(totals: readonly Total[]): Total {
  const add = (field: keyof Total): number => sum(totals, (total) => total[field]);
  return { count: add("count"), tokens: add("tokens"), cost: add("cost") };
}

function walk(entries: readonly FileEntry[], { onDamaged }: AnalysisOptions): Timeline {
  const timeline = new Timeline();
  for (const entry of entries) {
    try {
      timeline.visit(entry);
    } catch {
      onDamaged?.(entry);
    }
  }
  return timeline;
}

function add(total: Total, tokens: number, price: number): void {
  if (tokens === 0) return;
  total.count++;
  total.tokens += tokens;
  total.cost += tokens * price;
}

/** `last` is the request before the side request. */
function addSide(figures: Figures, side: Side, last: Evidence | undefined): void {
  const size = sizeSide(side, last);
  const timestamp = Date.parse(side.entry.timestamp);
  const model = last ? modelOf(last.step.reply) : "";
  figures.overheads.push({ ...size, timestamp, prompt: side.prompt, model });
  figures.savedBySummary = sumTotals([figures.savedBySummary, weighSummary(side, size, last)]);
}

function addStep(figures: Figures, evidence: Evidence, changedSections: Set<string>): void {
  const { step, model, missed } = evidence;
  const { entryId, baseline, reply: { usage } } = step;
  const followsRequest = missed > 0 || step.previous !== undefined && !step.compacted;
  const cause = followsRequest ? findCause(evidence) : undefined;
  if (step.aborted) {
    const aborted = toAborted(evidence, cause);
    if (aborted) figures.overheads.push(aborted);
    return;
  }

  const price = priceOf(evidence);
  const { cachedTokens, cost } = toRead(usage);
  figures.requests.push({ entryId, promptTokens: countPromptTokens(usage), cachedTokens, cost });
  add(figures.misses, countMissedTokens(baseline, usage), extraCostPerToken(usage, model?.cost.cacheRead));
  const kept = step.compacted && !missed ? toKept(evidence) : undefined;
  if (kept) figures.overheads.push(kept);
  if (cause) figures.findings.push(toFinding(evidence, cause, changedSections, figures.requests.length));
  if (cause?.kind === "note-ended") add(figures.saved, countSaved(evidence), price);
  if (cause || !followsRequest) return;

  const bridged = countSavedByWarming(evidence);
  add(figures.savedByWarming, bridged, price);
  if (!bridged && !findPatch(step, evidence.abilities)) add(figures.saved, countSaved(evidence), price);
  const shared = countSharedTokens(step);
  if (!evidence.reportsCache && shared > NOISE_FLOOR_TOKENS) add(figures.unreported, shared, price);
}
