// This file runs keep on a row of system prompts, without pi.

import assert from "node:assert/strict";
import { Arranger } from "../../lib/keep/arrange.ts";
import { BasePrompt } from "../../lib/pi/prompt.ts";
import { completions } from "../../lib/wire/chat.ts";
import { branchOf, deepFreeze, user } from "../support/entries.ts";
import { findMisplaced } from "../support/moves.ts";
import { Request } from "../support/request.ts";

export const BASE = "You are pi.\n\n<cwd>\n/project\n</cwd>";
const NO_LIMITS = { maxRepeatedChars: Infinity, repeatCost: 0, resumesBeforeNote: true };

/** Plays one request for each prompt. Each is given the layout of the one before, as `damage` leaves it. */
export function play(prompts, damage = (last) => last) {
  const arranger = new Arranger();
  const messages = [];
  let last;
  return prompts.map((prompt, index) => {
    messages.push(...index > 0 ? [{ role: "assistant", content: "ok" }] : [], {
      role: "user",
      content: `Task ${index}.`,
    });
    const content = Array.isArray(prompt) ? prompt.map((text) => ({ type: "text", text })) : prompt;
    const wanted = deepFreeze({ model: "m", messages: [{ role: "system", content }, ...messages] });
    const branch = branchOf(user(0, `Task ${index}.`));
    const situation = {
      wire: completions,
      model: "m",
      branch,
      base: new BasePrompt(BASE, 0),
      ownPrompt: 0,
      limits: NO_LIMITS,
      last: last && damage(last),
    };
    const { payload, layout } = arranger.arrange(wanted, situation);
    last = layout;
    const [ours, alone] = [payload, wanted].map((body) => new Request(JSON.stringify(body)));
    assert.equal(findMisplaced(ours, alone), undefined);
    return { ours, alone, layout };
  });
}

export const noteOf = (before, after) => {
  const [first, second] = play([before, after].map((text) => `${BASE}\n\n${text}`));
  assert.equal(second.ours.head, first.ours.head);
  return second.ours.newest.replace("\n\nTask 1.", "");
};
