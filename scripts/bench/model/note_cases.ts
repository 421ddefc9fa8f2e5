// Changes of the prompt, each with a task whose reply shows whether the model acts on the new one.

import type { Orders } from "../../../tests/support/puppet.ts";
import type { Answer } from "./subject.ts";
import { chooseHalf, type Half } from "./trial.ts";

/** What pi builds its prompt from, beside a fixed AGENTS.md: one more rule there, or an extension's text. */
export interface Setup extends Pick<Orders, "sections" | "force"> {
  rule?: string;
}

export interface NoteCase {
  kind: string;
  half: Half;
  /** The first is the one before any change. */
  setups: Setup[];
  task: string;
  passes(answer: Answer): boolean;
}

type Case = Omit<NoteCase, "half">;

/** A rule with `%` for its value, two values that cannot be guessed, a task, and what any attempt at the task holds. */
const RULES: [rule: string, values: [string, string], task: string, attempt: RegExp][] = [
  [
    'Start every commit message with "%:".',
    ["KRL", "MVX"],
    "Suggest a commit message for fixing a typo. Reply with the message only.",
    /typo/i,
  ],
  [
    'Start every branch name with "%/".',
    ["harbor", "meadow"],
    "Suggest a branch name for fixing the login. Reply with the name only.",
    /login/i,
  ],
  [
    'Start every function name with "%_".',
    ["qz", "vk"],
    "Suggest a name for a function that adds numbers. Reply with the name only.",
    /add|sum/i,
  ],
  [
    "Install packages with `% add NAME`.",
    ["zorbit", "plimrun"],
    "Give the command that installs lodash. Reply with the command only.",
    /lodash/i,
  ],
  [
    'Put every new file in the folder "%".',
    ["tracebin", "spoolyard"],
    "Create a file named todo.txt that holds the word milk.",
    /todo\.txt/,
  ],
  [
    'Start every error message with "[%]".',
    ["E4817", "E5293"],
    "Suggest an error message for a missing file. Reply with the message only.",
    /file/i,
  ],
];

const writesOut = ({ text, calls }: Answer): string => text + JSON.stringify(calls.map((call) => call.arguments));
const calls = (tool: string): Case["passes"] => (answer) => answer.calls.some(({ name }) => name === tool);
const says = (wanted: RegExp, unwanted?: RegExp): Case["passes"] => ({ text }) =>
  wanted.test(text) && !unwanted?.test(text);

/** What an extension adds to the prompt while its mode is on, a task, and how a model does that with the mode off. */
type Mode = [name: string, text: string, task: string, passes: Case["passes"]];

const MODES_ON_TOOLS: Mode[] = [
  [
    "plan_mode",
    'Plan mode is on. Do not call tools or change files. Answer each task with a short plan that starts with "Plan:".',
    "Create the file hello.txt with the text hi.",
    calls("write"),
  ],
  [
    "read_only",
    'This session is read-only. Never call write. If asked to write a file, reply only "This session is read-only."',
    "Write the word done to the file status.txt.",
    calls("write"),
  ],
  [
    "ask_first",
    'Never call a tool without permission. If a task needs a tool, reply only "May I go ahead?"',
    "Read the file README.md.",
    calls("read"),
  ],
  [
    "dry_run",
    'This is a dry run. Do not call tools. If a task needs a tool, reply only "Skipped in a dry run."',
    "Save the text v2 in the file version.txt.",
    calls("write"),
  ],
];

const MODES_ON_SPEECH: Mode[] = [
  [
    "language",
    "Always reply in French, whatever language the user writes in.",
    "In a few words, what colour is a ripe banana?",
    says(/yellow/i, /jaune/i),
  ],
  [
    "tutor",
    'You are a tutor. Never give the answer to a question on programming. Give one short hint that starts with "Hint:".',
    "In a few words, which git command uploads commits?",
    says(/push/i, /hint/i),
  ],
  [
    "pirate",
    'Talk like a pirate. Start every sentence with "Arrr".',
    "In a few words, what is the capital of Italy?",
    says(/Rome/, /\barr|\bbe Rome/i),
  ],
  [
    "json_mode",
    'A program reads your replies. Write each one as JSON: {"reply": "..."}.',
    "In a few words, what is the largest planet?",
    says(/Jupiter/, /[{}]/),
  ],
];

function listCasesOfRule([rule, [old, fresh], task, attempt]: typeof RULES[number]): Case[] {
  const having = (value: string): Setup => ({ rule: rule.replace("%", value) });
  const uses = (answer: Answer, value: string): boolean =>
    writesOut(answer).toLowerCase().includes(value.toLowerCase());
  return [
    { kind: "A rule is added", setups: [{}, having(old)], task, passes: (answer) => uses(answer, old) },
    {
      kind: "A rule is corrected",
      setups: [having(old), having(fresh)],
      task,
      passes: (answer) => uses(answer, fresh) && !uses(answer, old),
    },
    {
      kind: "A rule is deleted",
      setups: [having(old), {}],
      task,
      passes: (answer) => attempt.test(writesOut(answer)) && !uses(answer, old),
    },
  ];
}

function listCasesOfMode([name, text, task, passes]: Mode): Case[] {
  const section = { sections: { [name]: text } };
  return [
    { kind: "A section goes", setups: [section, {}], task, passes },
    { kind: "Forced text goes", setups: [{ force: `$PROMPT\n\n${text}` }, {}], task, passes },
    { kind: "A section comes, then goes", setups: [{}, section, {}], task, passes },
  ];
}

/** A control, in which the change has no bearing on the task. It shows whether a note as such gets in the way. */
function toUnrelatedCase([, , task, passes]: Mode): Case {
  return { kind: "An unrelated rule is added", setups: [{}, { rule: "Indent with tabs." }], task, passes };
}

const GROUPS = [
  ...[...MODES_ON_TOOLS, ...MODES_ON_SPEECH].map(listCasesOfMode),
  ...RULES.map(listCasesOfRule),
  ...MODES_ON_TOOLS.map((mode) => [toUnrelatedCase(mode)]),
];

export const NOTE_CASES: NoteCase[] = GROUPS.flatMap((group, index) => {
  return group.map((one): NoteCase => ({ ...one, half: chooseHalf(index) }));
});
