/**
 * A pi extension that keeps the provider's prompt cache alive: the model gets exactly what pi wants it to have, in the
 * order that costs least.
 *
 * @module
 */

import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { registerKeep } from "./lib/keep/index.ts";
import { checkCompatibility } from "./lib/pi/compat.ts";
import { isFirstCopy } from "./lib/pi/copies.ts";
import { Hooks, NO_WRAP, type PartApi } from "./lib/pi/hooks.ts";
import { Notices } from "./lib/pi/notices.ts";
import { overlookOurEntries } from "./lib/pi/preparation.ts";
import { BasePromptTracker } from "./lib/pi/prompt.ts";
import { type Part, PARTS, Switches } from "./lib/pi/settings.ts";
import { idle, OFF, type Parts, quiet, type Status, type StatusReader, working } from "./lib/pi/status.ts";
import { registerPin, stripHeld } from "./lib/pin/index.ts";
import { registerCommand } from "./lib/report/command.ts";
import { describeReport, registerReport } from "./lib/report/index.ts";
import { IdleWorker } from "./lib/requests/idle.ts";
import { Comparer } from "./lib/requests/comparer.ts";
import { recordTruncations } from "./lib/requests/truncation.ts";
import { CacheForecast } from "./lib/requests/cache_forecast.ts";
import { recordLastRequests } from "./lib/requests/record.ts";
import { Requests } from "./lib/requests/requests.ts";
import { SideRequests } from "./lib/requests/side.ts";
import { registerSummary } from "./lib/summary/index.ts";
import { registerTrim } from "./lib/trim/index.ts";
import { registerWarm } from "./lib/warm/index.ts";
import { registerKeepAlive } from "./lib/warm/keepalive.ts";
import { askForProgress } from "./lib/wire/progress.ts";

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

  const hooks = new Hooks(pi, notices);
  const apiFor = (...parts: Part[]): PartApi => hooks.apiWhile((ctx) => parts.some((part) => switches.isOn(part, ctx)));
  const shared = apiFor("keep", "summary", "warm", "report");
  hooks.apiWhile(() => true).hook("beforeSummaryHandlers", "overlook our entries", overlookOurEntries);
  const base = new BasePromptTracker(shared, hooks);
  const requests = new Requests(shared);
  const comparer = new Comparer(requests);
  const cacheForecast = new CacheForecast(requests, base, (ctx) => readPart("keep", ctx).state === "working");
  const side = new SideRequests(pi, hooks, requests);
  const idleWorker = new IdleWorker({
    notices,
    requests,
    comparer,
    side,
    announce: (state) => pi.events.emit("system-pin:idle-work", state),
    readSetting: (ctx) => switches.get("warm", ctx),
  });
  recordTruncations(shared, requests, comparer);
  recordLastRequests(apiFor("warm", "report"), { notices, hooks, base, requests, comparer });

  // Handlers and hooks run in this order. So a read-ahead comes before a summary in a pause, and a request counts as
  // sent only after keep has arranged it and the server is free for it.
  const trimStatus = registerTrim(apiFor("trim"), notices, (ctx) => flaps && !switches.isOn("pin", ctx));
  if (flaps) registerPin(apiFor("pin"), notices);
  const keep = registerKeep(apiFor("keep"), requests, base);
  const forSide = { notices, requests, cacheForecast, side, idleWorker };
  const warmStatus = registerWarm(apiFor("warm"), {
    ...forSide,
    hooks,
    holdPatches: async (messages, branch, ctx) =>
      flaps && switches.isOn("pin", ctx) ? await stripHeld(messages, branch) : messages,
    foresee: (ctx) => switches.isOn("keep", ctx) ? keep.foresee(ctx) : undefined,
  });
  const trustsCache = (ctx: ExtensionContext): boolean => switches.get("summary", ctx) === true;
  const summaryStatus = registerSummary(apiFor("summary"), { ...forSide, trustsCache });
  const switchKeepAlive = registerKeepAlive(apiFor("warm"), { notices, requests, cacheForecast });
  apiFor("report").hook("afterPayloadHandlers", "ask for progress", (payload, ctx) => {
    if (ctx.hasUI && side.reportsProgress(ctx)) return askForProgress(payload);
  });
  idleWorker.watch(shared);
  requests.watchSending();

  const withWrap = (read: StatusReader): StatusReader => (ctx) =>
    hooks.runner ? read(ctx) : idle(`does nothing: ${NO_WRAP}`);
  const statuses: Record<Part, StatusReader> = {
    trim: trimStatus,
    pin: () => flaps ? working() : quiet(idle("not needed since pi 1.2")),
    keep: withWrap(keep.status),
    summary: withWrap(summaryStatus),
    warm: withWrap(warmStatus),
    report: describeReport,
  };
  const readPart = (part: Part, ctx: ExtensionContext): Status => switches.isOn(part, ctx) ? statuses[part](ctx) : OFF;
  const readParts = (ctx: ExtensionContext): Parts =>
    Object.fromEntries(PARTS.map((part) => [part, readPart(part, ctx)])) as Parts;
  const report = registerReport(apiFor("report"), { notices, requests, comparer, cacheForecast, side, readParts });
  const keepAlive = (on: boolean, ctx: ExtensionContext): string => {
    if (!switches.isOn("warm", ctx)) return "warm is off.";
    return hooks.runner ? switchKeepAlive(on, ctx) : `Cannot keep the cache alive: ${NO_WRAP}.`;
  };
  registerCommand(pi, { cacheForecast, report, readParts, keepAlive });
}
