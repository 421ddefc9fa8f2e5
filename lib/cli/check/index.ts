// `system-pin check`: each extension has a pi to itself (trial.ts), whose requests are then compared (judge.ts).

import { availableParallelism } from "node:os";
import { describeError, plural, printable } from "../../text.ts";
import { indent } from "../../report/text/render.ts";
import { holdsExtension } from "./installed.ts";
import { type Breach, listBreaches } from "./judge.ts";
import { runTrial, type TrialOptions } from "./trial.ts";

const MAX_AT_ONCE = 4;

export interface Checked {
  path: string;
  verdict: "passes" | "breaks" | "unknown";
  requests: number;
  breaks: Breach[];
  /** Its commands that no `--prompt` has run, and those among the prompts that it does not have. */
  untried: string[];
  unknownCommands: string[];
  /** Why the verdict is unknown. */
  error?: string;
}

export async function checkExtensions(paths: readonly string[], options: TrialOptions): Promise<Checked[]> {
  const results: Checked[] = [];
  const queue = paths.entries();
  const work = async (): Promise<void> => {
    for (const [index, path] of queue) results[index] = await checkExtension(path, options);
  };
  await Promise.all(Array.from({ length: Math.min(MAX_AT_ONCE, availableParallelism()) }, work));
  return results;
}

async function checkExtension(path: string, options: TrialOptions): Promise<Checked> {
  try {
    if (!await holdsExtension(path)) throw new Error("pi finds no extension there. Is it built?");
    const trial = await runTrial(path, options);
    const typed = (options.prompts ?? []).flatMap((prompt) => prompt.match(/^\/\S+/) ?? []);
    const untried = trial.commands.filter((command) => !typed.includes(command));
    const unknownCommands = [...new Set(typed)].filter((command) => !trial.commands.includes(command));
    const breaks = listBreaches(trial);
    const verdict = breaks.length > 0 ? "breaks" : "passes";
    return { path, verdict, requests: trial.turns.length, breaks, untried, unknownCommands };
  } catch (error) {
    return {
      path,
      verdict: "unknown",
      requests: 0,
      breaks: [],
      untried: [],
      unknownCommands: [],
      error: describeError(error),
    };
  }
}

export function toExitStatus(results: readonly Checked[]): number {
  const verdicts = results.map(({ verdict }) => verdict);
  if (verdicts.includes("breaks")) return 1;
  return verdicts.includes("unknown") ? 2 : 0;
}

export function renderChecked(checked: Checked, width: number): string[] {
  const { path, verdict, requests, breaks, untried, unknownCommands, error = "" } = checked;
  const remark = (lead: string, commands: string[]): string[] =>
    commands.length > 0 ? indent(printable(`${lead}: ${commands.join(" ")}`), width) : [];
  const remarks = [...remark("Not tried, but --prompt can", untried), ...remark("Sent as text", unknownCommands)];
  const name = printable(path);
  if (verdict === "passes") return [`ok      ${name} (${plural(requests, "request")})`, ...remarks];
  if (verdict === "unknown") return [`UNKNOWN ${name}`, ...indent(`Cannot tell: ${printable(error)}`, width)];
  const renderBreach = ({ request, count, description, difference, advice, softenedByKeep }: Breach): string[] => [
    ...indent(`Request ${request} of ${requests}${count > 1 ? `, and ${count - 1} more` : ""}: ${description}`, width),
    ...difference.map((line) => `    ${line}`),
    ...indent(`Instead: ${advice}`, width),
    ...indent(softenedByKeep ? "keep softens this: the text goes in a note." : "keep cannot soften this.", width),
  ];
  return [`BREAKS  ${name}`, ...breaks.flatMap(renderBreach)];
}
