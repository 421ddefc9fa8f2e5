// The scenarios that the smoke run and the benchmark share with the tests.

import { renameSync } from "node:fs";
import { connectMcpServer, mcpFiles } from "./mcp.ts";
import { call, type Pi } from "./pi.ts";
import { AGENTS_MD, lines, skill, TOOL_OUTPUT } from "./samples.ts";
import { charactersRead, type Request } from "./request.ts";

export interface Task {
  name: string;
  change(pi: Pi): unknown;
  /** What the model must read in the task's first request. */
  news: string;
  /** What the provider reads again: nothing, the run since a note that is taken out, or all, as with pi alone. */
  rereads: "nothing" | "last run" | "all";
}

const added = `${AGENTS_MD}\nUse tabs.`;

/** An extension that recalls 1.5 KB for a prompt. */
const recall = (topic: string) => (pi: Pi) => pi.order({ sections: { recalled: lines(30, topic) } });

/** Quits, renames the project's folder, and goes on with the conversation there. */
function moveProject(pi: Pi): Promise<void> {
  return pi.restart({}, () => {
    renameSync(pi.box.cwd, pi.box.path("elsewhere"));
    pi.box.cwd = pi.box.path("elsewhere");
    pi.rewrite(([header]) => Object.assign(header, { cwd: pi.box.cwd }));
  });
}

/** A working day has 12 tasks. Each but the first comes after one of these changes. */
export const TASKS: Task[] = [
  { name: "rule added", change: (pi) => pi.edit("project/AGENTS.md", added), news: "Use tabs.", rereads: "nothing" },
  {
    name: "skill added",
    change: (pi) => pi.edit("agent/skills/deploy/SKILL.md", skill("deploy")),
    news: "Explains how to deploy.",
    rereads: "nothing",
  },
  {
    name: "rule overwritten",
    change: (pi) => pi.edit("project/AGENTS.md", added.replace("Rule 200:", "Rule 200, be brief:")),
    news: "be brief",
    rereads: "all",
  },
  { name: "tool switched off", change: (pi) => pi.tools({ off: ["write"] }), news: "- edit:", rereads: "all" },
  { name: "tool switched on", change: (pi) => pi.tools({ on: ["write"] }), news: "- write:", rereads: "all" },
  { name: "project moved", change: moveProject, news: "/elsewhere", rereads: "all" },
  { name: "MCP server connects late", change: connectMcpServer, news: "Finds tickets by number.", rereads: "all" },
  { name: "memories recalled", change: recall("Build"), news: "Build 29", rereads: "nothing" },
  { name: "other memories", change: recall("Style"), news: "Style 29", rereads: "last run" },
  { name: "other memories again", change: recall("Tests"), news: "Tests 29", rereads: "last run" },
  { name: "no memories", change: (pi) => pi.order({}), news: "Use tabs.", rereads: "last run" },
];

/** What each task's first request has read again, in the words of `TASKS`. */
export function listRereads(requests: Request[]): Task["rereads"][] {
  return TASKS.map((_task, index) => {
    const [runBefore, lastRun, first] = [2 * index - 1, 2 * index + 1, 2 * index + 2].map((at) => requests[at]);
    if (first.bytes.startsWith(lastRun.bytes)) return "nothing";
    const isRewound = runBefore && sameItems(first, lastRun, runBefore.items.length) && first.head === lastRun.head;
    return isRewound ? "last run" : "all";
  });
}

function sameItems(a: Request, b: Request, count: number): boolean {
  return a.bytes.split("\n", 2 + count).join() === b.bytes.split("\n", 2 + count).join();
}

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
