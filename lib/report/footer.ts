import { clearInterval, setInterval } from "node:timers";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/cost.ts";
import { type Notices, StatusLine } from "../pi/notices.ts";
import type { Outlook } from "../requests/outlook.ts";
import { isKeptAlive } from "../session/entries.ts";
import { describeProspect, type Forecast, foresee, judgeProspect } from "./forecast.ts";

/** No event tells of other tools, of pi's renewals or of the end of the computer's sleep, so the footer looks. */
const TICK_MS = 1_000;

/** While pi is idle, shows why the next prompt will miss the cache, and what it will cost. */
export function registerFooter(pi: ExtensionAPI, notices: Notices, outlook: Outlook): void {
  let timer: ReturnType<typeof setInterval> | undefined;
  let known: { leafId: string | null; forecast?: Forecast; text?: string } | undefined;
  const line = new StatusLine("system-pin.price");

  const update = notices.guard("price the next prompt", (_event: unknown, ctx) => {
    if (!ctx.hasUI || !ctx.isIdle()) return line.set(undefined, ctx);
    const leafId = ctx.sessionManager.getLeafId();
    if (known?.leafId !== leafId) {
      known = { leafId, forecast: foresee(ctx, (model) => outlook.readEvidence(model, ctx)) };
    }
    const { forecast } = known;
    if (!forecast || forecast.tokens < COSTLY_TOKENS) return line.set(undefined, ctx);
    const prospect = judgeProspect(forecast, outlook.findChange(ctx), Date.now());
    const { kind, text } = prospect;
    if (kind === "fine" || kind === "unknown" || kind === "expiring" && isKeptAlive(ctx)) {
      return line.set(undefined, ctx);
    }
    if (!line.text || known.text !== text) line.set(describeProspect(pi, ctx, forecast, prospect), ctx);
    known.text = text;
  });

  pi.on("session_start", (event, ctx) => {
    clearInterval(timer);
    // An SDK program may dispose of a session without an event. Its context then throws, also at the notice.
    const tick = () => Promise.resolve(update(event, ctx)).catch(() => clearInterval(timer));
    if (ctx.hasUI) timer = setInterval(tick, TICK_MS).unref();
    return update(event, ctx);
  });
  pi.on("model_select", update);
  pi.on("thinking_level_select", update);
  pi.on("agent_start", update);
  pi.on("session_shutdown", (_event, ctx) => {
    clearInterval(timer);
    line.set(undefined, ctx);
  });
}
