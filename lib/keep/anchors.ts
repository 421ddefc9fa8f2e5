// Notes are anchored to saved entries, but a request holds copies of their messages, without ids.

import { type SessionEntry, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import { isReply, type Message, sameJson } from "../messages.ts";

type Carrier = Extract<Message, { role: "user" | "custom" | "toolResult" }>;

export interface Anchor {
  id: string;
  /** The position of its message in the request. */
  index: number;
}

interface Saved {
  id: string;
  message: Carrier;
  /** It came after the model's last reply, so no earlier request has it. */
  fresh: boolean;
}

function isCarrier(message: Message): message is Carrier {
  return message.role === "user" || message.role === "custom" || message.role === "toolResult";
}

/** Matches the saved messages of a branch with those of one request. */
export class Anchors {
  readonly #messages: readonly Message[];
  readonly #saved: Saved[] = [];
  readonly #savedById = new Map<string, Saved>();
  readonly #savedByTime: Map<number, Saved[]>;
  readonly #indexesByTime: Map<number, number[]>;

  constructor(branch: readonly SessionEntry[], messages: readonly Message[]) {
    const lastReply = branch.findLastIndex(isReply);
    branch.forEach((entry, index) => {
      const [message] = sessionEntryToContextMessages(entry);
      if (!message || !isCarrier(message)) return;
      const saved = { id: entry.id, message, fresh: index > lastReply };
      this.#saved.push(saved);
      this.#savedById.set(entry.id, saved);
    });
    this.#messages = messages;
    this.#savedByTime = Map.groupBy(this.#saved, ({ message }) => message.timestamp);
    this.#indexesByTime = Map.groupBy(messages.keys(), (index) => messages[index].timestamp);
  }

  /** The position of an entry's message in the request, or -1 if it was left out or cannot be told from another. */
  locate(id: string): number {
    const saved = this.#savedById.get(id);
    if (!saved) return -1;
    const { role, timestamp, content } = saved.message;
    let twins = this.#savedByTime.get(timestamp) ?? [];
    let indexes = this.#indexesByTime.get(timestamp) ?? [];
    // Timestamps repeat. Content decides only if it must, because other extensions may have edited it.
    const tests = [(m: Message) => m.role === role, (m: Message) => isCarrier(m) && sameJson(m.content, content)];
    for (const alike of tests) {
      twins = twins.filter(({ message }) => alike(message));
      indexes = indexes.filter((index) => alike(this.#messages[index]));
      if (twins.length === indexes.length) return indexes[twins.indexOf(saved)];
    }
    return -1;
  }

  /**
   * The message that starts the run, no earlier than position `from`. Unless `sentToo`, only one that no request has
   * had. A user's message is preferred: extensions filter out the custom ones that they add to a prompt.
   */
  findStart(from: number, sentToo: boolean): Anchor | undefined {
    // Providers leave an empty message out, so a note in one would add a message.
    const joinable = this.#saved.filter(({ message }) => message.role !== "toolResult" && message.content.length > 0);
    const fresh = joinable.filter((saved) => saved.fresh);
    const users = fresh.filter(({ message }) => message.role === "user");
    for (const { id } of [...users.reverse(), ...fresh, ...sentToo ? joinable.reverse() : []]) {
      const index = this.locate(id);
      if (index >= from) return { id, index };
    }
  }

  /** The tool result that ends the request, if one does. */
  findLastResult(): Anchor | undefined {
    const last = this.#saved.at(-1);
    const index = this.#messages.length - 1;
    if (last?.fresh && last.message.role === "toolResult" && this.locate(last.id) === index) {
      return { id: last.id, index };
    }
  }
}
