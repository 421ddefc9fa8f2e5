// What keep tells the user about itself.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { idle, type Status, working } from "../host/status.ts";
import { modelKey } from "../session/messages.ts";
import { plural } from "../text.ts";
import { wireOf } from "../wire/apis.ts";
import type { Texts } from "./delivery.ts";
import { hasGivenUp, hasHazard, type Hazard, isBeingCut } from "./ledger/history.ts";
import { readLedger } from "./ledger/reader.ts";
import { MAX_NOTES_BYTES, measureNotes } from "./rules.ts";

const RETRY = "/system-pin refresh tries again.";

export function whyStandDown(model: Model<Api>, branch: readonly SessionEntry[]): string | undefined {
  if (model.api === "pi-virtual") return "a virtual model hides the real one";
  if (hasGivenUp(branch)) return `another extension undid its work. ${RETRY}`;
}

export function describeStatus(model: Model<Api> | undefined, branch: readonly SessionEntry[]): Status {
  if (!model) return working();
  const why = whyStandDown(model, branch);
  if (why) return idle(`stands down: ${why}`);
  if (hasHazard(branch, "prompt-edited")) {
    return idle("sends no notes: another extension edits the prompt on its way out");
  }
  if (hasHazard(branch, "note-removed")) return idle(`sends no notes: another extension removes them. ${RETRY}`);
  if (isBeingCut(branch, modelKey(model))) return idle("sends no notes: the server cuts old messages");

  const reading = readLedger(branch, modelKey(model));
  const ledger = reading.kind === "open" ? reading.ledger : undefined;
  const notes = ledger?.notes.filter(({ text }) => text) ?? [];
  const dropped = ledger?.told.dropped ?? [];
  const size = `${(measureNotes(notes) / 1000).toFixed(1)} of ${MAX_NOTES_BYTES / 1000} KB`;
  const facts = notes.length > 0 ? [`${plural(notes.length, "note")} on prompt changes (${size})`] : [];
  if (dropped.length > 0) facts.push(`${plural(dropped.length, "inactive tool")} still listed`);
  const late = ledger?.told.late.filter(({ name }) => !dropped.includes(name)) ?? [];
  if (late.length > 0) facts.push(`${plural(late.length, "tool")} called through call_tool`);
  if (!wireOf(model.api)) facts.push(`no adapter for ${model.api}`);
  return working(facts.join(", "));
}

/** An extension that edits the head while no note is out has undone nothing, and needs no notice. */
export function describeHazard(hazard: Hazard, { notes, showsBoth }: Texts): string | undefined {
  if (hazard === "tools-edited" || notes.length === 0) return undefined;
  if (hazard === "prompt-edited") {
    return `keep stands down for this session: another extension replaced the system prompt, or text in it. ${RETRY}`;
  }
  const loss = showsBoth ? "" : " This request may lack a change of prompt or tools; the next one has it.";
  return `keep stands down for this session: another extension removed its notes.${loss} ${RETRY}`;
}
