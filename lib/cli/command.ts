// This file runs the report on session files, with the arguments that cli.ts has parsed.

import { existsSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { InMemoryCredentialStore, InMemoryModelsStore } from "@earendil-works/pi-ai";
import { getAgentDir, ModelRuntime, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { KnownModel } from "../analysis/types.ts";
import { readPauseSettings, type Setup } from "../report/text/advice.ts";
import { modelKey } from "../session/messages.ts";
import { printable } from "../text.ts";
import { renderSurvey } from "./page/index.ts";
import { parseSince } from "./since.ts";
import { listSessionFiles, survey } from "./survey.ts";
import { printJson, printProblem, readWidth, showProgress } from "./terminal.ts";

export interface ReportFlags {
  json?: boolean;
  since?: string;
}

/** The models are those of pi's catalogue and models.json. This reads no credentials, asks no server and writes no file. */
export function loadModels(): Promise<ModelRuntime> {
  const stores = { credentials: new InMemoryCredentialStore(), modelsStore: new InMemoryModelsStore() };
  return ModelRuntime.create({ ...stores, refreshOnCreate: false });
}

/** The result is the exit code. */
export function runReport(wanted: readonly string[], flags: ReportFlags, runtime: ModelRuntime): number {
  const since = flags.since === undefined ? undefined : parseSince(flags.since, Date.now());
  const missing = wanted.find((path) => !existsSync(path));
  if (missing !== undefined) throw new Error(`Cannot read "${missing}": there is no such file or folder.`);

  const settings = SettingsManager.create(process.cwd());
  const paths = wanted.length > 0 ? wanted : [findSessionDir(settings)];
  const files = listSessionFiles(paths.filter((path) => existsSync(path)));
  const problem = runtime.getError();
  if (problem) printProblem(problem.replace(/\s+/g, " "));

  const knownModels = new Map(runtime.getModels().map((model) => [modelKey(model), model]));
  const onFile = (index: number): void => showProgress(`Reading session ${index + 1} of ${files.length}`);
  const result = survey(files, { knownModels, since, onFile });
  showProgress("");

  if (flags.json) {
    printJson(result);
  } else if (files.length === 0) {
    console.log(printable(`There are no sessions yet in ${paths.join(", ")}.`));
  } else {
    const isAllOlder = result.sessions.length === 0 && result.unreadable.length < files.length;
    if (isAllOlder) console.log(`No session has a request within --since ${flags.since}.`);
    const page = renderSurvey(result, readSetup(settings, knownModels), readWidth());
    if (page) console.log(page);
  }
  return files.length > 0 && result.unreadable.length === files.length ? 1 : 0;
}

/** This chooses the folder as pi does. */
function findSessionDir(settings: SettingsManager): string {
  // The variable is read as a setting, so that pi expands a tilde in it.
  const fromEnv = SettingsManager.inMemory({ sessionDir: process.env.PI_CODING_AGENT_SESSION_DIR });
  return fromEnv.getSessionDir() || settings.getSessionDir() || join(getAgentDir(), "sessions");
}

function readSetup(settings: SettingsManager, knownModels: ReadonlyMap<string, KnownModel>): Setup {
  return {
    ...readPauseSettings(settings.getGlobalSettings()),
    parts: { keep: "unknown", summary: "unknown", warm: "unknown" },
    findModel: (model) => knownModels.get(model),
    cacheWarming: settings.getCacheWarmingMode(),
    keepRecentTokens: settings.getGlobalSettings().compaction?.keepRecentTokens,
  };
}
