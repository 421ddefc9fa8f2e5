/**
 * A pi extension that keeps the provider's prompt cache alive: each request extends the one before it, and the model
 * still learns of every change.
 *
 * @module
 */

import { type ExtensionAPI, type ExtensionContext, SettingsManager, VERSION } from "@earendil-works/pi-coding-agent";
import { checkCompatibility } from "./lib/host/compat.ts";
import { registerKeep } from "./lib/keep/index.ts";
import { abilitiesOf } from "./lib/models.ts";
import { Notices } from "./lib/host/notices.ts";
import { registerPin } from "./lib/pin/index.ts";
import { registerCommand } from "./lib/report/command.ts";
import { registerReport } from "./lib/report/index.ts";
import { parseSettings } from "./lib/host/settings.ts";
import { registerTrim } from "./lib/trim/index.ts";

/** @internal Tells `deno doc --lint` that this type is pi's to export, not ours. */
type PiExtensionAPI = ExtensionAPI;

/**
 * The extension, with every part that `systemPin` in pi's global settings does not switch off.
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
  const tellAtStart = (text: string, level?: "info"): unknown =>
    pi.on("session_start", ({ reason }, ctx) => {
      if (reason !== "reload") notices.once(ctx, text, level);
    });

  const { runs, flaps, warning } = checkCompatibility(VERSION);
  if (warning) tellAtStart(warning);
  if (!runs) return;

  const settings: Record<string, unknown> = { ...SettingsManager.create(".").getGlobalSettings() };
  const { on, warnings } = parseSettings(settings.systemPin);
  // Also after a reload, which is how an edited setting takes effect.
  pi.on("session_start", (_event, ctx) => warnings.forEach((text) => notices.once(ctx, text)));
  if (on.pin && !flaps && !on.trim && !on.keep && !on.report) {
    tellAtStart(`pi ${VERSION} does not need pin, and no other part is on. You can remove the package.`, "info");
  }

  // pi calls handlers in this order: keep must see what pin lets through, and report what keep sends.
  const survivesChange = (ctx: ExtensionContext): boolean => abilitiesOf(ctx.model).patches || !!keep?.holdsHead(ctx);
  const trimStatus = on.trim && (on.pin || !flaps) ? registerTrim(pi, notices, survivesChange) : undefined;
  if (on.pin && flaps) registerPin(pi, notices);
  const keep = on.keep ? registerKeep(pi, notices) : undefined;
  if (on.report) registerReport(pi, notices);

  if (!on.report && !keep) return;
  registerCommand(pi, {
    describe: (ctx) => ({
      trim: trimStatus?.() ?? (on.trim ? "stands down: before pi 1.2 it needs pin" : "off"),
      pin: !on.pin ? "off" : flaps ? "on" : "not needed since pi 1.2",
      keep: keep?.status(ctx) ?? "off",
      report: on.report ? "on" : "off",
    }),
    analyzes: on.report,
    refresh: keep?.refresh,
  });
}
