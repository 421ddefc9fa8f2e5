import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { describeError, printable } from "../text.ts";

type Handler<Event, Result> = (event: Event, ctx: ExtensionContext) => Result | Promise<Result>;

/** Shows text to the user and never to the model. In print mode, where pi drops notices, it goes to stderr. */
export function show(ctx: ExtensionContext, text: string, level: "info" | "warning" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
}

/** One place in pi's footer. pi redraws at each call, so it is told only of changes. */
export class StatusLine {
  #text?: string;

  constructor(private readonly key: string) {}

  set(text: string | undefined, ctx: ExtensionContext): void {
    if (text !== this.#text) ctx.ui.setStatus(this.key, text);
    this.#text = text;
  }
}

/** What the user is told, for one loaded copy of the extension. */
export class Notices {
  #told = new Set<string>();

  /** Shows one line, unless a line on the same topic was shown before. */
  once(ctx: ExtensionContext, text: string, level: "info" | "warning" = "warning", topic: string = text): void {
    if (this.#told.has(topic)) return;
    this.#told.add(topic);
    show(ctx, `system-pin: ${printable(text)}`, level);
  }

  /** Wraps a handler so that a failure leaves pi's request alone and is reported once. */
  guard<Event, Result>(action: string, handler: Handler<Event, Result>): Handler<Event, Result | undefined> {
    return async (event, ctx) => {
      try {
        return await handler(event, ctx);
      } catch (error) {
        const text = `Cannot ${action}: ${describeError(error)}. pi goes on as it would alone.`;
        this.once(ctx, text, "warning", action);
      }
    };
  }
}
