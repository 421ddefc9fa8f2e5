import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import type { Notices } from "../pi/notices.ts";
import type { StatusLine } from "../pi/status_line.ts";
import { Ticker } from "../pi/ticker.ts";
import type { Forecast, Forecaster } from "./forecast.ts";
import { describeNextPrompt } from "./forecast_text.ts";

/** No event tells of other tools, of pi's renewals or of the end of the computer's sleep, so the footer looks. */
const TICK_MS = 1_000;

interface Needs {
  notices: Notices;
  statusLine: StatusLine;
  forecaster: Forecaster;
  isKeptAlive(ctx: ExtensionContext): boolean;
}

/** While pi is idle, shows why the next prompt will miss the cache, and what it will cost. */
export class Footer {
  readonly #ticker = new Ticker(TICK_MS);
  /** Pricing a compaction takes a while, so a miss is worded only once. */
  #worded?: { key: string; text: string };

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {}

  start(ctx: ExtensionContext): void {
    const { notices } = this.needs;
    if (ctx.hasUI) this.#ticker.start(() => notices.attempt(ctx, "price the next prompt", () => this.update(ctx)));
    this.update(ctx);
  }

  end(): void {
    this.#ticker.stop();
  }

  update(ctx: ExtensionContext): void {
    const { statusLine, forecaster } = this.needs;
    const forecast = ctx.hasUI && ctx.isIdle() ? forecaster.foresee(ctx) : undefined;
    const isShown = forecast && forecast.tokens >= COSTLY_TOKENS && this.#isWorthShowing(forecast, ctx);
    statusLine.set("forecast", isShown ? this.#word(forecast, ctx) : undefined, ctx);
  }

  #isWorthShowing({ kind }: Forecast, ctx: ExtensionContext): boolean {
    return kind === "lost" || kind === "changed" || kind === "expiring" && !this.needs.isKeptAlive(ctx);
  }

  #word(forecast: Forecast, ctx: ExtensionContext): string {
    const key = JSON.stringify(forecast);
    if (this.#worded?.key !== key) this.#worded = { key, text: describeNextPrompt(this.pi, forecast, ctx) };
    return this.#worded.text;
  }
}
