// An extension that passes on what the package says of its work in a pause, so that a test can wait for that work.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export const IDLE_WATCH_KEY = "idle-watch";

export default function idleWatch(pi: ExtensionAPI): void {
  let stopListening: (() => void) | undefined;
  pi.on("session_start", (_event, ctx) => {
    const passOn = (state: unknown): void => {
      ctx.ui.setStatus(IDLE_WATCH_KEY, state === "none" ? undefined : String(state));
    };
    passOn("none");
    stopListening = pi.events.on("system-pin:idle-work", passOn);
  });
  pi.on("session_shutdown", () => stopListening?.());
}
