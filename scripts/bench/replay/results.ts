// The result of one arm of a replay, as it is saved, and the tables that set the arms side by side.

import { readFileSync } from "node:fs";
import { sum } from "../../../lib/numbers.ts";
import { describeError } from "../../../lib/text.ts";
import { formatCount, judge, printTable } from "../table.ts";
import { type Cause, CAUSES } from "./ledger.ts";
import type { Tally } from "./player.ts";
import { type Arm, ARMS, type Setup } from "./setup.ts";

/** The target holds for the hybrid model: the package's wait may be this share of pi alone's. */
const MAX_SHARE = 0.25;

const ALL_CAUSES = Object.keys(CAUSES) as Cause[];
const AVOIDABLE = ALL_CAUSES.filter((cause) => cause !== "new");

export interface Result extends Tally {
  /** A hash of the turns that were played. */
  recording: string;
  setup: Setup;
  arm: Arm;
}

export function readResults(path: string): Result[] {
  try {
    const results = JSON.parse(readFileSync(path, "utf8").trim());
    if (!Array.isArray(results) || !results.every(isResult)) throw new Error("expected a file from `replay --save`");
    return results;
  } catch (error) {
    throw new Error(`Cannot combine "${path}": ${describeError(error)}.`);
  }
}

function isResult(value: Partial<Result> | null): boolean {
  const hasCosts = ALL_CAUSES.every((cause) => Number.isFinite(value?.costs?.[cause]?.waitedMs));
  return hasCosts && Boolean(value?.setup) && Object.hasOwn(ARMS, value?.arm ?? "");
}

/** Arms are compared only if they played the same turns, with the same setup, on the same build of the server. */
export function printResults(results: Result[]): void {
  const groups = Map.groupBy(results, ({ recording, setup, build }) => JSON.stringify([recording, setup, build]));
  const rows = [...groups.values()].flatMap((group) => group.map((result) => describeResult(result, group)));
  const header = ["Server", "With", "Compactions", "Summaries in a pause", "Tokens read", "New", "Waited beyond new"];
  printTable([...header, "Of pi alone's"], rows);
  for (const group of groups.values()) printCauses(group);
}

function describeResult(result: Result, group: Result[]): string[] {
  const { setup, arm, compactions, idleSummaries, costs } = result;
  const read = sum(ALL_CAUSES, (cause) => costs[cause].tokens);
  const counts = [compactions, idleSummaries, read, costs.new.tokens].map(formatCount);
  const alone = group.find((other) => other.arm === "alone");
  const share = alone && arm === "package" ? describeShare(result, alone) : "";
  return [describeSetup(setup), ARMS[arm], ...counts, formatSeconds(sumWaitedMs(result)), share];
}

function describeShare(ours: Result, alone: Result): string {
  if (sumWaitedMs(alone) === 0) return "";
  const share = sumWaitedMs(ours) / sumWaitedMs(alone);
  const text = `${(100 * share).toFixed(1)}%`;
  return ours.setup.server === "hybrid" ? judge(text, share <= MAX_SHARE) : text;
}

function printCauses(group: Result[]): void {
  const columns = group.flatMap(({ arm }) => [`${ARMS[arm]}: read`, "waited"]);
  const rows = AVOIDABLE.map((cause) => [
    CAUSES[cause],
    ...group.flatMap(({ costs }) => [formatCount(costs[cause].tokens), formatSeconds(costs[cause].waitedMs)]),
  ]);
  printTable([describeSetup(group[0].setup), ...columns], rows);
}

export function sumWaitedMs({ costs }: Tally): number {
  return sum(AVOIDABLE, (cause) => costs[cause].waitedMs);
}

function describeSetup({ server, thinking, recalls }: Setup): string {
  return [server, ...thinking ? ["thinking"] : [], ...recalls ? ["recall"] : []].join(", ");
}

function formatSeconds(ms: number): string {
  return `${formatCount(Math.round(ms / 1000))} s`;
}
