// What the status line shows while the user waits for the provider to read.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { COSTLY_TOKENS } from "../cache/miss.ts";
import type { Notices } from "../pi/notices.ts";
import type { StatusLine } from "../pi/status_line.ts";
import type { Comparer } from "../requests/comparer.ts";
import type { Forecaster } from "./forecast.ts";
import { describeWait } from "./forecast_text.ts";

interface Needs {
  notices: Notices;
  statusLine: StatusLine;
  comparer: Comparer;
  forecaster: Forecaster;
}

export class Wait {
  #timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly needs: Needs) {}

  start(ctx: ExtensionContext): void {
    clearTimeout(this.#timer);
    if (!ctx.hasUI || ctx.isIdle()) return;
    // The request leaves first, so that the provider is working already.
    this.#timer = setTimeout(() => this.needs.notices.attempt(ctx, "show the wait", () => this.#show(ctx)));
  }

  end(ctx: ExtensionContext): void {
    clearTimeout(this.#timer);
    this.needs.statusLine.set("wait", undefined, ctx);
  }

  #show(ctx: ExtensionContext): void {
    const { statusLine, comparer, forecaster } = this.needs;
    const forecast = forecaster.foresee(ctx, comparer.compare(ctx));
    if (forecast && forecast.tokens >= COSTLY_TOKENS) statusLine.set("wait", describeWait(forecast, ctx), ctx);
  }
}
