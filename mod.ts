/**
 * A pi extension that keeps the provider's prompt cache alive: the model gets exactly what pi wants it to have, in the
 * order that costs least.
 *
 * @module
 */

import { type ExtensionAPI, VERSION } from "@earendil-works/pi-coding-agent";
import { checkCompatibility } from "./lib/pi/compat.ts";
import { isFirstCopy } from "./lib/pi/copies.ts";
import { Notices } from "./lib/pi/notices.ts";
import { PARTS, Switches } from "./lib/pi/settings.ts";
import { startPipeline } from "./lib/pipeline.ts";

const LOADED_TWICE = "The package is loaded twice, so this copy does nothing. `pi list` shows the installs.";
const NOT_NEEDED = `pi ${VERSION} does not need pin, and no other part is on. You can remove the package.`;

/** @internal Tells `deno doc --lint` that this type is pi's to export, not ours. */
type PiExtensionAPI = ExtensionAPI;

/**
 * The extension, with every part that `systemPin` in pi's settings does not switch off.
 *
 * @example Load it with pi's SDK
 * ```ts
 * import assert from "node:assert/strict";
 * import { DefaultResourceLoader, getAgentDir } from "@earendil-works/pi-coding-agent";
 * import systemPin from "@scope/system-pin";
 *
 * // Pass this loader to `createAgentSession` as its `resourceLoader`.
 * const loader = new DefaultResourceLoader({
 *   cwd: ".",
 *   agentDir: getAgentDir(),
 *   noExtensions: true,
 *   extensionFactories: [systemPin],
 * });
 * await loader.reload();
 *
 * assert(loader.getExtensions().extensions.some(({ commands }) => commands.has("system-pin")));
 * ```
 *
 * @param pi What pi hands to an extension when it loads it.
 */
export default function systemPin(pi: PiExtensionAPI): void {
  const notices = new Notices();
  const { runs, flaps, warning } = checkCompatibility(VERSION);
  const tellAtStart = (text: string): void => {
    pi.on("session_start", ({ reason }, ctx) => reason === "reload" ? undefined : notices.once(ctx, text));
  };
  if (!runs) return tellAtStart(warning!);
  if (!isFirstCopy(pi)) return tellAtStart(LOADED_TWICE);
  if (warning) tellAtStart(warning);

  const switches = new Switches(pi, notices);
  pi.on("session_start", ({ reason }, ctx) => {
    // This reads the setting, and so names a wrong one, after a reload too.
    const isOnlyPin = PARTS.every((part) => switches.isOn(part, ctx) === (part === "pin"));
    if (isOnlyPin && !flaps && reason !== "reload") notices.once(ctx, NOT_NEEDED, "info");
  });

  startPipeline(pi, { notices, switches, flaps });
}
