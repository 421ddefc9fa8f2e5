// Does a model call a late tool through call_tool as well as it calls a declared one?

import { isDeepStrictEqual } from "node:util";
import type { Options, Pi } from "../../../tests/support/pi.ts";
import { printTable } from "../table.ts";
import { compare, formatScore, isBehind } from "./score.ts";
import { type Answer, ask, OPENER, type Subject } from "./subject.ts";
import type { ToolCase } from "./tool_cases.ts";
import type { Log, Trial } from "./trial.ts";

/** Room for a few sentences and then a whole call. */
const MAX_REPLY_TOKENS = 160;
/** `bash` could do most of the tasks too, so calling it would not be wrong. */
const TOOLS = ["read"];
/** keep relays only where about 16,000 characters would be read again. Spaces make up that length in few tokens. */
const files = { "project/AGENTS.md": `# Project\n${" ".repeat(16_000)}\n- Prefer small functions.` };
/** Under a forced prompt keep relays on any model, also on one that would take the tool in place. */
const orders = { force: "$PROMPT" };

export function toolsTrial(cases: ToolCase[]): Trial {
  return { requests: cases.length * 4, run: (subject, log) => run(cases, subject, log) };
}

async function run(cases: ToolCase[], subject: Subject, log: Log): Promise<boolean> {
  const declared = await runCases(cases, subject, { parts: false }, log);
  const relayed = await runCases(cases, subject, { parts: ["keep", "lateTools"], insist: ["lateTools"] }, log);
  const outcomes = declared.map((alone, index) => ({ alone, ours: relayed[index], untold: false }));
  const row = ["The right call", formatScore(declared), formatScore(relayed), compare(outcomes)];
  printTable(["Late tools", "Declared", "Relayed", "Verdict"], [row]);
  return !isBehind(outcomes);
}

async function runCases(cases: ToolCase[], subject: Subject, options: Options, log: Log): Promise<boolean[]> {
  await using pi = await subject.open({ ...options, files, orders }, TOOLS, MAX_REPLY_TOKENS);
  const relayed = options.parts !== false;
  const passes = [];
  for (const one of cases) {
    const answer = await converse(pi, one);
    if (relayed && !wasRelayed(pi, one)) throw new Error("keep started a new head in place of relaying.");
    passes.push(isRight(answer, one));
    log({ tool: one.name, relayed, passed: passes.at(-1), answer });
  }
  return passes;
}

async function converse(pi: Pi, { name, prompt }: ToolCase): Promise<Answer> {
  await pi.newSession();
  await ask(pi, OPENER);
  await pi.tools({ on: [name] });
  return ask(pi, prompt);
}

function wasRelayed(pi: Pi, { description }: ToolCase): boolean {
  return JSON.stringify(pi.saved("note")).includes(description);
}

/** The session holds the real call, however the model wrote it. */
function isRight({ calls }: Answer, { name, expected }: ToolCase): boolean {
  return calls.length === 1 && calls[0].name === name && isDeepStrictEqual(calls[0].arguments, expected);
}
