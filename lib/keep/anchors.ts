// Notes are anchored to saved entries, but a request holds copies of their messages, without ids.

import { sameJson } from "../json.ts";
import { isReply, type Message } from "../session/messages.ts";
import type { Turn } from "./turn.ts";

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
  isNew: boolean;
}

function isCarrier(message: Message | undefined): message is Carrier {
  return message?.role === "user" || message?.role === "custom" || message?.role === "toolResult";
}

/** Matches the saved messages that can carry a note with their copies in one request. */
export class Anchors {
  readonly #turn: Pick<Turn, "project" | "messages">;
  readonly #located = new Map<string, number>();
  #saved?: Saved[];

  constructor(turn: Pick<Turn, "project" | "messages">) {
    this.#turn = turn;
  }

  /** The position of an entry's message in the request, or -1 if it was left out or cannot be told from another. */
  locate(id: string): number {
    if (!this.#located.has(id)) this.locateAll([id]);
    return this.#located.get(id)!;
  }

  /** Finds several messages in one pass over the request. */
  locateAll(ids: readonly string[]): void {
    if (ids.length === 0) return;
    const sought = new Set(ids);
    const targets = this.#listSaved().filter(({ id }) => sought.has(id));
    const groups = new Map(targets.map(({ message }) => [message.timestamp, new Twins()]));
    for (const saved of this.#listSaved()) groups.get(saved.message.timestamp)?.saved.push(saved);
    for (const [index, message] of this.#turn.messages.entries()) {
      groups.get(message.timestamp)?.copies.push({ index, message });
    }
    for (const id of ids) this.#located.set(id, -1);
    for (const target of targets) this.#located.set(target.id, groups.get(target.message.timestamp)!.find(target));
  }

  listPrompts(): string[] {
    return this.#listPrompts().map(({ id }) => id);
  }

  /** The prompts that no request has had. The user's come first: extensions filter out the ones that they add. */
  listNewPrompts(): string[] {
    const prompts = this.#listPrompts().filter(({ isNew }) => isNew);
    const users = prompts.filter(({ message }) => message.role === "user");
    return [...users.reverse(), ...prompts].map(({ id }) => id);
  }

  /** The last tool result, if no request has had it. */
  listLastResult(): string[] {
    const last = this.#listSaved().findLast(({ message }) => message.role === "toolResult");
    return last?.isNew ? [last.id] : [];
  }

  /** Whether no other prompt of the user lies between two anchors. */
  inSuccessiveRuns(earlier: string | null, later: Anchor | undefined): boolean {
    if (!earlier || !later) return false;
    const between = this.#turn.messages.slice(this.locate(earlier) + 1, later.index);
    return !between.some(({ role }) => role === "user");
  }

  #listPrompts(): Saved[] {
    // Providers leave an empty message out, so a note in one would add a message.
    return this.#listSaved().filter(({ message }) => message.role !== "toolResult" && message.content.length > 0);
  }

  #listSaved(): Saved[] {
    if (this.#saved) return this.#saved;
    const entries = this.#turn.project();
    const lastReply = entries.findLastIndex(({ sourceEntry }) => isReply(sourceEntry));
    this.#saved = [];
    for (const [index, { sourceEntry, messages }] of entries.entries()) {
      if (isCarrier(messages[0])) {
        this.#saved.push({ id: sourceEntry.id, message: messages[0], isNew: index > lastReply });
      }
    }
    return this.#saved;
  }
}

/** The saved messages and the request's messages that share one timestamp. */
class Twins {
  readonly saved: Saved[] = [];
  readonly copies: { index: number; message: Message }[] = [];

  find(target: Saved): number {
    const { role, content } = target.message;
    const sameRole = ({ message }: { message: Message }): boolean => message.role === role;
    const sameText = ({ message }: { message: Message }): boolean =>
      "content" in message && sameJson(message.content, content);
    let { saved, copies } = this;
    // Content decides only if it must, because other extensions may have edited it.
    for (const alike of [sameRole, sameText]) {
      saved = saved.filter(alike);
      copies = copies.filter(alike);
      if (saved.length === copies.length) return copies[saved.indexOf(target)].index;
    }
    return -1;
  }
}
