// Asks a real model whether notes and summaries work on it. A program scores every answer.

import { appendFileSync } from "node:fs";
import process from "node:process";
import { parseArgs } from "node:util";
import { sum } from "../../../lib/numbers.ts";
import { NOTE_CASES } from "./note_cases.ts";
import { notesTrial } from "./notes.ts";
import { checkSubject, startSubject } from "./subject.ts";
import { summariesTrial } from "./summaries.ts";
import type { Half, Trial } from "./trial.ts";

const USAGE = "Usage: deno task bench model FILE.gguf|PROVIDER/ID [--only notes|summaries]… " +
  "[--half tuning|held-out] [--template FILE] [--log FILE] [--yes]";

export async function benchModel(args: string[]): Promise<void> {
  const { values, positionals: [name, ...extra] } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      only: { type: "string", multiple: true },
      half: { type: "string" },
      template: { type: "string" },
      log: { type: "string" },
      yes: { type: "boolean" },
    },
  });
  const isChosen = ({ half }: { half: Half }): boolean => half === (values.half ?? half);
  const cases = NOTE_CASES.filter(isChosen);
  const all = new Map<string, Trial>([
    ["notes", notesTrial(cases)],
    ["summaries", summariesTrial],
  ]);
  const names = values.only ?? [...all.keys()];
  if (!name || extra.length > 0 || cases.length === 0 || !names.every((one) => all.has(one))) throw new Error(USAGE);
  checkSubject(name);

  const trials = names.map((one) => all.get(one)!);
  console.log(`This makes up to ${sum(trials, ({ requests }) => requests)} requests to ${name}.`);
  // A provider may charge for them.
  if (!name.endsWith(".gguf") && !values.yes && !confirm("Go on?")) {
    throw new Error("Nothing was sent. --yes skips the question.");
  }

  const log = (line: object): void => values.log ? appendFileSync(values.log, JSON.stringify(line) + "\n") : undefined;
  await using subject = await startSubject(name, values.template);
  for (const trial of trials) {
    if (!await trial.run(subject, log)) process.exitCode = 1;
  }
}
