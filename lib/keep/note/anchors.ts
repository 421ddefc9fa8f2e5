// Which message a note goes with. Notes are anchored to saved entries, but a request holds copies of their messages,
// without ids.

import { sameJson } from "../../json.ts";
import type { NoteData } from "../../session/entries.ts";
import { isReply, type Message } from "../../session/messages.ts";
import type { Turn } from "../turn.ts";

type Carrier = Extract<Message, { role: "user" | "custom" | "toolResult" }>;

interface Saved {
  id: string;
  message: Carrier;
  /** It came after the model's last reply, so no earlier request has it. */
  isNew: boolean;
}

/** Where a note may go besides a new prompt. */
interface Allowed {
  lastToolResult: boolean;
  oldPrompts: boolean;
}

export function isCarrier(message: Message | undefined): message is Carrier {
  return message?.role === "user" || message?.role === "custom" || message?.role === "toolResult";
}

/** Matches the saved messages that can carry a note with their copies in one request. It reads them on first use. */
export class Anchors {
  #saved?: Map<string, Saved>;
  #savedByTime?: Map<number, Saved[]>;
  #copiesByTime?: Map<number, [index: number, message: Message][]>;

  constructor(private readonly project: Turn["project"], private readonly messages: readonly Message[]) {}

  /** The position of an entry's message in the request, or -1 if it was left out or cannot be told from another. */
  locate(id: string): number {
    const target = this.#readSaved().get(id);
    if (!target) return -1;
    this.#savedByTime ??= Map.groupBy(this.#readSaved().values(), ({ message }) => message.timestamp);
    this.#copiesByTime ??= Map.groupBy(this.messages.entries(), ([, message]) => message.timestamp);

    const { role, content, timestamp } = target.message;
    const hasRole = (message: Message): boolean => message.role === role;
    const hasContent = (message: Message): boolean => isCarrier(message) && sameJson(message.content, content);
    let saved = this.#savedByTime.get(timestamp)!;
    let copies = this.#copiesByTime.get(timestamp) ?? [];
    // Content decides only if it must, because other extensions may have edited it.
    for (const isAlike of [hasRole, hasContent]) {
      saved = saved.filter(({ message }) => isAlike(message));
      copies = copies.filter(([, message]) => isAlike(message));
      if (saved.length === copies.length) return copies[saved.indexOf(target)][0];
    }
    return -1;
  }

  /** The entry for a note that follows the `earlier` ones, if any message in the request can carry it. */
  choose(earlier: readonly NoteData[], { lastToolResult, oldPrompts }: Allowed): string | undefined {
    const saved = [...this.#readSaved().values()];
    // Providers leave an empty message out, so a note in one would add a message.
    const prompts = saved.filter(({ message }) => message.role !== "toolResult" && message.content.length > 0);
    const newPrompts = prompts.filter(({ isNew }) => isNew);
    const result = saved.findLast(({ message }) => message.role === "toolResult");
    const candidates = [
      // The user's come first, because extensions filter out the messages that they add.
      ...newPrompts.filter(({ message }) => message.role === "user").reverse(),
      ...newPrompts,
      ...lastToolResult && result?.isNew ? [result] : [],
      ...oldPrompts ? prompts.toReversed() : [],
    ];
    const previous = earlier.findLast(({ anchor }) => anchor)?.anchor;
    const from = previous ? this.locate(previous) : 0;
    return candidates.find(({ id }) => this.locate(id) >= from)?.id;
  }

  /** Whether no other prompt of the user lies between two anchors. */
  inSuccessiveRuns(earlier: string | null, later: string | undefined): boolean {
    if (!earlier || !later) return false;
    const between = this.messages.slice(this.locate(earlier) + 1, this.locate(later));
    return !between.some(({ role }) => role === "user");
  }

  #readSaved(): Map<string, Saved> {
    if (this.#saved) return this.#saved;
    const entries = this.project();
    const lastReply = entries.findLastIndex(({ sourceEntry }) => isReply(sourceEntry));
    this.#saved = new Map();
    for (const [index, { sourceEntry: { id }, messages: [message] }] of entries.entries()) {
      if (isCarrier(message)) this.#saved.set(id, { id, message, isNew: index > lastReply });
    }
    return this.#saved;
  }
}
