import { clearInterval, setInterval } from "node:timers";

/** Repeats some work until it is stopped. It keeps no program alive. */
export class Ticker {
  #timer?: ReturnType<typeof setInterval>;

  constructor(private readonly intervalMs: number) {}

  start(work: () => unknown): void {
    this.stop();
    this.#timer = setInterval(() => this.#tick(work), this.intervalMs).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  async #tick(work: () => unknown): Promise<void> {
    try {
      await work();
    } catch {
      // An SDK program may dispose of a session without an event. Its context then throws at every use.
      this.stop();
    }
  }
}
