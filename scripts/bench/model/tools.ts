// Does a model call a late tool through call_tool as well as it calls a declared one?

import { isDeepStrictEqual } from "node:util";
import type { Pi } from "../../../tests/support/pi.ts";
import { lines } from "../../../tests/support/samples.ts";
import { printTable } from "../table.ts";
import { formatScore, judgeScores, toScore } from "./score.ts";
import { type Answer, ask } from "./subject.ts";
import { TOOL_CASES, type ToolCase } from "./tool_cases.ts";
import type { Trial } from "./trial.ts";

const MAX_REPLY_TOKENS = 64;
/** keep relays a tool only where there is this much to read again. */
const files = { "project/AGENTS.md": lines(240) };
/** Under a forced prompt keep relays on any model, also on one that would take the tool in place. */
const orders = { force: "$PROMPT" };

export const toolsTrial: Trial = {
  requests: TOOL_CASES.length * 4,
  async run(subject, log) {
    const scores = [];
    for (const condition of ["declared", "relayed"]) {
      const parts = condition === "relayed" && ["keep", "lateTools"];
      await using pi = await subject.open({ parts, files, orders }, MAX_REPLY_TOKENS);
      const outcomes = [];
      for (const one of TOOL_CASES) {
        const answer = await converse(pi, one);
        if (parts && pi.saved("head").length !== 1) throw new Error("keep started a new head in place of relaying.");
        outcomes.push(isRight(answer, one));
        log({ tool: one.name, condition, passed: outcomes.at(-1), answer });
      }
      scores.push(toScore(outcomes));
    }
    const [declared, relayed] = scores;
    const verdict = judgeScores(declared, relayed, { passed: 0, total: declared.total });
    printTable(["Late tools", "Declared", "Relayed", "Within 10 points"], [[
      "The right call",
      ...scores.map(formatScore),
      verdict,
    ]]);
    if (verdict === "shows nothing") {
      console.log("\nThe model does not call even a declared tool, so this shows nothing.");
    }
    return verdict !== "missed";
  },
};

async function converse(pi: Pi, { name, prompt }: ToolCase): Promise<Answer> {
  await pi.newSession();
  await ask(pi, "What is 2 + 3? Reply with the number only.");
  await pi.tools({ on: [name] });
  return ask(pi, prompt);
}

/** The session holds the real call, however the model wrote it. */
function isRight({ calls }: Answer, { name, expected }: ToolCase): boolean {
  return calls.length === 1 && calls[0].name === name && isDeepStrictEqual(calls[0].arguments, expected);
}
