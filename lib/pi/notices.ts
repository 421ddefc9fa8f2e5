import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { describeError, printable } from "../text.ts";

/** Shows text to the user and never to the model. In print mode, where pi drops notices, it goes to stderr. */
export function show(ctx: ExtensionContext, text: string, level: "info" | "warning" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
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

  /** Runs `work`. A failure leaves pi's request alone, and the user is told once that the `action` has failed. */
  async attempt<Result>(
    ctx: ExtensionContext,
    action: string,
    work: () => Result | Promise<Result>,
  ): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      const text = `Cannot ${action}: ${describeError(error)}. pi goes on as it would alone.`;
      this.once(ctx, text, "warning", action);
    }
  }
}
