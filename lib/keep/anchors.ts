// Notes are anchored to saved entries, but a request holds copies of their messages, without ids.

import { type SessionEntry, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import { isReply, type Message, sameJson } from "../session/messages.ts";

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

/** Matches the saved messages of some roles with their copies in one request. */
class Matcher {
  readonly saved = new Map<string, Saved>();
  readonly #messages: readonly Message[];
  readonly #byTime = new Map<number, { twins: Saved[]; indexes: number[] }>();

  constructor(branch: readonly SessionEntry[], messages: readonly Message[], fits: (m: Message) => m is Carrier) {
    const lastReply = branch.findLastIndex(isReply);
    branch.forEach((entry, index) => {
      if (entry.type !== "message" && entry.type !== "custom_message") return;
      const message = entry.type === "message" ? entry.message : sessionEntryToContextMessages(entry)[0];
      if (!fits(message)) return;
      const saved = { id: entry.id, message, fresh: index > lastReply };
      this.saved.set(entry.id, saved);
      const group = this.#byTime.get(message.timestamp);
      if (group) group.twins.push(saved);
      else this.#byTime.set(message.timestamp, { twins: [saved], indexes: [] });
    });
    messages.forEach((message, index) => fits(message) && this.#byTime.get(message.timestamp)?.indexes.push(index));
    this.#messages = messages;
  }

  locate(id: string): number {
    const saved = this.saved.get(id);
    if (!saved) return -1;
    const { role, timestamp, content } = saved.message;
    let { twins, indexes } = this.#byTime.get(timestamp)!;
    if (twins.length === 1 && indexes.length === 1 && this.#messages[indexes[0]].role === role) return indexes[0];
    // Timestamps repeat. Content decides only if it must, because other extensions may have edited it.
    const tests = [(m: Message) => m.role === role, (m: Message) => "content" in m && sameJson(m.content, content)];
    for (const alike of tests) {
      twins = twins.filter(({ message }) => alike(message));
      indexes = indexes.filter((index) => alike(this.#messages[index]));
      if (twins.length === indexes.length) return indexes[twins.indexOf(saved)];
    }
    return -1;
  }
}

/** Where the notes of a branch belong in one request. */
export class Anchors {
  readonly #prompts: () => Matcher;
  readonly #results: () => Matcher;
  readonly #located = new Map<string, number>();
  readonly #count: number;

  constructor(branch: readonly SessionEntry[], messages: readonly Message[]) {
    // Most requests need neither, and only a tool that is declared in place is anchored to a result.
    let prompts: Matcher | undefined, results: Matcher | undefined;
    this.#prompts = () => prompts ??= new Matcher(branch, messages, (m) => m.role === "user" || m.role === "custom");
    this.#results = () => results ??= new Matcher(branch, messages, (m) => m.role === "toolResult");
    this.#count = messages.length;
  }

  /** The position of an entry's message in the request, or -1 if it was left out or cannot be told from another. */
  locate(id: string): number {
    const index = this.#located.get(id) ??
      (this.#prompts().saved.has(id) ? this.#prompts() : this.#results()).locate(id);
    this.#located.set(id, index);
    return index;
  }

  /**
   * The message that starts the run, no earlier than position `from`. Unless `sentToo`, only one that no request has
   * had. A user's message is preferred: extensions filter out the custom ones that they add to a prompt.
   */
  findStart(from: number, sentToo: boolean): Anchor | undefined {
    // Providers leave an empty message out, so a note in one would add a message.
    const joinable = [...this.#prompts().saved.values()].filter(({ message }) => message.content?.length > 0);
    const fresh = joinable.filter((saved) => saved.fresh);
    const users = fresh.filter(({ message }) => message.role === "user");
    for (const { id } of [...users.reverse(), ...fresh, ...sentToo ? joinable.reverse() : []]) {
      const index = this.locate(id);
      if (index >= from) return { id, index };
    }
  }

  /** The tool result that ends the request, if one does. */
  findLastResult(): Anchor | undefined {
    const last = [...this.#results().saved.values()].at(-1);
    const index = this.#count - 1;
    if (last?.fresh && this.locate(last.id) === index) return { id: last.id, index };
  }
}
