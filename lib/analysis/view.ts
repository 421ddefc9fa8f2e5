// `/system-pin` as text, within one screen of 80 by 24.

import { formatTokens, plural } from "../text.ts";
import type { Analysis, Finding, Total } from "./analyze.ts";
import { isChange } from "./infer.ts";
import { adviceFor, describeCause, labelOf } from "./wording.ts";

const MAX_CHART_REQUESTS = 24;
const MAX_CAUSES = 4;
const MAX_FINDINGS = 3;
const BARS = "▁▂▃▄▅▆▇█";

export function renderParts(parts: Record<string, string>): string[] {
  return Object.entries(parts).map(([name, status]) => row(name, status));
}

export function renderAnalysis({ requests, misses, findings, saved }: Analysis): string[] {
  if (requests.length === 0) return ["No requests yet."];
  const reported = requests.some(({ cachedTokens }) => cachedTokens > 0) || misses.count > 0;
  const lines = [row("Hits", reported ? renderHits(requests) : renderUnreported(requests.length))];
  if (reported) {
    lines.push(row("Misses", misses.count ? `${misses.count}, with ${renderSize(misses)} re-read` : "none"));
  }
  if (saved.count > 0) {
    lines.push(row("Saved", `${renderSize(saved, true)}, in ${plural(saved.count, "re-read")} avoided (estimate)`));
  }
  if (findings.length === 0) return [...lines, "Nothing broke the cache."];

  const costliest = findings.toSorted((a, b) => b.tokens - a.tokens);
  return [
    ...lines,
    findings.some(({ estimated }) => estimated) ? "By cause (~ marks an estimate)" : "By cause",
    ...renderCauses(costliest),
    "Costliest",
    ...pickVaried(costliest).flatMap(renderFinding),
  ];
}

function row(label: string, text: string): string {
  return label.padEnd(8) + text;
}

function renderHits(requests: Analysis["requests"]): string {
  const share = (some: Analysis["requests"]): number =>
    some.reduce((sum, r) => sum + r.cachedTokens, 0) / (some.reduce((sum, r) => sum + r.promptTokens, 0) || 1);
  const shown = requests.slice(-MAX_CHART_REQUESTS);
  const chart = shown.map((request) => BARS[Math.round(share([request]) * (BARS.length - 1))]).join("");
  const cut = shown.length < requests.length ? "…" : "";
  return `${Math.round(share(requests) * 100)}% of prompt tokens in ${
    plural(requests.length, "request")
  }  ${cut}${chart}`;
}

function renderUnreported(requests: number): string {
  return `none in ${plural(requests, "request")}; the server may not report cached tokens`;
}

function renderSize({ tokens, cost }: Omit<Total, "count">, estimated = false): string {
  if (tokens === 0) return estimated ? "~0 tokens" : "no miss counted";
  const about = estimated ? "~" : "";
  const money = cost > 0 ? ` (${cost < 0.005 ? "<$0.01" : `${about}$${cost.toFixed(2)}`})` : "";
  return `${about}${formatTokens(tokens)} tokens${money}`;
}

function renderCauses(findings: Finding[]): string[] {
  const total = (group: Finding[], key: "tokens" | "cost"): number => group.reduce((sum, item) => sum + item[key], 0);
  const groups = [...Map.groupBy(findings, ({ cause, expected }) => labelOf(cause) + (expected ? " (expected)" : ""))]
    .sort(([, a], [, b]) => total(b, "tokens") - total(a, "tokens"));
  if (groups.length > MAX_CAUSES) {
    const rest = groups.splice(MAX_CAUSES - 1);
    groups.push([`${rest.length} other causes`, rest.flatMap(([, group]) => group)]);
  }
  const width = Math.max(...groups.map(([label]) => label.length));
  return groups.map(([label, group]) => {
    const size = { tokens: total(group, "tokens"), cost: total(group, "cost") };
    const count = `${group.length}×`.padStart(5);
    return `  ${label.padEnd(width)}${count}  ${renderSize(size, group.some(({ estimated }) => estimated))}`;
  });
}

/** A cause that recurs would fill the list with the same advice. */
function pickVaried(costliest: Finding[]): Finding[] {
  const groups = Map.groupBy(
    costliest,
    ({ cause: { kind, tool, file, section } }) => [kind, tool, file, section].join(),
  );
  return [...groups.values()].slice(0, MAX_FINDINGS).map(([first]) => first);
}

function renderFinding(finding: Finding): string[] {
  const { request, cause, observed, newHead, estimated } = finding;
  const inferred = !observed && isChange(cause) ? " (inferred)" : "";
  return [
    `  #${request} ${describeCause(cause)}${inferred}, ${renderSize({ ...finding, cost: 0 }, estimated)}`,
    `     ${adviceFor(cause, newHead)}`,
  ];
}
