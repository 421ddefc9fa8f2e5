import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import type { Notices } from "../pi/notices.ts";
import type { StatusLine } from "../pi/status_line.ts";
import { Ticker } from "../pi/ticker.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import { isKeptAlive } from "../session/entries.ts";
import { describeProspect, type Forecast, foresee, judgeProspect, measurePrompt, type Prospect } from "./forecast.ts";

/** No event tells of other tools, of pi's renewals or of the end of the computer's sleep, so the footer looks. */
const TICK_MS = 1_000;

/** While pi is idle, shows why the next prompt will miss the cache, and what it will cost. */
export class Footer {
  readonly #ticker = new Ticker(TICK_MS);
  #known?: { leafId: string | null; forecast?: Forecast; text?: string };

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly notices: Notices,
    private readonly statusLine: StatusLine,
    private readonly cacheForecast: CacheForecast,
  ) {}

  start(ctx: ExtensionContext): void {
    if (ctx.hasUI) this.#ticker.start(() => this.notices.attempt(ctx, "price the next prompt", () => this.update(ctx)));
    this.update(ctx);
  }

  end(): void {
    this.#ticker.stop();
  }

  update(ctx: ExtensionContext): void {
    const { cacheForecast, statusLine } = this;
    if (!ctx.hasUI || !ctx.isIdle()) {
      this.#known = undefined;
      return statusLine.set("forecast", undefined, ctx);
    }
    const leafId = ctx.sessionManager.getLeafId();
    if (this.#known?.leafId !== leafId) {
      this.#known = { leafId, forecast: foresee(ctx, (model) => cacheForecast.readEvidence(model, ctx)) };
    }
    const known = this.#known;
    const { forecast } = known;
    const prospect = forecast && judgeProspect(forecast, cacheForecast.findChange(ctx), Date.now());
    const text = prospect && isWorthShowing(prospect, ctx) ? prospect.text : undefined;
    if (text && text === known.text) return;
    known.text = text;
    const tokens = text ? measurePrompt(ctx) : 0;
    const line = tokens >= COSTLY_TOKENS ? describeProspect(this.pi, ctx, forecast!, prospect!, tokens) : undefined;
    statusLine.set("forecast", line, ctx);
  }
}

function isWorthShowing({ kind }: Prospect, ctx: ExtensionContext): boolean {
  return kind === "lost" || kind === "changed" || kind === "expiring" && !isKeptAlive(ctx);
}
