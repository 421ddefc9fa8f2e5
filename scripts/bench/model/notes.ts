// Does a model follow a note as it follows the head?

import { rmSync } from "node:fs";
import { sum } from "../../../lib/numbers.ts";
import type { Pi } from "../../../tests/support/pi.ts";
import { printTable } from "../table.ts";
import type { NoteCase, Setup } from "./note_cases.ts";
import { formatScore, judgeScores, type Score, toScore } from "./score.ts";
import { ask, type Subject } from "./subject.ts";
import type { Trial } from "./trial.ts";

const CONDITIONS = ["head", "note", "untold"] as const;
type Condition = typeof CONDITIONS[number];

const MAX_REPLY_TOKENS = 32;
const [OPENER, BETWEEN, ...LATER] = ["2 + 3", "4 + 4", "9 - 2", "3 * 3"].map((term) =>
  `What is ${term}? Reply with the number only.`
);

interface Outcome {
  kind: string;
  condition: Condition;
  atOnce: boolean;
  later: boolean;
}

export function notesTrial(cases: NoteCase[]): Trial {
  const requests = sum(cases, ({ setups }) => CONDITIONS.length * (setups.length + LATER.length + 1));
  return { requests, run: (subject, log) => run(cases, subject, log) };
}

async function run(cases: NoteCase[], subject: Subject, log: (line: object) => void): Promise<boolean> {
  await using alone = await subject.open({ parts: false }, MAX_REPLY_TOKENS);
  await using ours = await subject.open({ parts: ["keep"] }, MAX_REPLY_TOKENS);
  const outcomes: Outcome[] = [];
  for (const one of cases) {
    for (const condition of CONDITIONS) {
      const { kind, half, question, passes } = one;
      const answers = await converse(condition === "note" ? ours : alone, one, condition);
      const [atOnce, later] = answers.map(passes);
      outcomes.push({ kind, condition, atOnce, later });
      log({ kind, half, question, condition, atOnce, later, answers });
    }
  }
  return print(outcomes);
}

/** Asks right after the change, then goes back and asks some turns after it, so that neither answer sways the other. */
async function converse(pi: Pi, { setups, question }: NoteCase, condition: Condition) {
  const [first, ...changes] = condition === "untold" ? setups.map(() => setups[0]) : setups;
  await pi.newSession();
  await apply(pi, first);
  await ask(pi, OPENER);
  for (const change of changes.slice(0, -1)) {
    await apply(pi, change);
    await ask(pi, BETWEEN);
  }
  await apply(pi, changes.at(-1)!);
  const atOnce = await ask(pi, question);

  await pi.tree(question);
  await apply(pi, changes.at(-1)!);
  for (const prompt of LATER) await ask(pi, prompt);
  const later = await ask(pi, question);
  if (condition === "note" && pi.saved("head").length !== 1) {
    throw new Error("keep started a new head in place of a note.");
  }
  return [atOnce, later];
}

async function apply(pi: Pi, { agents, skill, toolOff }: Setup): Promise<void> {
  rmSync(pi.box.path("agent/skills"), { recursive: true, force: true });
  if (skill) {
    pi.box.write(
      `agent/skills/${skill.name}/SKILL.md`,
      `---\nname: ${skill.name}\ndescription: ${skill.description}\n---\n`,
    );
  }
  await pi.edit("project/AGENTS.md", agents);
  if (toolOff) await pi.tools({ off: [toolOff] });
}

function print(outcomes: readonly Outcome[]): boolean {
  const scores = (some: readonly Outcome[], pick: (outcome: Outcome) => boolean[]): Score[] =>
    CONDITIONS.map((condition) => toScore(some.filter((outcome) => outcome.condition === condition).flatMap(pick)));
  const timings: [name: string, Score[]][] = [
    ["At once", scores(outcomes, ({ atOnce }) => [atOnce])],
    ["Later", scores(outcomes, ({ later }) => [later])],
  ];
  const verdicts = timings.map(([, [head, note, untold]]) => judgeScores(head, note, untold));
  const header = ["In the head", "In a note", "Not told"];
  printTable(
    ["Notes, asked", ...header, "Within 10 points"],
    timings.map(([name, all], i) => [name, ...all.map(formatScore), verdicts[i]]),
  );

  const byKind = [...Map.groupBy(outcomes, ({ kind }) => kind)].map(([kind, some]) => {
    return [
      kind,
      ...scores(some, ({ atOnce, later }) => [atOnce, later]).map(({ passed, total }) => `${passed}/${total}`),
    ];
  });
  printTable(["Both answers, by change", ...header], byKind);
  if (verdicts.includes("shows nothing")) {
    console.log(
      "\nThe model does no better with the change in the head than when not told, so that row shows nothing.",
    );
  }
  return !verdicts.includes("missed");
}
