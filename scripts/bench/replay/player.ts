// Plays the user and the model of a recording to real pi. No time is waited: pi's clock is set forward instead.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describeError } from "../../../lib/text.ts";
import { asksForSummary, onlyReads, type Options } from "../../../tests/support/pi.ts";
import type { Request } from "../../../tests/support/request.ts";
import { lines } from "../../../tests/support/samples.ts";
import { ROOT } from "../../../tests/support/sandbox.ts";
import type { Reading, Reply } from "../../../tests/support/server.ts";
import { type Cause, type Costs, Ledger } from "./ledger.ts";
import { describeAddition, type Recording } from "./recording.ts";
import type { Arm, Setup } from "./setup.ts";
import { buildStage, type Stage } from "./stage.ts";

/** The model writes these 1,500 tokens for every summary, pi's or ours. */
const SUMMARY = `## Goal\n## Progress\n${lines(125, "Summary")}`;
/** pi asks for a second summary when it cuts in the middle of a run, and gets these 500 tokens. */
const SUMMARY_OF_RUN = `## Original Request\n${lines(41, "Request")}`;
/** With thinking on, a reply that was recorded without reasoning gets these 25 tokens of it. */
const THOUGHT = lines(2, "Thought");

const EXTENSIONS = [
  "scripts/bench/replay/clock.ts",
  "scripts/bench/replay/dummy_tools.ts",
  "tests/support/idle_watch.ts",
];
const RECALL = "scripts/bench/replay/recall.ts";

/** A run may take hundreds of requests, on a busy machine. */
const TIMEOUT_MS = 3_600_000;
const POLL_MS = 10;

export interface Tally {
  build: string;
  compactions: number;
  /** The summaries that were written to their end in a pause, whether or not a compaction used them. */
  idleSummaries: number;
  costs: Costs;
}

/** `log` is given a line for each request. */
export async function replay(
  recording: Recording,
  setup: Setup,
  arm: Arm,
  log?: (line: object) => void,
): Promise<Tally> {
  const player = new Player(recording, setup, log);
  await using stage = await buildStage(setup, describePi(setup, arm), {
    intercept: (request) => player.answer(request),
    onReading: (request, reading) => player.account(request, reading),
  });
  return await player.play(stage);
}

function describePi({ keepRecentTokens, recalls }: Setup, arm: Arm): Options {
  const others = [...EXTENSIONS, ...recalls ? [RECALL] : []].map((path) => join(ROOT, path));
  return {
    parts: false,
    puppet: false,
    extensions: arm === "package" ? [...others, ROOT] : others,
    settings: { compaction: { enabled: true, keepRecentTokens }, retry: { enabled: false }, httpIdleTimeoutMs: 0 },
    timeoutMs: TIMEOUT_MS,
  };
}

class Player {
  readonly #ledger: Ledger;
  #stage!: Stage;
  /** The place in the recording of the turn that pi has yet to ask for. */
  #next = 0;
  /** Requests are accounted for one at a time, in the order in which the server has read them. */
  #accounted: Promise<void> = Promise.resolve();
  #failure?: unknown;
  /** It holds from a run's last reply until the next prompt is sent. */
  #isUserAway = false;
  /** Whether the pause is too short for a request of the package's, which the next prompt must therefore meet. */
  #interrupts = false;
  /** Why the next turn will find less in the cache, if a request or a compaction since the last turn explains that. */
  #disturbance?: Cause;
  #compactions = 0;
  #idleSummaries = 0;

  constructor(
    private readonly recording: Recording,
    private readonly setup: Setup,
    private readonly log?: (line: object) => void,
  ) {
    this.#ledger = new Ledger(setup.speeds);
  }

  async play(stage: Stage): Promise<Tally> {
    const { pi, build } = stage;
    const { turns, results } = this.recording;
    this.#stage = stage;
    pi.options.env = { RECORDED_RESULTS: pi.box.write("results.json", results), SKIPPED_MS_FILE: this.#setClock() };
    await pi.open();
    while (this.#next < turns.length) {
      const first = this.#next;
      this.#isUserAway = false;
      this.#interrupts = false;
      this.#setClock();
      await pi.prompt(asText(turns[first].prompt || "Go on."));
      await this.#pause();
      if (this.#failure) throw new Error(`The replay went wrong at turn ${first}: ${describeError(this.#failure)}`);
      if (this.#next === first) throw new Error(`The replay went wrong: pi did not ask for turn ${first}.`);
    }
    const compactions = this.#countCompactions();
    return { build, compactions, idleSummaries: this.#idleSummaries, costs: this.#ledger.costs };
  }

  async answer(request: Request): Promise<Reply> {
    // No real time passes after an abort, so the request would otherwise land in another slot, by chance.
    await this.#stage.waitForSlots();
    if (onlyReads(request)) return {};
    const reply = this.#isSummary(request) ? { text: pickSummary(request) } : this.recording.turns[this.#next]?.reply;
    return { ...reply, thinking: this.setup.thinking ? reply?.thinking || THOUGHT : undefined };
  }

  account(request: Request, reading: Reading): Promise<void> {
    const accounted = this.#accounted.then(() => this.#book(request, this.#ledger.correct(reading)));
    this.#accounted = accounted.catch((error) => void (this.#failure ??= error));
    return this.#accounted;
  }

  /** Lasts until the package has nothing left to do, or the user is back. */
  async #pause(): Promise<void> {
    const { pi } = this.#stage;
    await this.#isPiIdle();
    const isDone = () => pi.idleWork === "none" && pi.server.open.size === 0;
    await until("the work in the pause ended", () => this.#interrupts || isDone());
    if (!this.#interrupts) await this.#accounted;
    this.#stage.forgetRequests();
  }

  async #book(request: Request, reading: Reading): Promise<void> {
    const isInPause = await this.#isPiIdle();
    const turn = this.#next;
    let cause: Cause;
    if (this.#isSummary(request)) cause = await this.#bookSummary(request, reading, isInPause);
    else if (isInPause || onlyReads(request)) cause = await this.#bookPrefill(request, reading, isInPause);
    else cause = await this.#bookTurn(reading);
    this.#setClock();
    this.log?.({ turn, second: Math.round(this.#ledger.nowMs / 1000), cause, ...reading });
  }

  async #bookSummary(request: Request, reading: Reading, isInPause: boolean): Promise<Cause> {
    // The package drops a request at once if the server has found too little of it in the cache.
    const isDropped = !this.#stage.pi.server.open.has(request);
    const written = isDropped ? 0 : await this.#stage.countTokens(pickSummary(request));
    if (!isInPause) {
      const cause = this.#isInRun() ? "summaryInRun" : "summaryBetweenRuns";
      this.#bookPisWork(cause, reading.read, written);
      return cause;
    }
    const isFinished = await this.#bookIdleWork("idleSummary", request, reading, written);
    if (isFinished && !isDropped) this.#idleSummaries++;
    this.#disturbance = "afterIdleSummary";
    return "idleSummary";
  }

  async #bookPrefill(request: Request, reading: Reading, isInPause: boolean): Promise<Cause> {
    if (isInPause) await this.#bookIdleWork("prefill", request, reading, 0);
    else this.#bookPisWork("prefill", reading.read);
    return "prefill";
  }

  /** If the pause is too short, the prompt comes, and either waits or aborts the work. Returns whether it was finished. */
  async #bookIdleWork(cause: Cause, request: Request, reading: Reading, written: number): Promise<boolean> {
    const { pi } = this.#stage;
    const isAborted = () => !pi.server.open.has(request);
    if (!this.#ledger.fitsPause(reading.read, written)) {
      this.#interrupts = true;
      await until("the prompt waited or aborted", () => isAborted() || pi.idleWork === "awaited");
      if (isAborted()) {
        this.#ledger.bookAborted(cause, reading);
        return false;
      }
    }
    this.#ledger.book(cause, reading.read, written);
    return true;
  }

  /** pi's own work follows the prompt, except for a compaction at the end of a run, which begins in the pause. */
  #bookPisWork(cause: Cause, read: number, written = 0): void {
    if (!this.#isUserAway) this.#ledger.endPause();
    this.#ledger.book(cause, read, written);
  }

  /** Returns the cause of whatever the server has read beyond the new tokens. */
  async #bookTurn({ read }: Reading): Promise<Cause> {
    const addition = describeAddition(this.recording, this.#next);
    const newTokens = addition ? Math.min(read, await this.#stage.countNewTokens(addition)) : read;
    const cause = this.#explainReread();
    this.#bookPisWork(cause, read - newTokens);
    this.#bookPisWork("new", newTokens);
    this.#compactions = this.#countCompactions();
    this.#disturbance = undefined;
    await this.#takeTurn();
    return cause;
  }

  #explainReread(): Cause {
    if (this.#countCompactions() > this.#compactions) return this.#isInRun() ? "keptInRun" : "keptBetweenRuns";
    return this.#disturbance ?? (this.recording.turns[this.#next].prompt ? "lastRun" : "other");
  }

  /** Does what the user did while the model wrote this reply. */
  async #takeTurn(): Promise<void> {
    const { pi } = this.#stage;
    const { reply } = this.recording.turns[this.#next++];
    const following = this.recording.turns.at(this.#next);
    const written = reply ? [reply.thinking, reply.text, JSON.stringify(reply.calls)].join("") : "";
    this.#ledger.writeReply(await this.#stage.countTokens(written));
    this.#isUserAway = !this.#isInRun();
    if (this.#isUserAway) this.#ledger.beginPause(following?.pauseMs ?? Infinity);
    else if (following?.prompt) await pi.rpc.send("steer", { message: asText(following.prompt) });

    // A recording may end with a call, which has no next turn to go on with.
    if (reply && (following || !reply.calls?.length)) return;
    await this.#stage.waitForSlots();
    await pi.rpc.send("abort");
  }

  /** Whether the next turn follows tool results. */
  #isInRun(): boolean {
    const { turns } = this.recording;
    return this.#next < turns.length && Boolean(turns[this.#next - 1]?.reply?.calls?.length);
  }

  #isSummary(request: Request): boolean {
    return asksForSummary(request) || this.#stage.pi.server.summaries.includes(request);
  }

  /** Its answer also shows that all of pi's earlier events have arrived. */
  async #isPiIdle(): Promise<boolean> {
    const { isStreaming, isCompacting } = await this.#stage.pi.rpc.send("get_state", {}, TIMEOUT_MS);
    return !isStreaming && !isCompacting;
  }

  #countCompactions(): number {
    return this.#stage.pi.events.filter((event) => event.type === "compaction_end" && "result" in event).length;
  }

  /** Returns the file from which pi reads how far its clock is ahead. */
  #setClock(): string {
    const { nowMs, backAtMs } = this.#ledger;
    const skippedMs = this.#isUserAway ? nowMs : Math.max(nowMs, backAtMs);
    return this.#stage.pi.box.write("skipped", String(Math.round(skippedMs)));
  }
}

function pickSummary({ newest }: Request): string {
  return newest.includes("Create a concise checkpoint") ? SUMMARY_OF_RUN : SUMMARY;
}

/** pi would take a leading slash for a command. */
function asText(prompt: string): string {
  return prompt.replace(/^\//, " /");
}

async function until(what: string, holds: () => boolean): Promise<void> {
  const deadline = performance.now() + TIMEOUT_MS;
  while (!holds()) {
    if (performance.now() > deadline) throw new Error(`pi timed out before ${what}`);
    await sleep(POLL_MS);
  }
}
