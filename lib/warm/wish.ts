// Whether the user wants the cache kept alive: by the command, which holds until pi quits, or else by the setting.

import type { ExtensionContext, SessionShutdownEvent, SessionStartEvent } from "@earendil-works/pi-coding-agent";

/**
 * pi loads the package anew for each session and at `/reload`, so a session that ends leaves the command's word here for
 * the one that replaces it. It is filed under the ending session's file, so that a subagent's session never finds it.
 */
const HANDOVER = Symbol.for("system-pin.keepalive");

type Holder = { [HANDOVER]?: Map<string | undefined, boolean> };

export class KeepAliveWish {
  #commanded?: boolean;

  constructor(private readonly readSetting: (ctx: ExtensionContext) => boolean | undefined) {}

  /** Without a user there, nobody comes back from a pause. */
  isOn(ctx: ExtensionContext): boolean {
    return this.#commanded ?? (ctx.hasUI && this.readSetting(ctx) === true);
  }

  command(isOn: boolean): void {
    this.#commanded = isOn;
  }

  handOver({ reason }: SessionShutdownEvent, ctx: ExtensionContext): void {
    if (reason === "quit" || this.#commanded === undefined) return;
    const holder = globalThis as Holder;
    holder[HANDOVER] ??= new Map();
    holder[HANDOVER].set(ctx.sessionManager.getSessionFile(), this.#commanded);
  }

  takeOver({ reason, previousSessionFile }: SessionStartEvent, ctx: ExtensionContext): void {
    if (reason === "startup") return;
    const handover = (globalThis as Holder)[HANDOVER];
    const file = reason === "reload" ? ctx.sessionManager.getSessionFile() : previousSessionFile;
    this.#commanded = handover?.get(file);
    handover?.delete(file);
  }
}
