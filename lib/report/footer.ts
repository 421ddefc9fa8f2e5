import { clearInterval, setInterval } from "node:timers";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/cost.ts";
import { type Notices, StatusLine } from "../pi/notices.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import { isKeptAlive } from "../session/entries.ts";
import { describeProspect, type Forecast, foresee, judgeProspect, measurePrompt, type Prospect } from "./forecast.ts";

/** No event tells of other tools, of pi's renewals or of the end of the computer's sleep, so the footer looks. */
const TICK_MS = 1_000;

/** While pi is idle, shows why the next prompt will miss the cache, and what it will cost. */
export function registerFooter(pi: ExtensionAPI, notices: Notices, cacheForecast: CacheForecast): void {
  let timer: ReturnType<typeof setInterval> | undefined;
  let known: { leafId: string | null; forecast?: Forecast; text?: string } | undefined;
  const line = new StatusLine("system-pin.price");

  const update = notices.guard("price the next prompt", (_event: unknown, ctx) => {
    if (!ctx.hasUI || !ctx.isIdle()) {
      known = undefined;
      return line.set(undefined, ctx);
    }
    const leafId = ctx.sessionManager.getLeafId();
    if (known?.leafId !== leafId) {
      known = { leafId, forecast: foresee(ctx, (model) => cacheForecast.readEvidence(model, ctx)) };
    }
    const { forecast } = known;
    const prospect = forecast && judgeProspect(forecast, cacheForecast.findChange(ctx), Date.now());
    const text = prospect && isWorthShowing(prospect, ctx) ? prospect.text : undefined;
    if (text && text === known.text) return;
    known.text = text;
    const tokens = text ? measurePrompt(ctx) : 0;
    line.set(tokens >= COSTLY_TOKENS ? describeProspect(pi, ctx, forecast!, prospect!, tokens) : undefined, ctx);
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

function isWorthShowing({ kind }: Prospect, ctx: ExtensionContext): boolean {
  return kind === "lost" || kind === "changed" || kind === "expiring" && !isKeptAlive(ctx);
}
