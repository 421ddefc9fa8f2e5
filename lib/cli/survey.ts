// The account of many session files, read one at a time.

import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { InMemoryCredentialStore, InMemoryModelsStore } from "@earendil-works/pi-ai";
import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { AccountLine, Analysis, KnownModel } from "../analysis/types.ts";
import { analyzeSession } from "../core.ts";
import { sum } from "../numbers.ts";
import { readSessionFile } from "../session/file.ts";
import { modelKey } from "../session/messages.ts";
import { describeError, fileName } from "../text.ts";
import { totalByKind } from "../report/text/totals.ts";
import { judgeGain, type Verdict } from "./verdict.ts";

export interface SessionReport extends Omit<Analysis, "requests"> {
  path: string;
  requests: number;
  promptTokens: number;
  cachedTokens: number;
  /** In dollars. */
  promptCost: number;
  /** Lines and entries that were skipped. */
  damagedEntries: number;
}

export interface Survey {
  sessions: SessionReport[];
  account: AccountLine[];
  verdict: Verdict;
  unreadable: { path: string; why: string }[];
}

/** Files stay as they are. Folders give the `.jsonl` files in and below them. */
export function listSessionFiles(paths: readonly string[]): string[] {
  const files = paths.flatMap((path) => {
    if (!statSync(path).isDirectory()) return [path];
    const names = readdirSync(path, { recursive: true, encoding: "utf8" });
    return names.filter((name) => name.endsWith(".jsonl")).sort().map((name) => join(path, name));
  });
  return [...new Set(files.map((file) => resolve(file)))];
}

/** pi's catalogue with the user's models.json. It reads no credentials, asks no server and writes no file. */
export function loadModels(): Promise<ModelRuntime> {
  const stores = { credentials: new InMemoryCredentialStore(), modelsStore: new InMemoryModelsStore() };
  return ModelRuntime.create({ ...stores, refreshOnCreate: false });
}

export function survey(
  files: readonly string[],
  models: ReadonlyMap<string, KnownModel>,
  onFile: (done: number) => void,
): Survey {
  // By name, which holds the id of the session, since a folder may have been moved.
  const all = new Set(files.map(fileName));
  const sessions: SessionReport[] = [];
  const unreadable: Survey["unreadable"] = [];
  for (const [index, path] of files.entries()) {
    onFile(index);
    try {
      sessions.push(readReport(path, all, models));
    } catch (error) {
      unreadable.push({ path, why: describeError(error) });
    }
  }
  const items = sessions.flatMap(({ findings, overheads }) => [...findings, ...overheads]);
  return { sessions, account: totalByKind(items), verdict: judgeGain(items), unreadable };
}

function readReport(path: string, all: ReadonlySet<string>, models: ReadonlyMap<string, KnownModel>): SessionReport {
  const { header, entries, damagedLines } = readSessionFile(path);
  let damagedEntries = damagedLines;
  const { requests, ...analysis } = analyzeSession([header, ...entries], {
    findModel: (provider, id) => models.get(modelKey({ provider, id })),
    // A fork starts with a copy of its parent, which must not count twice.
    since: header.parentSession && all.has(fileName(header.parentSession)) ? Date.parse(header.timestamp) : undefined,
    onDamaged: () => damagedEntries++,
  });
  return {
    path,
    requests: requests.length,
    promptTokens: sum(requests, ({ promptTokens }) => promptTokens),
    cachedTokens: sum(requests, ({ cachedTokens }) => cachedTokens),
    promptCost: sum(requests, ({ cost }) => cost),
    damagedEntries,
    ...analysis,
  };
}
