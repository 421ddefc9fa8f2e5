import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { HAZARD_ENTRY, listSealed } from "../session/entries.ts";
import { isCompaction, listSince } from "../session/messages.ts";

/** Whether the model's server has cut the conversation, which no compaction has shortened since. */
export function isCutting(branch: readonly SessionEntry[], model: string): boolean {
  const hazards = listSealed(listSince(branch, isCompaction), HAZARD_ENTRY);
  return hazards.some((hazard) => hazard.kind === "cut" && hazard.model === model);
}
