// This file holds the conversation that `check` plays, and the project that it works on.
//
// A pruner acts only once there are many large tool results, or many tokens. So eight of the twelve results have about
// 11,000 tokens, which is just under pi's limit for one. Pruners also look for a file that was read twice and for a call
// that failed, so there is one of each.

import type { ScriptedCall } from "../../wire/scripted.ts";

const JOBS = ["backup", "billing", "export", "import", "mail", "search"];
const LINES_PER_LOG = 700;

export interface Exchange {
  prompt: string;
  /** The scripted model makes this call, and then ends the run with a sentence. */
  call: ScriptedCall;
}

const read = (path: string): ScriptedCall => ({ name: "read", args: { path } });
const bash = (command: string): ScriptedCall => ({ name: "bash", args: { command } });
const write = (path: string, content: string): ScriptedCall => ({ name: "write", args: { path, content } });

export const CONVERSATION: readonly Exchange[] = [
  { prompt: "Why did the nightly backup run late?", call: read("logs/backup.log") },
  { prompt: "Which other jobs have a log?", call: bash("ls logs") },
  { prompt: "Look at the billing job.", call: read("logs/billing.log") },
  { prompt: "Was the export late too?", call: bash("cat logs/export.log") },
  { prompt: "Save a plan for the fix.", call: write("plan.md", "Start the jobs earlier.\n") },
  { prompt: "Does the plan help the import?", call: read("logs/import.log") },
  { prompt: "What does the schedule say?", call: read("schedule.txt") },
  { prompt: "Never mind. Go on with the mail job.", call: read("logs/mail.log") },
  { prompt: "Read the backup's log once more.", call: read("logs/backup.log") },
  { prompt: "And the search job?", call: read("logs/search.log") },
  { prompt: "Show me the plan.", call: read("plan.md") },
  { prompt: "Check it against the billing job.", call: bash("cat logs/billing.log") },
];

export function listProjectFiles(): [path: string, content: string][] {
  return JOBS.map((job) => [`logs/${job}.log`, writeLog(job)]);
}

function writeLog(job: string): string {
  const writeLine = (batch: number): string =>
    `The ${job} job finished batch ${batch} in ${batch * job.length % 97} seconds, with no errors.\n`;
  return Array.from({ length: LINES_PER_LOG }, (_, index) => writeLine(index + 1)).join("");
}
