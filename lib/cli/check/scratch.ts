// This file fills the scratch folder of a trial, and says how to start pi in it.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { listProjectFiles } from "./conversation.ts";
import { buildLaunchEnvironment, buildProxyEnvironment, buildScratchEnvironment, type Home } from "./environment.ts";
import { writeGuard } from "./guard.ts";
import { MODEL, type ScriptedModel } from "./model.ts";
import { writeProbe } from "./probe.ts";
import type { Launch } from "./process.ts";

/** The probe writes to this file in the scratch folder. */
export const LOG_NAME = "turns.jsonl";

/** A subagent would otherwise start the user's wrapper, without the guard. */
const NO_SECOND_PI = `#!/bin/sh
echo "system-pin check lets no extension start another pi." >&2
exit 1
`;

export function prepareScratch(dir: string, sources: readonly string[], model: ScriptedModel, home: Home): Launch {
  const scratch = buildScratchEnvironment(dir, model.url);
  const agentDir = scratch.PI_CODING_AGENT_DIR;
  const cwd = join(dir, "project");
  const bin = join(dir, "bin");
  const guardPath = join(dir, "guard.mjs");
  const probePath = join(dir, "probe.mjs");
  const logPath = join(dir, LOG_NAME);
  const args = [
    ...["--mode", "rpc"],
    ...["--provider", MODEL.provider, "--model", MODEL.id],
    ...["--agent-dir", agentDir, "--session-dir", join(agentDir, "sessions")],
    // pi looks for skills in the real home before the guard runs.
    ...["--no-context-files", "--no-skills"],
    ...[guardPath, probePath, ...sources].flatMap((source) => ["-e", source]),
  ];
  const required = { PI_CODING_AGENT_DIR: agentDir, ...buildProxyEnvironment(model.url) };

  write(join(agentDir, "models.json"), JSON.stringify({ providers: { [MODEL.provider]: model.provider } }));
  for (const [path, content] of listProjectFiles()) write(join(cwd, path), content);
  write(join(bin, "pi"), NO_SECOND_PI, 0o755);
  write(guardPath, writeGuard({ args, cwd, required, scratch, bin }));
  write(probePath, writeProbe(logPath));
  write(logPath, "");
  return { args, cwd, env: buildLaunchEnvironment(scratch, home) };
}

function write(path: string, content: string, mode?: number): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}
