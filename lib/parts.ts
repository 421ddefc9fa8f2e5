// This file makes the parts, hands each what it needs, wraps pi's runner and registers the command. pipeline.ts says
// what happens when.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Keep } from "./keep/index.ts";
import { Moments, NO_WRAP } from "./pi/moments.ts";
import type { Notices } from "./pi/notices.ts";
import { BasePromptTracker } from "./pi/prompt.ts";
import type { Part, Switches } from "./pi/settings.ts";
import { idle, OFF, quiet, type Status, type Statuses, working } from "./pi/status.ts";
import { StatusLine } from "./pi/status_line.ts";
import { Pin, stripHeld } from "./pin/index.ts";
import { registerCommand } from "./report/command.ts";
import { Footer } from "./report/footer.ts";
import { Forecaster } from "./report/forecast.ts";
import { Report } from "./report/index.ts";
import { countSharedHead } from "./report/shared_head.ts";
import { Wait } from "./report/wait.ts";
import { WindowWarnings } from "./report/window.ts";
import { CacheForecast } from "./requests/cache_forecast.ts";
import { Comparer } from "./requests/comparer.ts";
import { IdleWorker } from "./requests/idle.ts";
import { Meter } from "./requests/meter.ts";
import { Recorder } from "./requests/record.ts";
import { Requests } from "./requests/requests.ts";
import { ServerWatch } from "./requests/server_watch.ts";
import { SideRequests } from "./requests/side.ts";
import { TruncationWatch } from "./requests/truncation.ts";
import { Servers } from "./servers/index.ts";
import { ServerMemory } from "./servers/memory.ts";
import { Presence } from "./servers/presence.ts";
import { Summary } from "./summary/index.ts";
import { Trim } from "./trim/index.ts";
import { Warm } from "./warm/index.ts";
import { KeepLoaded } from "./warm/keep_loaded.ts";
import { KeepAlive } from "./warm/keepalive.ts";
import { TypingWatch } from "./warm/typing.ts";
import { KeepAliveWish } from "./warm/wish.ts";

export interface Setup {
  notices: Notices;
  switches: Switches;
  /** Whether this pi has the flaw that pin mends. */
  flaps: boolean;
}

/** Several parts need each of these. */
interface Shared {
  moments: Moments;
  memory: ServerMemory;
  servers: Servers;
  serverWatch: ServerWatch;
  statusLine: StatusLine;
  meter: Meter;
  base: BasePromptTracker;
  requests: Requests;
  comparer: Comparer;
  recorder: Recorder;
  truncation: TruncationWatch;
  side: SideRequests;
  idleWorker: IdleWorker;
}

export interface Parts extends Shared {
  trim: Trim;
  /** It is missing where pi does not need it. */
  pin?: Pin;
  keep: Keep;
  summary: Summary;
  warm: Warm;
  typing: TypingWatch;
  wish: KeepAliveWish;
  keepAlive: KeepAlive;
  keepLoaded: KeepLoaded;
  report: Report;
  footer: Footer;
  wait: Wait;
  windowWarnings: WindowWarnings;
}

export function createParts(pi: ExtensionAPI, setup: Setup): Parts {
  const { notices, switches, flaps } = setup;
  const shared = createShared(pi, setup);
  const { moments, base, servers, truncation } = shared;
  const readStatuses = (ctx: ExtensionContext): Statuses => listStatuses(parts, switches, ctx);

  const mayBeTruncated = (payload: unknown, ctx: ExtensionContext): boolean => truncation.mayBeTruncated(payload, ctx);
  const keep = new Keep(pi, { ...shared, notices, mayBeTruncated });

  const willStartNewHead = (ctx: ExtensionContext): boolean | undefined => {
    const preview = switches.isOn("keep", ctx) ? keep.previewNextPrompt(ctx) : undefined;
    return preview === undefined ? undefined : preview === "new-head";
  };
  const cacheForecast = new CacheForecast({ ...shared, willStartNewHead });
  const needs = { ...shared, notices, cacheForecast };

  const trim = new Trim(pi, notices, (ctx) => flaps && !switches.isOn("pin", ctx));
  const previewPrompt = (ctx: ExtensionContext): string =>
    switches.isOn("trim", ctx) ? trim.previewPrompt(moments.runner!.createCommandContext()) : base.read().text;
  const forecaster = new Forecaster({
    ...needs,
    countSharedHead: (ctx) => moments.runner ? countSharedHead(ctx, { ...needs, previewPrompt }) : 0,
  });

  const wish = new KeepAliveWish((ctx) => switches.get("keepalive", ctx));
  const isKeptAlive = (ctx: ExtensionContext): boolean => switches.isOn("warm", ctx) && wish.isOn(ctx);

  const parts: Parts = {
    ...shared,
    trim,
    pin: flaps ? new Pin(pi) : undefined,
    keep,
    summary: new Summary(pi, {
      ...needs,
      trustsCache: (ctx) => switches.get("summary", ctx) === true,
      compactsWhenIdle: (ctx) => switches.get("compactWhenIdle", ctx) === true,
    }),
    warm: new Warm(pi, {
      ...needs,
      insists: (ctx) => switches.get("warm", ctx) === true,
      holdPatches: async (messages, branch, ctx) =>
        flaps && switches.isOn("pin", ctx) ? await stripHeld(messages, branch) : messages,
      foresee: (ctx) => switches.isOn("keep", ctx) ? keep.foresee(ctx) : undefined,
      previewPrompt,
    }),
    typing: new TypingWatch(),
    wish,
    keepAlive: new KeepAlive(pi, { ...needs, wish }),
    keepLoaded: new KeepLoaded({ ...needs, wish }),
    report: new Report(pi, { ...needs, readStatuses }),
    footer: new Footer(pi, { ...needs, forecaster, isKeptAlive }),
    wait: new Wait({ ...needs, forecaster }),
    windowWarnings: new WindowWarnings(pi, servers),
  };

  const switchKeepAlive = (on: boolean, ctx: ExtensionContext): string => {
    if (!switches.isOn("warm", ctx)) return 'Cannot keep the cache alive with "warm": false.';
    return moments.runner ? parts.keepAlive.switchTo(on, ctx) : `Cannot keep the cache alive: ${NO_WRAP}.`;
  };
  registerCommand(pi, { ...parts, cacheForecast, forecaster, readStatuses, isKeptAlive, keepAlive: switchKeepAlive });
  return parts;
}

function createShared(pi: ExtensionAPI, { notices, switches }: Setup): Shared {
  const moments = new Moments(pi);
  const memory = new ServerMemory();
  const statusLine = new StatusLine();
  const meter = new Meter(statusLine);
  const base = new BasePromptTracker(pi, moments);
  const requests = new Requests(pi);
  const comparer = new Comparer(requests, moments);
  const recorder = new Recorder(pi, moments, base, requests, comparer);
  const servers = new Servers(memory);
  const presence = new Presence();
  const serverWatch = new ServerWatch({ servers, presence, requests, comparer });
  const truncation = new TruncationWatch(pi, servers, requests, comparer);
  const side = new SideRequests(pi, moments, servers, requests, meter);
  const idleWorker = new IdleWorker({
    notices,
    statusLine,
    servers,
    presence,
    requests,
    comparer,
    side,
    announce: (state) => pi.events.emit("system-pin:idle-work", state),
    readSetting: (ctx) => switches.get("warm", ctx),
  });
  const ofPi = { moments, statusLine, meter, base };
  return { ...ofPi, memory, servers, serverWatch, requests, comparer, recorder, truncation, side, idleWorker };
}

function listStatuses(parts: Parts, switches: Switches, ctx: ExtensionContext): Statuses {
  const read = (part: Exclude<Part, "pin">): Status => switches.isOn(part, ctx) ? parts[part].status(ctx) : OFF;
  const readWithWrap = (part: Exclude<Part, "pin">): Status => {
    const lacksWrap = switches.isOn(part, ctx) && !parts.moments.runner;
    return lacksWrap ? idle(`does nothing: ${NO_WRAP}`) : read(part);
  };
  const pin = parts.pin ? working() : quiet(idle("not needed since pi 1.2"));
  return {
    trim: read("trim"),
    pin: switches.isOn("pin", ctx) ? pin : OFF,
    keep: readWithWrap("keep"),
    summary: readWithWrap("summary"),
    warm: readWithWrap("warm"),
    report: read("report"),
  };
}
