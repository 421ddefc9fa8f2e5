// The scenarios that the smoke run and the benchmark share with the tests.

import { connectMcpServer, mcpFiles } from "./mcp.ts";
import { call, type Pi, use } from "./pi.ts";
import { AGENTS_MD, lines, skill, TOOL_OUTPUT } from "./samples.ts";
import { charactersRead, type Request } from "./request.ts";

export interface Task {
  name: string;
  change(pi: Pi): unknown;
  /** What the model must read in the task's first request. */
  news: string;
}

const edited = AGENTS_MD.replace("Rule 200:", "Rule 200, use tabs:");

/** A working day has 12 tasks. Each but the first comes after one of these changes. */
export const TASKS: Task[] = [
  { name: "AGENTS.md edited", change: (pi) => pi.edit("project/AGENTS.md", edited), news: "use tabs" },
  {
    name: "skill added",
    change: (pi) => pi.edit("agent/skills/deploy/SKILL.md", skill("deploy")),
    news: "Explains how to deploy.",
  },
  { name: "MCP server connects late", change: connectMcpServer, news: "Finds tickets by number." },
  { name: "section added", change: (pi) => pi.order({ sections: { clock: "It is 10:00." } }), news: "It is 10:00." },
  { name: "section changes", change: (pi) => pi.order({ sections: { clock: "It is 11:00." } }), news: "It is 11:00." },
  { name: "tool switched off", change: (pi) => pi.tools({ off: ["write"] }), news: '"write" is not available' },
  { name: "tool switched on", change: (pi) => pi.tools({ on: ["write"] }), news: "- write:" },
  { name: "prompt forced", change: (pi) => pi.order({ force: "$PROMPT\n\nMood: calm." }), news: "Mood: calm." },
  { name: "forced prompt changes", change: (pi) => pi.order({ force: "Mood: keen.\n$PROMPT" }), news: "Mood: keen." },
  { name: "project moved", change: (pi) => pi.moveProject("elsewhere"), news: "/elsewhere" },
  {
    name: "AGENTS.md edited again",
    change: (pi) => pi.edit("elsewhere/AGENTS.md", `${edited}\nRun the tests.`),
    news: "Run the tests.",
  },
];

export const DAY_FILES = { "project/AGENTS.md": AGENTS_MD, ...mcpFiles("deferred", { late: true }) };

/** Each task is a prompt, a tool call with about 7 KB of output, and an answer: two requests. */
export async function workDay(pi: Pi, changes = true): Promise<void> {
  for (const [i, task] of [undefined, ...TASKS].entries()) {
    if (changes) await task?.change(pi);
    const log = pi.box.write("log.txt", lines(140, `Task ${i} line`));
    await pi.prompt(`Do task ${i}.`, call("read", { path: log }));
  }
}

/** What a cache had to read after the first request, over what a day without changes, `calm`, added. */
export function rereadRatio(requests: Request[], calm: Request[]): number {
  return charactersRead(requests) / charactersRead(calm);
}

/** Four requests: a user's prompt, two turns that an extension starts, and another prompt. */
export async function wakeUp(pi: Pi, opening = TOOL_OUTPUT): Promise<void> {
  pi.order({ sections: { memory: "The user likes short answers." } });
  await pi.prompt(opening);
  await pi.wake();
  await pi.prompt();
}

/** Three requests on a self-hosted model: two prompts, and the summary of a compaction. */
export async function compactOnce(pi: Pi): Promise<void> {
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  await pi.compact();
}

/** Three requests: a prompt, the result of a tool that switches on a small one, and the result of that. */
export async function loadTool(pi: Pi, opening = TOOL_OUTPUT): Promise<void> {
  await pi.prompt(opening, call("work", { on: ["ls"] }), use("ls"));
}
