// The package's one place in pi's footer.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

const KEY = "system-pin";

/** Of the topics that have a text, the first is shown. */
const TOPICS = ["progress", "wait", "idle work", "keepalive", "forecast"] as const;

export type Topic = typeof TOPICS[number];

export class StatusLine {
  readonly #texts: Partial<Record<Topic, string>> = {};
  #shown?: string;

  /** Without a `text`, the topic has nothing to say any more. */
  set(topic: Topic, text: string | undefined, ctx: ExtensionContext): void {
    this.#texts[topic] = text;
    const first = TOPICS.map((name) => this.#texts[name]).find(Boolean);
    // pi redraws the screen at each call.
    if (first !== this.#shown) ctx.ui.setStatus(KEY, first);
    this.#shown = first;
  }

  clear(ctx: ExtensionContext): void {
    for (const topic of TOPICS.toReversed()) this.set(topic, undefined, ctx);
  }
}
