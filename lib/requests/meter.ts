// While llama.cpp reads for long, the footer shows how far it is.

import { clearInterval, setInterval } from "node:timers";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { StatusLine } from "../pi/notices.ts";
import { formatDuration, formatTokens } from "../text.ts";
import type { Progress } from "../wire/progress.ts";

const MIN_WAIT_MS = 2_000;
/** The server reports after each batch, which can take a minute, so the time is counted down in between. */
const TICK_MS = 500;

export class Meter {
  #timer?: ReturnType<typeof setInterval>;

  constructor(private readonly line: StatusLine) {}

  update(progress: Progress, ctx: ExtensionContext): void {
    clearInterval(this.#timer);
    if (progress.processed >= progress.total) return this.end(ctx);
    const reportedAt = Date.now();
    const tick = (): void => this.line.set(describeProgress(progress, Date.now() - reportedAt), ctx);
    this.#timer = setInterval(tick, TICK_MS).unref();
    tick();
  }

  end(ctx: ExtensionContext): void {
    clearInterval(this.#timer);
    this.line.set(undefined, ctx);
  }
}

/** Undefined while the wait is still short. The speed is known once a batch has been read. */
function describeProgress({ total, cached, processed, ms }: Progress, sinceMs: number): string | undefined {
  if (ms + sinceMs < MIN_WAIT_MS) return undefined;
  const [done, all] = [processed - cached, total - cached];
  const text = `reading ${formatTokens(all)} tokens: ${Math.floor(100 * done / all)}%`;
  return done > 0 ? `${text}, ~${formatDuration(Math.max(1000, ms * (all - done) / done - sinceMs))} left` : text;
}
