import { getCurrentSystemMessage, type SystemMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { sameJson } from "../json.ts";
import { isCompaction, isSystem, listPatches, type Message } from "../session/messages.ts";
import type { HeldChange } from "./pinned.ts";

/** Leaves the held section changes out of a request, also where pi has folded them into its head. */
export function holdChanges(
  messages: readonly Message[],
  branch: readonly SessionEntry[],
  held: readonly HeldChange[],
): Message[] {
  const byTimestamp = Map.groupBy(held, (change) => change.patch.timestamp);
  const strip = (patch: SystemMessage): SystemMessage[] =>
    withoutChanges(
      patch,
      byTimestamp.get(patch.timestamp)?.filter((change) => sameJson(change.patch.sections, patch.sections)) ?? [],
    );

  const [head, ...later] = messages.filter(isSystem);
  const folded = listFolded(later, branch);
  const isFolded = head !== undefined && sameHead(getCurrentSystemMessage(folded), head);
  const rebuilt = isFolded ? getCurrentSystemMessage(folded.flatMap(strip)) : undefined;
  return messages.flatMap<Message>((message) => {
    if (!isSystem(message)) return message;
    // The head is copied, because later handlers may edit it in place and its tools belong to the session.
    return message === head && rebuilt ? { ...structuredClone(rebuilt), timestamp: head.timestamp } : strip(message);
  });
}

function withoutChanges(patch: SystemMessage, changes: readonly HeldChange[]): SystemMessage[] {
  if (changes.length === 0) return [patch];
  const { sections = {}, ...rest } = patch;
  const kept = Object.entries(sections).filter(([name]) => !changes.some((change) => change.section === name));
  if (kept.length > 0) return [{ ...patch, sections: Object.fromEntries(kept) }];
  return rest.content.length || rest.toolsAdded?.length || rest.toolsRemoved?.length ? [rest] : [];
}

/** The patches that the request's head stands for: all of them, unless those since compaction are still in place. */
function listFolded(later: readonly SystemMessage[], branch: readonly SessionEntry[]): SystemMessage[] {
  const all = listPatches(branch);
  const timestamps = new Set(all.map((patch) => patch.timestamp));
  if (!later.some((patch) => timestamps.has(patch.timestamp))) return all;
  return listPatches(branch.slice(0, branch.findLastIndex(isCompaction) + 1));
}

function sameHead(a: SystemMessage | undefined, b: SystemMessage): boolean {
  return a !== undefined && sameJson([a.content, a.sections, a.toolsAdded], [b.content, b.sections, b.toolsAdded]);
}
