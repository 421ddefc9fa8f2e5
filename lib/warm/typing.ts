// Notices that the user is typing a prompt.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Each call of `onTyping` may ask the server, so the calls are at least this far apart. */
const MIN_INTERVAL_MS = 2_000;

/** Whether the editor's text is a prompt, and neither a command nor a shell line. */
export function isPromptText(text: string): boolean {
  return /^\s*[^\s/!]/.test(text);
}

export class TypingWatch {
  #timer?: ReturnType<typeof setTimeout>;
  #stopListening?: () => void;
  #noticedAt = -Infinity;

  /** `onTyping` is called at the first key of a prompt while pi is idle, and then every few seconds of typing. */
  start(ctx: ExtensionContext, onTyping: () => unknown): void {
    this.stop();
    const look = async (): Promise<void> => {
      if (!ctx.isIdle() || !isPromptText(ctx.ui.getEditorText())) return;
      this.#noticedAt = Date.now();
      await onTyping();
    };
    this.#stopListening = ctx.ui.onTerminalInput(() => {
      clearTimeout(this.#timer);
      // The editor takes the key after this handler. The last key of an interval is noticed at its end.
      const delayMs = Math.max(0, this.#noticedAt + MIN_INTERVAL_MS - Date.now());
      // The context of a session that an SDK program has disposed of throws at every use.
      this.#timer = setTimeout(() => look().catch(() => {}), delayMs);
      return undefined;
    });
  }

  /** The next key is the first of another prompt. */
  reset(): void {
    clearTimeout(this.#timer);
    this.#noticedAt = -Infinity;
  }

  stop(): void {
    this.reset();
    this.#stopListening?.();
  }
}
