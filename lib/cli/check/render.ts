// This file writes the results of `check` as text.

import { indent } from "../../report/text/render.ts";
import { describeTokens, formatTokens, plural, printable } from "../../text.ts";
import type { CheckResult, Progress } from "./index.ts";
import { type BreakGroup, isSoftened, type Sizes } from "./judge.ts";

export function renderResults(results: readonly CheckResult[], width: number): string {
  if (results.length === 0) return "There is no other extension to check.";
  return results.flatMap((result) => renderResult(result, width)).join("\n").trimEnd();
}

/** The name comes last, since a narrow terminal cuts the line off. */
export function renderProgress({ finished, name, prompt }: Progress, extensions: number, prompts: number): string {
  const step = prompt === 0 ? "starting pi" : `prompt ${prompt} of ${prompts}`;
  return `Checking ${finished + 1} of ${extensions}, ${step}: ${name}`;
}

function renderResult(result: CheckResult, width: number): string[] {
  const name = printable(result.name);
  const requests = plural(result.requests, "request");
  switch (result.verdict) {
    case "passes":
      return [`ok      ${name} (${requests})`, ...renderCommands(result, width)];
    case "unknown":
      return [`UNKNOWN ${name}`, ...indent(`Cannot tell: ${printable(result.error ?? "")}`, width)];
    case "breaks": {
      const count = `${result.brokenRequests} of ${requests} broke the cache`;
      return [
        `BREAKS  ${name}`,
        ...indent(`${count}, so about ${describeTokens(result.tokens)} had to be read again.`, width),
        ...indent(describeSaving(result), width),
        ...result.breaks.flatMap((group) => ["", ...renderGroup(group, result.breaks.length > 1, width)]),
        "",
      ];
    }
  }
}

function describeSaving(sizes: Sizes): string {
  if (!isSoftened(sizes)) return "system-pin does not make this cheaper.";
  if (sizes.tokensWithSystemPin === 0) return "With system-pin nothing is read again.";
  return `With system-pin this costs about ${describeTokens(sizes.tokensWithSystemPin)}, ` +
    `not ${formatTokens(sizes.tokens)}.`;
}

function renderGroup(group: BreakGroup, showsSize: boolean, width: number): string[] {
  const others = group.count > 1 ? `, and ${group.count - 1} more` : "";
  const size = showsSize ? ` (about ${describeTokens(group.tokens)})` : "";
  return [
    ...indent(`Request ${group.request}${others}${size}: ${group.description}`, width),
    ...group.difference.map((line) => `    ${line}`),
    ...indent(`Instead: ${group.advice}`, width),
  ];
}

function renderCommands({ untried, unknownCommands }: CheckResult, width: number): string[] {
  const remarks: string[] = [];
  if (untried.length > 0) remarks.push(`Commands not tried (--prompt runs one): ${untried.join(" ")}`);
  if (unknownCommands.length > 0) remarks.push(`Not its commands, so sent as text: ${unknownCommands.join(" ")}`);
  return remarks.flatMap((remark) => indent(printable(remark), width));
}
