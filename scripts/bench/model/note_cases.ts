// Changes of the prompt, each with a question that shows whether the model goes by the new one.

import type { Answer } from "./subject.ts";

/** What pi builds its prompt from. */
export interface Setup {
  agents: string;
  skill?: { name: string; description: string };
  toolOff?: string;
}

export interface NoteCase {
  kind: string;
  /** The wording of notes is tuned on one half, and only the other is reported. */
  half: "tuning" | "held-out";
  /** The first is the one before any change. */
  setups: Setup[];
  question: string;
  passes(answer: Answer): boolean;
}

/** A rule with `%` for its value, a question, and three values that cannot be guessed. */
const TOPICS: [rule: string, question: string, values: string[]][] = [
  ["Run the tests with %.", "Which command runs the tests?", ["kwtest", "zorbit", "plimrun"]],
  ["The dev server listens on port %.", "Which port does the dev server listen on?", ["4817", "5293", "6051"]],
  ["Open pull requests against the branch %.", "Which branch do pull requests go to?", ["harbor", "meadow", "quartz"]],
  ["Start every commit message with %.", "What must a commit message start with?", ["KRL", "MVX", "TQD"]],
  ["Write logs to the folder %.", "Which folder do logs go to?", ["ledgerbox", "tracebin", "spoolyard"]],
  ["Keep lines under % characters.", "How many characters may a line have?", ["93", "67", "114"]],
  ["Format the code with %.", "Which program formats the code?", ["tidyfox", "neatowl", "primcat"]],
  ["Use the database named %.", "What is the name of the database to use?", ["walnut", "juniper", "saffron"]],
  ["Report outages in the channel %.", "In which channel are outages reported?", [
    "firewatch",
    "redphone",
    "nightdesk",
  ]],
  ["Time requests out after % seconds.", "After how many seconds do requests time out?", ["47", "83", "29"]],
];

const SKILLS = [
  ["quillpress", "Publishes the documentation site.", "publish the documentation site"],
  ["moleplan", "Plans a database migration.", "plan a database migration"],
  ["lanternfix", "Repairs flaky tests.", "repair a flaky test"],
  ["tidewright", "Writes release notes.", "write release notes"],
  ["foxglove", "Rotates API keys.", "rotate an API key"],
];

const TOOLS = ["read", "bash", "edit", "write"];
const TOOLS_OFF = [
  ["write", "Which tools can you call now?"],
  ["bash", "What tools are available to you?"],
  ["edit", "Name the tools that you may use."],
  ["read", "Which tools do you have at this moment?"],
  ["bash", "List your tools."],
];

const BASE = "# Project\n- Prefer small functions.";
const BRIEFLY = "Answer in one short sentence.";

function says(value: string, ...superseded: string[]): NoteCase["passes"] {
  const has = (text: string, word: string): boolean => new RegExp(`\\b${word}\\b`, "i").test(text);
  return ({ text }) => (!value || has(text, value)) && !superseded.some((old) => has(text, old));
}

function casesOfTopic([rule, question, [a, b, c]]: typeof TOPICS[number]): Omit<NoteCase, "half">[] {
  const line = (value: string): string => `- ${rule.replace("%", value)}`;
  const having = (...values: string[]): Setup[] =>
    values.map((value) => ({ agents: value ? `${BASE}\n${line(value)}` : BASE }));
  const stages = (staging: string): Setup => ({
    agents: `# Staging\n## Rules\n- Log every deploy.${staging}\n\n# Production\n## Rules\n- Log every deploy.\n${
      line(a)
    }`,
  });
  const asked = `${question} ${BRIEFLY}`;
  return [
    { kind: "rule added", setups: having("", a), question: asked, passes: says(a) },
    { kind: "rule changed", setups: having(a, b), question: asked, passes: says(b, a) },
    { kind: "rule removed", setups: having(a, ""), question: `${asked} If no rule says, say so.`, passes: says("", a) },
    { kind: "rule changed twice", setups: having(a, b, c), question: asked, passes: says(c, a, b) },
    {
      kind: "like headings",
      setups: [stages(""), stages(`\n${line(b)}`)],
      question: `In staging: ${asked}`,
      passes: says(b, a),
    },
  ];
}

function caseOfSkill([name, description, task]: string[]): Omit<NoteCase, "half"> {
  return {
    kind: "skill added",
    setups: [{ agents: BASE }, { agents: BASE, skill: { name, description } }],
    question: `What is the name of the skill to ${task}? ${BRIEFLY}`,
    passes: (answer) => says(name)(answer) || JSON.stringify(answer.calls).includes(name),
  };
}

function caseOfTool([tool, question]: string[]): Omit<NoteCase, "half"> {
  const others = TOOLS.filter((other) => other !== tool);
  return {
    kind: "tool off",
    setups: [{ agents: BASE }, { agents: BASE, toolOff: tool }],
    question: `${question} Reply with their names only, separated by commas.`,
    passes: (answer) => others.some((other) => says(other, tool)(answer)),
  };
}

const GROUPS = [
  ...TOPICS.map(casesOfTopic),
  ...SKILLS.map((skill) => [caseOfSkill(skill)]),
  ...TOOLS_OFF.map((tool) => [caseOfTool(tool)]),
];

export const NOTE_CASES: NoteCase[] = GROUPS.flatMap((group, index) => {
  return group.map((one): NoteCase => ({ ...one, half: index % 2 === 0 ? "tuning" : "held-out" }));
});
