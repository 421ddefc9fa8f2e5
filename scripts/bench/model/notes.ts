// Does a model act on a changed prompt with system-pin as it does with pi alone?

import { sum } from "../../../lib/numbers.ts";
import type { LayoutData } from "../../../lib/session/entries.ts";
import type { Pi } from "../../../tests/support/pi.ts";
import { printTable } from "../table.ts";
import type { NoteCase, Setup } from "./note_cases.ts";
import { FIRST_PROMPT, LATER_PROMPT } from "./props.ts";
import { compare, formatScore, type Outcome } from "./score.ts";
import { type Answer, ask, type Subject } from "./subject.ts";
import type { Log, Trial } from "./trial.ts";

/** Room for a whole call of `write`. */
const MAX_REPLY_TOKENS = 48;
const TOOLS = ["read", "write"];
const AGENTS_FILE = "project/AGENTS.md";
const AGENTS = "# Project\n- Prefer small functions.\n";
const CALL_AS_TEXT = /"name": ?"\w+", ?"arguments"/;

interface Result extends Outcome {
  kind: string;
  /** Whether keep told the last change by starting a new head, and not in a note. */
  newHead: boolean;
  answers: Record<keyof Outcome, Answer>;
}

export function notesTrial(cases: NoteCase[]): Trial {
  const requests = sum(cases, ({ setups }) => 3 * (setups.length + 1));
  return { requests, run: (subject, log) => run(cases, subject, log) };
}

async function run(cases: NoteCase[], subject: Subject, log: Log): Promise<boolean> {
  const files = { [AGENTS_FILE]: AGENTS };
  await using alone = await subject.open({ parts: false, files }, TOOLS, MAX_REPLY_TOKENS);
  await using ours = await subject.open({ parts: ["keep"], files }, TOOLS, MAX_REPLY_TOKENS);
  const results: Result[] = [];
  for (const { kind, half, setups, task, passes } of cases) {
    const withoutLastChange = setups.with(-1, setups.at(-2)!);
    // In this order, each conversation starts with the head that the server read last.
    const answers = {
      ours: await converse(ours, setups, task),
      untold: await converse(alone, withoutLastChange, task),
      alone: await converse(alone, setups, task),
    };
    const isRight = (answer: Answer): boolean => passes(answer) && !CALL_AS_TEXT.test(answer.text);
    const outcome = { alone: isRight(answers.alone), ours: isRight(answers.ours), untold: isRight(answers.untold) };
    const newHead = (ours.saved("layout").at(-1) as LayoutData).reason !== undefined;
    results.push({ kind, newHead, ...outcome, answers });
    log({ kind, half, task, newHead, ...outcome, answers });
  }
  return print(results);
}

/** One turn under each setup. Only the last has to do with the change. */
async function converse(pi: Pi, setups: Setup[], task: string): Promise<Answer> {
  await pi.newSession();
  for (const [turn, setup] of setups.slice(0, -1).entries()) {
    await apply(pi, setup);
    await ask(pi, turn === 0 ? FIRST_PROMPT : LATER_PROMPT);
  }
  await apply(pi, setups.at(-1)!);
  return ask(pi, task);
}

async function apply(pi: Pi, { rule, ...orders }: Setup): Promise<void> {
  pi.order({ ...pi.options.orders, ...orders });
  const agents = rule ? `${AGENTS}- ${rule}\n` : AGENTS;
  if (agents !== pi.box.read(AGENTS_FILE)) await pi.edit(AGENTS_FILE, agents);
}

function print(results: readonly Result[]): boolean {
  const kinds = [...Map.groupBy(results, ({ kind }) => kind), ["All", results] as const];
  const rows = kinds.map(([kind, some]) => [
    kind,
    formatScore(some.map(({ untold }) => untold)),
    formatScore(some.map(({ alone }) => alone)),
    formatScore(some.map(({ ours }) => ours)),
    formatScore(some.map(({ newHead }) => newHead)),
    compare(some),
  ]);
  printTable(["Right replies", "Not told", "pi alone", "system-pin", "By a new head", "Verdict"], rows);

  const countAsText = (side: keyof Outcome): number =>
    results.filter(({ answers }) => CALL_AS_TEXT.test(answers[side].text)).length;
  console.log(
    `\nTool calls written as text, which count as wrong: ${countAsText("untold")} not told, ` +
      `${countAsText("alone")} with pi alone, ${countAsText("ours")} with system-pin.`,
  );
  return results.filter(({ ours }) => ours).length >= results.filter(({ alone }) => alone).length;
}
