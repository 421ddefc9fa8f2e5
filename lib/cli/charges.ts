// This file lists what a session has spent, from the same entries as pi's `/session`.

import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isReply, modelKey, modelOf } from "../session/messages.ts";

/** A charge is for one call of a model: a turn, a summary, a side request or the work of a tool. */
export interface Charge {
  entryId: string;
  /** The name has the form `provider/id`. */
  model: string;
  timestamp: number;
  /** Its input and output cost this many dollars. */
  cost: number;
}

/** A summary's or a tool's call names no model, so it counts for the model of the last reply. */
export function listCharges(entries: readonly SessionEntry[]): Charge[] {
  const charges: Charge[] = [];
  let lastModel = "";
  for (const entry of entries) {
    const usage = findUsage(entry);
    if (!usage) continue;
    if (isReply(entry)) lastModel = modelOf(entry.message);
    charges.push({
      entryId: entry.id,
      model: entry.type === "usage" ? modelKey({ provider: entry.provider, id: entry.model }) : lastModel,
      // The analysis dates a reply by its message too, so that `--since` leaves the same requests out of both.
      timestamp: isReply(entry) ? entry.message.timestamp : Date.parse(entry.timestamp),
      // A price in models.json that is not a number gives a cost that is not one either.
      cost: Number.isFinite(usage.cost?.total) ? usage.cost.total : 0,
    });
  }
  return charges;
}

function findUsage(entry: SessionEntry): Usage | undefined {
  if (entry.type === "message") return "usage" in entry.message ? entry.message.usage : undefined;
  return "usage" in entry ? entry.usage : undefined;
}
