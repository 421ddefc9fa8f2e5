/**
 * A pi extension that keeps the provider's prompt cache alive: each request extends the one before it, and the model
 * still learns of every change.
 *
 * @module
 */

import { type ExtensionAPI, VERSION } from "@earendil-works/pi-coding-agent";
import { checkCompatibility } from "./lib/host/compat.ts";
import { Host } from "./lib/host/host.ts";
import { idle, quiet, working } from "./lib/host/status.ts";
import { registerKeep } from "./lib/keep/index.ts";
import { registerPin, stripHeld } from "./lib/pin/index.ts";
import { registerCommand } from "./lib/report/command.ts";
import { describeReport, registerReport } from "./lib/report/index.ts";
import type { Statuses } from "./lib/report/live.ts";
import { registerSummary } from "./lib/summary/index.ts";
import { registerTrim } from "./lib/trim/index.ts";
import { registerWarm } from "./lib/warm/index.ts";
import { registerKeepAlive } from "./lib/warm/keepalive.ts";
import { abilitiesOf } from "./lib/wire/apis.ts";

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
  const host = new Host(pi);
  const { runs, flaps, warning } = checkCompatibility(VERSION);
  if (!runs) {
    pi.on("session_start", ({ reason }, ctx) => reason === "reload" ? undefined : host.notices.once(ctx, warning!));
    return;
  }
  pi.on("session_start", ({ reason }, ctx) => {
    // A wrong setting is named after a reload too, since that is how an edited one takes effect.
    if (host.works()) host.settings(ctx);
    if (reason === "reload") return;
    if (!host.works()) return host.notices.once(ctx, LOADED_TWICE);
    if (warning) host.notices.once(ctx, warning);
    if (!flaps && host.isOnlyPart("pin", ctx)) host.notices.once(ctx, NOT_NEEDED, "info");
  });

  // Handlers and hooks run in this order. So a read-ahead comes before a summary in a pause, and the host, which
  // watches last, sees what the parts send.
  const trimStatus = registerTrim(host.apiFor("trim"), host.notices, {
    flaps: (ctx) => flaps && !host.isOn("pin", ctx),
    survivesChange: (ctx) => abilitiesOf(ctx.model).patches || host.isOn("keep", ctx) && keep.holdsHead(ctx),
  });
  if (flaps) registerPin(host.apiFor("pin"), host.notices);
  const keep = registerKeep(host.apiFor("keep"), host);
  const warmStatus = registerWarm(host.apiFor("warm"), host, async (saved, branch, ctx) => {
    const messages = flaps && host.isOn("pin", ctx) ? await stripHeld(saved, branch) : saved;
    return host.isOn("keep", ctx) ? keep.rebuild(messages, branch, ctx) : messages;
  });
  const summaryStatus = registerSummary(host.apiFor("summary"), host);
  const statuses: Statuses = [
    ["trim", trimStatus],
    ["pin", () => flaps ? working() : quiet(idle("not needed since pi 1.2"))],
    ["keep", keep.status],
    ["summary", summaryStatus],
    ["warm", warmStatus],
    ["report", describeReport],
  ];
  registerReport(host.apiFor("report"), host, statuses);
  const keepAlive = registerKeepAlive(host.apiFor("warm"), host);
  host.watch();
  host.claim(() => registerCommand(pi, host, statuses, { refresh: keep.refresh, keepAlive }));
}
