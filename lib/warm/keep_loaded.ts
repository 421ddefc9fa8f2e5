// Ollama unloads a model, and its cache, some minutes after the last request. A renewal there is free and reads nothing.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Ticker } from "../pi/ticker.ts";
import type { Requests } from "../requests/requests.ts";
import type { Servers } from "../servers/index.ts";
import type { Server } from "../servers/server.ts";
import type { KeepAliveWish } from "./wish.ts";

/** This is as long as pi renews a hosted cache. */
const MAX_PAUSE_MS = 30 * 60_000;
/** With keep-alive on, a model is renewed this long before its end, or halfway there if it is kept only briefly. */
const MARGIN_MS = 30_000;
const RETRY_MS = 5_000;
const TICK_MS = 500;

interface Needs {
  servers: Servers;
  requests: Requests;
  wish: KeepAliveWish;
}

export class KeepLoaded {
  readonly #ticker = new Ticker(TICK_MS);
  #renewedAt = 0;

  constructor(private readonly needs: Needs) {}

  /** Starts to watch the model's expiry, for as long as the pause lasts. */
  start(ctx: ExtensionContext): void {
    this.#renewedAt = Date.now();
    if (ctx.hasUI && this.#findRenewable(ctx)) this.#ticker.start(() => this.#renewIfDue(ctx));
  }

  stop(): void {
    this.#ticker.stop();
  }

  async renew(ctx: ExtensionContext): Promise<void> {
    this.#renewedAt = Date.now();
    await this.#findRenewable(ctx)?.keepLoaded();
  }

  async #renewIfDue(ctx: ExtensionContext): Promise<void> {
    const server = this.needs.servers.find(ctx);
    if (!server || server.loss || !this.needs.wish.isOn(ctx)) return;
    // Ollama may not have answered in time after the run, and a renewal asks it again.
    const expiresAt = server.expiresAt ?? this.#renewedAt + RETRY_MS;
    const margin = Math.min(MARGIN_MS, (expiresAt - this.#renewedAt) / 2);
    if (margin > 0 && Date.now() >= expiresAt - margin) await this.renew(ctx);
  }

  #findRenewable(ctx: ExtensionContext): Server | undefined {
    const { servers, requests: { last } } = this.needs;
    const server = servers.find(ctx);
    if (!last || server?.kind !== "ollama" || server !== servers.find(ctx, last.model)) return undefined;
    return Date.now() - last.sentAt < MAX_PAUSE_MS ? server : undefined;
  }
}
