// Plays the user and the server of a recording to real pi. No time is waited: pi's clock is set forward instead.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { asksForSummary, Pi, UNPRICED } from "../../../tests/support/pi.ts";
import type { Request } from "../../../tests/support/request.ts";
import { lines } from "../../../tests/support/samples.ts";
import type { Reading, Reply } from "../../../tests/support/server.ts";
import { PrefixCache } from "./prefix_cache.ts";
import type { Recording, Turn } from "./recording.ts";

/** About 1,500 tokens. The scripted model writes this for every summary, pi's or ours. */
const SUMMARY = `## Goal\n## Progress\n${lines(125, "Summary")}`;
/** About 500 tokens, for the second summary that pi asks for when it cuts in the middle of a run. */
const SUMMARY_OF_RUN = `## Original Request\n${lines(41, "Request")}`;

const BACKGROUND_STATUS = "system-pin.warm";
/** Work in the background starts within a few polls of 25 ms. */
const QUIET = { checks: 4, ms: 30 };
/** A run may take hundreds of requests. */
const RUN_TIMEOUT_MS = 600_000;

export interface Setup {
  window: number;
  keepRecentTokens: number;
  /** Tokens a second. */
  speeds: { read: number; write: number };
  /** The folder of the package. Without one, pi runs alone. */
  checkout?: string;
  /** Adds an extension whose text in the system prompt differs at every prompt. */
  recalls?: boolean;
}

export interface Tally {
  compactions: number;
  /** Those whose summary was written in a pause. */
  ahead: number;
  /** The tokens that were read, by what for. */
  fresh: number;
  /** Of the fresh ones, the recalled text where it is first sent. */
  recalled: number;
  summaries: number;
  afterCompactions: number;
  /** The time that the user waited, by what for. */
  freshMs: number;
  summariesMs: number;
  afterCompactionsMs: number;
}

export async function replay(recording: Recording, setup: Setup): Promise<Tally> {
  const player = new Player(recording, setup);
  await using pi = await player.pi.open();
  await player.play();
  const compactions = pi.entries.filter(({ type }) => type === "compaction").length;
  const ahead = pi.saved("summary").filter((data) => (data as { ahead?: boolean }).ahead).length;
  return { ...player.tally, compactions, ahead };
}

class Player {
  readonly pi: Pi;
  readonly tally = {
    fresh: 0,
    recalled: 0,
    summaries: 0,
    afterCompactions: 0,
    freshMs: 0,
    summariesMs: 0,
    afterCompactionsMs: 0,
  };

  readonly #turns: Turn[];
  readonly #cache = new PrefixCache();
  readonly #readings = new WeakMap<Request, Reading>();
  /** The server takes one request at a time. */
  #queue: Promise<unknown> = Promise.resolve();
  #nowMs = 0;
  /** The user is away from the end of a run's last reply until this time. */
  #backAtMs = 0;
  /** Whether the user has come back during a request in the background. */
  #interrupts = false;
  /** The compactions whose kept messages a turn has read. */
  #compactionsRead = 0;
  #memories = "";

  constructor({ turns, results }: Recording, private readonly setup: Setup) {
    const { window, keepRecentTokens, checkout, recalls } = setup;
    const names = ["clock.ts", "dummy_tools.ts", ...recalls ? ["recall.ts"] : []];
    const props = names.map((name) => join(import.meta.dirname!, name));
    this.#turns = [...turns];
    this.pi = new Pi({
      parts: false,
      puppet: false,
      extensions: checkout ? [...props, checkout] : props,
      model: { ...UNPRICED, contextWindow: window },
      settings: { compaction: { enabled: true, keepRecentTokens }, retry: { enabled: false } },
      server: {
        name: "llama.cpp",
        intercept: (request) => this.#queue = this.#queue.then(() => this.#serve(request)) as Promise<Reply>,
        measure: (request) => Promise.resolve(this.#readings.get(request)!),
      },
      timeoutMs: RUN_TIMEOUT_MS,
    });
    this.pi.options.env = {
      RECORDED_RESULTS: this.pi.box.write("results.json", results),
      SKIPPED_MS_FILE: this.pi.box.write("skipped", "0"),
    };
  }

  async play(): Promise<void> {
    while (this.#turns.length > 0) {
      const [turn] = this.#turns;
      this.#skipTo(this.#backAtMs);
      await this.pi.prompt(asText(turn.prompt || "Go on."));
      if (this.#turns[0] === turn) throw new Error("The replay went wrong: pi did not ask for a recorded reply.");
      await this.#waitForQuiet();
      // They would add up to hundreds of megabytes.
      this.pi.requests.length = 0;
      this.pi.server.readings.clear();
    }
  }

  /** Until pi has nothing more to do in this pause, or the pause is over. */
  async #waitForQuiet(): Promise<void> {
    for (let checks = 0; checks < QUIET.checks && !this.#interrupts; checks++) {
      await sleep(QUIET.ms);
      await this.#isPiIdle();
      if (this.#backgroundStatus) checks = 0;
    }
  }

  async #serve(request: Request): Promise<Reply> {
    const reading = this.#cache.read(request);
    this.#readings.set(request, reading);
    const isInBackground = await this.#isPiIdle();
    const isSummary = asksForSummary(request) || this.pi.server.summaries.includes(request);
    if (isSummary) return await this.#summarize(request, reading, isInBackground);

    const compactions = this.pi.events.filter((event) => event.type === "compaction_end" && "result" in event).length;
    // The request after a compaction also has the last reply and its results, which are new.
    const again = compactions > this.#compactionsRead ? reading.read - this.#cache.countLastTurn(request) : 0;
    const afterCompaction = Math.max(0, again);
    const fresh = reading.read - afterCompaction;
    this.tally.afterCompactions += afterCompaction;
    this.tally.fresh += fresh;
    this.tally.afterCompactionsMs += await this.#work(this.#toMs(afterCompaction, 0), isInBackground);
    this.tally.freshMs += await this.#work(this.#toMs(fresh, 0), isInBackground);
    if (isInBackground) return {};
    this.#compactionsRead = compactions;
    const [memories = ""] = request.text.match(/<memories>[^]*?<\/memories>/) ?? [];
    if (memories !== this.#memories) this.tally.recalled += this.#cache.count(memories);
    this.#memories = memories;
    return await this.#takeTurn();
  }

  async #summarize(request: Request, { read }: Reading, isInBackground: boolean): Promise<Reply> {
    const text = request.newest.includes("Create a concise checkpoint") ? SUMMARY_OF_RUN : SUMMARY;
    const ms = this.#toMs(read, this.#cache.count(text));
    this.tally.summaries += read;
    this.tally.summariesMs += await this.#work(ms, isInBackground);
    return { text };
  }

  async #takeTurn(): Promise<Reply> {
    const { reply } = this.#turns.shift() ?? {};
    const [next] = this.#turns;
    const written = reply ? [reply.thinking, reply.text, JSON.stringify(reply.calls)].join("") : "";
    this.#interrupts = false;
    this.#skipTo(this.#nowMs + this.#toMs(0, this.#cache.count(written)));

    const endsRun = !reply?.calls?.length || !next;
    if (endsRun) this.#backAtMs = this.#nowMs + (next?.pauseMs ?? Infinity);
    else if (next.prompt) await this.pi.rpc.send("steer", { message: asText(next.prompt) });
    if (reply) return reply;
    await this.pi.rpc.send("abort");
    return {};
  }

  /** Lets the server work on a request, unless pi aborts it. Returns how much of that time the user waited. */
  async #work(ms: number, isInBackground: boolean): Promise<number> {
    const endMs = this.#nowMs + ms;
    const waitedMs = Math.max(0, endMs - Math.max(this.#nowMs, this.#backAtMs));
    if (isInBackground && waitedMs > 0) {
      this.#skipTo(this.#backAtMs);
      this.#interrupts = true;
      const isAborted = (): boolean => this.#backgroundStatus === undefined;
      await this.pi.until("it waited or aborted", () => isAborted() || this.#backgroundStatus?.startsWith("waiting"));
      if (isAborted()) return 0;
    }
    this.#skipTo(endMs);
    return waitedMs;
  }

  /** Its answer also shows that all of pi's earlier events have arrived. */
  async #isPiIdle(): Promise<boolean> {
    const { isStreaming, isCompacting } = await this.pi.rpc.send("get_state");
    return !isStreaming && !isCompacting;
  }

  get #backgroundStatus(): string | undefined {
    return this.pi.events.findLast(({ statusKey }) => statusKey === BACKGROUND_STATUS)?.statusText;
  }

  #toMs(read: number, written: number): number {
    const { speeds } = this.setup;
    return 1000 * (read / speeds.read + written / speeds.write);
  }

  #skipTo(ms: number): void {
    this.#nowMs = Math.max(this.#nowMs, ms);
    this.pi.box.write("skipped", String(Math.round(this.#nowMs)));
  }
}

/** pi would take a leading slash for a command. */
function asText(prompt: string): string {
  return prompt.replace(/^\//, " /");
}
