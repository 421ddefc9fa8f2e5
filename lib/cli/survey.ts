// This file reads many session files, one at a time, and adds up their figures.

import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { SessionHeader } from "@earendil-works/pi-coding-agent";
import type { AccountLine, Analysis, KnownModel, Total } from "../analysis/types.ts";
import { analyzeSession } from "../core.ts";
import { sum } from "../numbers.ts";
import { totalByKind } from "../report/text/totals.ts";
import type { Item } from "../report/text/wording.ts";
import { readSessionFile } from "../session/file.ts";
import { modelKey } from "../session/messages.ts";
import { describeError, fileName } from "../text.ts";
import { listCharges } from "./charges.ts";
import { type ModelReport, reportModels, sumModels } from "./models.ts";
import { sumSureSavings } from "./verdict.ts";

export interface SessionReport extends Omit<Analysis, "requests"> {
  path: string;
  requests: number;
  promptTokens: number;
  cachedTokens: number;
  /** The requests' input cost this many dollars. */
  promptCost: number;
  /** All input and output cost this many dollars. */
  spent: number;
  period?: Period;
  models: ModelReport[];
  /** This many lines and entries were skipped. */
  damagedEntries: number;
}

/** A period runs from the first call of a model to the last. Its times are in milliseconds since 1970. */
export interface Period {
  from: number;
  to: number;
}

export interface Survey {
  period?: Period;
  spent: number;
  verdict: { atLeast: Total };
  account: AccountLine[];
  models: ModelReport[];
  sessions: SessionReport[];
  unreadable: { path: string; why: string }[];
}

export interface SurveyOptions {
  /** The key is `provider/id`. */
  knownModels: ReadonlyMap<string, KnownModel>;
  /** What happened before this time is left out. */
  since?: number;
  onFile(index: number): void;
}

/** A folder stands for the `.jsonl` files in and below it. */
export function listSessionFiles(paths: readonly string[]): string[] {
  const files = paths.flatMap((path) => {
    if (!statSync(path).isDirectory()) return [path];
    const names = readdirSync(path, { recursive: true, encoding: "utf8" });
    return names.filter((name) => name.endsWith(".jsonl")).sort().map((name) => join(path, name));
  });
  return [...new Set(files.map((file) => resolve(file)))];
}

export function survey(files: readonly string[], options: SurveyOptions): Survey {
  const fileNames = new Set(files.map(fileName));
  const sessions: SessionReport[] = [];
  const unreadable: Survey["unreadable"] = [];
  for (const [index, path] of files.entries()) {
    options.onFile(index);
    try {
      const session = readSession(path, fileNames, options);
      const isTooOld = options.since !== undefined && session.models.length === 0;
      if (!isTooOld) sessions.push(session);
    } catch (error) {
      unreadable.push({ path, why: describeError(error) });
    }
  }
  const items = listItems(sessions);
  return {
    period: findPeriod(sessions.flatMap(({ period }) => period ? [period.from, period.to] : [])),
    spent: sum(sessions, ({ spent }) => spent),
    verdict: { atLeast: sumSureSavings(items) },
    account: totalByKind(items),
    models: sumModels(sessions.flatMap(({ models }) => models)),
    sessions,
    unreadable,
  };
}

export function listItems(sessions: readonly Pick<Analysis, "findings" | "overheads">[]): Item[] {
  return sessions.flatMap(({ findings, overheads }) => [...findings, ...overheads]);
}

function readSession(path: string, fileNames: ReadonlySet<string>, options: SurveyOptions): SessionReport {
  const { header, entries, damagedLines } = readSessionFile(path);
  const since = Math.max(options.since ?? -Infinity, findEndOfCopy(header, fileNames));
  const damaged = new Set<unknown>();
  const { requests, ...analysis } = analyzeSession([header, ...entries], {
    findModel: (provider, id) => options.knownModels.get(modelKey({ provider, id })),
    since,
    onDamaged: (entry) => damaged.add(entry),
  });
  const intact = entries.filter((entry) => !damaged.has(entry));
  // A charge without a valid time stays in, as its request does in the analysis.
  const charges = listCharges(intact).filter(({ timestamp }) => !(timestamp < since));
  return {
    path,
    requests: requests.length,
    promptTokens: sum(requests, ({ promptTokens }) => promptTokens),
    cachedTokens: sum(requests, ({ cachedTokens }) => cachedTokens),
    promptCost: sum(requests, ({ cost }) => cost),
    spent: sum(charges, ({ cost }) => cost),
    period: findPeriod(charges.map(({ timestamp }) => timestamp)),
    models: reportModels(charges, requests, listItems([analysis])),
    damagedEntries: damagedLines + damaged.size,
    ...analysis,
  };
}

/**
 * A fork starts with a copy of its parent, which must not count twice. The parent is found by its file's name, since its
 * folder may have been moved.
 */
function findEndOfCopy({ parentSession, timestamp }: SessionHeader, fileNames: ReadonlySet<string>): number {
  const forkedAt = Date.parse(timestamp);
  const hasParent = parentSession && fileNames.has(fileName(parentSession));
  return hasParent && Number.isFinite(forkedAt) ? forkedAt : -Infinity;
}

function findPeriod(timestamps: readonly number[]): Period | undefined {
  const sorted = timestamps.filter(Number.isFinite).sort((a, b) => a - b);
  return sorted.length > 0 ? { from: sorted[0], to: sorted.at(-1)! } : undefined;
}
