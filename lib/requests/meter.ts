// While llama.cpp reads for long, the status line shows how far it is.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { StatusLine } from "../pi/status_line.ts";
import { Ticker } from "../pi/ticker.ts";
import { formatDuration, formatTokens } from "../text.ts";
import type { Progress } from "../wire/progress.ts";

const MIN_WAIT_MS = 2_000;
/** The server reports after each batch, which can take a minute, so the time is counted down in between. */
const TICK_MS = 500;

export class Meter {
  readonly #ticker = new Ticker(TICK_MS);

  constructor(private readonly statusLine: StatusLine) {}

  update(progress: Progress, ctx: ExtensionContext): void {
    if (progress.processed >= progress.total) return this.end(ctx);
    const reportedAt = Date.now();
    const show = (): void => this.statusLine.set("progress", describeProgress(progress, Date.now() - reportedAt), ctx);
    this.#ticker.start(show);
    show();
  }

  end(ctx: ExtensionContext): void {
    this.#ticker.stop();
    this.statusLine.set("progress", undefined, ctx);
  }
}

/** It says nothing while the wait is still short. The speed is known once a batch has been read. */
function describeProgress({ total, cached, processed, ms }: Progress, sinceMs: number): string | undefined {
  if (ms + sinceMs < MIN_WAIT_MS) return undefined;
  const done = processed - cached;
  const all = total - cached;
  const text = `reading ${formatTokens(all)} tokens: ${Math.floor(100 * done / all)}%`;
  if (done === 0) return text;
  const leftMs = ms * (all - done) / done - sinceMs;
  return `~${formatDuration(Math.max(1000, leftMs))} left · ${text}`;
}
