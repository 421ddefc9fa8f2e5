// From the requests of a trial to the breaks among them.

import { convertToLlm } from "@earendil-works/pi-coding-agent";
import { findBreak, readRequest } from "../../analysis/compare.ts";
import { type Cause, isInPrompt } from "../../session/cause.ts";
import { renderDifference } from "../../report/text/difference.ts";
import { describeCause } from "../../report/text/wording.ts";
import { WIRE } from "../../wire/scripted.ts";
import type { Trial } from "./trial.ts";

/** By the kind of cause. The first that fits counts. */
const INSTEAD: [RegExp, string][] = [
  [
    /^(section|forced-prompt)/,
    "Keep the system prompt the same. Return what changes as a `message` from before_agent_start.",
  ],
  [/^tool-choice|^thinking|^template|^cache-key/, "Set this option once, before the first request."],
  [/^tool/, "Declare all tools at the start, in words that stay the same. Block a call to forbid it."],
  [
    /^message-(unsaved|inserted)|^leading/,
    "Save the message, as before_agent_start's `message` does, so that it stays.",
  ],
  [/^message-reverted/, "Change a prompt in the `input` event, which saves the change."],
  [
    /^/,
    "Leave sent messages as they are. Shorten a tool's result before it is saved, and prune rarely and much at a time.",
  ],
];

/** The first break of one kind. */
export interface Breach {
  /** From 1. */
  request: number;
  /** How many requests have a break of this kind. */
  count: number;
  cause: Cause;
  description: string;
  /** A few lines around the first byte that differs, as in a unified diff. */
  difference: string[];
  /** What the extension's author can do instead. */
  advice: string;
  softenedByKeep: boolean;
}

/** Throws if no prompt could be compared with an earlier one. */
export function listBreaches({ turns, saved }: Trial): Breach[] {
  const requests = turns.map(({ payload }) => readRequest(WIRE, payload, payload));
  const breaches: Breach[] = [];
  let compared = 0;
  for (const [index, { epoch, startsRun, forced, base }] of turns.entries()) {
    const before = turns[index - 1];
    if (before?.epoch !== epoch) continue;
    if (startsRun) compared++;
    const [earlier, later] = requests.slice(index - 1);
    const listSaved = () => convertToLlm(saved);
    const clues = { forced: forced || before.forced, wasAnswered: true, customs: saved, listSaved };
    const found = findBreak(earlier, later, clues);
    if (!found) continue;
    const { cause } = found;
    breaches.push({
      request: index + 1,
      count: 1,
      cause,
      description: describeCause(cause),
      difference: renderDifference(...found.texts!),
      advice: INSTEAD.find(([kinds]) => kinds.test(cause.kind))![1],
      softenedByKeep: isInPrompt(cause) && startsRun && sparesOwnLines(base, earlier.sent.text, later.sent.text),
    });
  }
  if (compared === 0 && breaches.length === 0) {
    throw new Error("fewer than two prompts reached the scripted model in one conversation");
  }
  const byKind = Map.groupBy(breaches, ({ cause }) => cause.kind);
  return [...byKind.values()].map((all) => ({ ...all[0], count: all.length }));
}

/** keep moves an extension's text only while pi's own is there, and stays as it is. */
function sparesOwnLines(base: string, before: string, after: string): boolean {
  const own = base.split("\n").filter(Boolean);
  const [had, has] = [before, after].map((text) => new Set(text.split("\n")));
  const sent = own.filter((line) => had.has(line));
  return sent.length >= own.length / 2 && sent.every((line) => has.has(line));
}
