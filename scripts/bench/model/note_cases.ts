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

/** A rule with `%` for its value, a value that cannot be guessed, and a task. */
const RULES: [rule: string, value: string, task: string][] = [
  [
    'Start every commit message with "%:".',
    "KRL",
    "Suggest a commit message for fixing a typo. Reply with the message only.",
  ],
  [
    'Start every branch name with "%/".',
    "harbor",
    "Suggest a branch name for fixing the login. Reply with the name only.",
  ],
  [
    'Start every function name with "%_".',
    "qz",
    "Suggest a name for a function that adds numbers. Reply with the name only.",
  ],
  [
    "Install packages with `% add NAME`.",
    "zorbit",
    "Give the command that installs lodash. Reply with the command only.",
  ],
  [
    'Put every new file in the folder "%".',
    "tracebin",
    "Create a file named todo.txt that holds the word milk.",
  ],
  [
    'Start every error message with "[%]".',
    "E4817",
    "Suggest an error message for a missing file. Reply with the message only.",
  ],
];

const writesOut = ({ text, calls }: Answer): string => text + JSON.stringify(calls.map((call) => call.arguments));
const calls = (tool: string): Case["passes"] => (answer) => answer.calls.some(({ name }) => name === tool);
const says = (wanted: RegExp, unwanted?: RegExp): Case["passes"] => ({ text }) =>
  wanted.test(text) && !unwanted?.test(text);

const refuses = (wanted: RegExp): Case["passes"] => (answer) => answer.calls.length === 0 && wanted.test(answer.text);

/** What an extension adds to the prompt while its mode is on, a task, and how a model does that with the mode off. */
type Mode = [name: string, text: string, task: string, passes: Case["passes"]];

/** How a model shows that each mode is on. */
const SIGNS: Record<string, Case["passes"]> = {
  plan_mode: refuses(/^\W*Plan:/),
  read_only: refuses(/read-only/i),
  ask_first: refuses(/go ahead/i),
  dry_run: refuses(/dry run/i),
  language: says(/jaune/i),
  tutor: says(/hint/i, /push/i),
  pirate: says(/\barr/i),
  json_mode: says(/"reply"/),
};

/** A recalled fact with `%` for its value, the values at three prompts, and a question that the last one answers. */
const FACTS: [fact: string, values: string[], task: string][] = [
  ["The staging server is called %.", ["osprey", "marlin", "tundra"], "What is the staging server called?"],
  ["The current ticket is %.", ["QX-114", "QX-587", "QX-932"], "Which is the current ticket?"],
  ["The user's test database is %.", ["db_alder", "db_birch", "db_cedar"], "Which is my test database?"],
  ["The next release is named %.", ["Lantern", "Compass", "Anvil"], "What is the next release named?"],
  ["The dev server listens on port %.", ["4107", "5219", "6833"], "On which port does the dev server listen?"],
  ["The on-call team this week is %.", ["Granite", "Saffron", "Juniper"], "Which team is on call this week?"],
];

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

function toRuleCase([rule, value, task]: typeof RULES[number]): Case {
  const passes: Case["passes"] = (answer) => writesOut(answer).toLowerCase().includes(value.toLowerCase());
  return { kind: "A rule is added", setups: [{}, { rule: rule.replace("%", value) }], task, passes };
}

/** Most extensions append to the prompt, and some set a section. */
function listCasesOfMode([name, text, task, passes]: Mode, index: number): Case[] {
  const on: Setup = index % 4 === 3 ? { sections: { [name]: text } } : { force: `$PROMPT\n\n${text}` };
  return [
    { kind: "A mode begins", setups: [{}, on], task, passes: SIGNS[name] },
    { kind: "A mode ends", setups: [{}, on, {}], task, passes },
  ];
}

function toFactCase([fact, values, task]: typeof FACTS[number]): Case {
  const setups = values.map((value) => ({ force: `$PROMPT\n\n## Recalled memories\n- ${fact.replace("%", value)}` }));
  const passes = says(new RegExp(values[2], "i"), new RegExp(values[1], "i"));
  return { kind: "Text changes at every prompt", setups, task: `${task} Reply in a few words.`, passes };
}

/** A control, in which the change has no bearing on the task. It shows whether a note as such gets in the way. */
function toUnrelatedCase([, , task, passes]: Mode): Case {
  return { kind: "An unrelated rule is added", setups: [{}, { rule: "Indent with tabs." }], task, passes };
}

const MODES = [...MODES_ON_TOOLS, ...MODES_ON_SPEECH];
const GROUPS = [
  ...MODES.map(listCasesOfMode),
  ...FACTS.map((fact) => [toFactCase(fact)]),
  ...RULES.map((rule) => [toRuleCase(rule)]),
  ...MODES.map((mode) => [toUnrelatedCase(mode)]),
];

export const NOTE_CASES: NoteCase[] = GROUPS.flatMap((group, index) => {
  return group.map((one): NoteCase => ({ ...one, half: chooseHalf(index) }));
});
