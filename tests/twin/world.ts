// A world plays a history in one pi, and notes what the rules need after each step.

import { setTimeout } from "node:timers/promises";
import systemPin from "../../mod.ts";
import { skip } from "../support/hosted.ts";
import { asksForSummary, call, MID_CONVERSATION, onlyReads, Pi, TAKES_TOOLS, UNPRICED } from "../support/pi.ts";
import { lines } from "../support/samples.ts";
import { FACTS, NEIGHBOURS } from "./neighbours.ts";
import { find, normalize, observe } from "./observe.ts";
import { SERVERS } from "./servers.ts";

/** No history comes near the threshold, so both twins compact just where a reply says that it has filled the window. */
const THRESHOLD_TOKENS = 500_000;
const COMPACTION = { enabled: true, keepRecentTokens: 5_000, reserveTokens: 1_000_000 - THRESHOLD_TOKENS };
/** This is near enough for a summary in a pause, and far from the size of any prompt. */
const NEAR_TOKENS = 1_500;
const PROMPT_TIMEOUT_MS = 20_000;
/** The package looks at a cache's lifetime at this interval. */
const TICK_MS = 500;

const MODELS = { folding: {}, patches: MID_CONVERSATION, tools: TAKES_TOOLS };
const PRICED = { cost: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 0 } };

const BAD_SUMMARIES = {
  "chat": { text: "Sure, next I'll edit the file." },
  "tool call": call("late", { from: "a summary" }),
  "tool call as text": { text: '<tool_call>{"name": "work", "arguments": {}}</tool_call>' },
  "error": { status: 400 },
};

/** These fields differ between any two sessions. `usage` and `diagnostics` are the provider's word on what it read. */
const INCIDENTAL =
  /^(timestamp|usage|diagnostics|durationMs|responseId|tokensBefore|fromId|summary|prompt_?cache_?key|sessionId)$/i;

export class World {
  /** The neighbours see this. */
  state = { step: 0 };
  /** This lists each tool that has run, with its arguments. */
  ran = [];
  /** This is what the first and the last extension's handlers have been given since the last step. */
  inputs = [];
  rules = lines(60).split("\n");
  /** This counts the requests that lack what a neighbour adds to pi's own. */
  unsigned = 0;
  /** These requests were sent while the user was away. */
  ahead = new Set();
  /** In these steps, one of them was sent while another client was at work. */
  intrusions = [];
  turnsSeen = 0;
  summariesSeen = 0;

  /** `idleCompactions` has a promise for each step, by which the package's world tells its twin whether it compacted. */
  constructor(readonly history, readonly withPackage, readonly idleCompactions = []) {
    const { api, model, priced, reasons, server, insist, neighbours, position, hangs, trims } = history;
    this.server = SERVERS[server];
    const extensions = neighbours.map((name) => (pi) => NEIGHBOURS[name](pi, this.state));
    if (withPackage) extensions.splice(position, 0, systemPin);
    this.model = { ...MODELS[model], ...priced ? PRICED : UNPRICED, ...this.server.model, reasoning: reasons };
    const isFree = this.model.cost.input === 0;
    // A user who says that a server has a cache, or that work in a pause is welcome, is taken to be right.
    const switches = insist.filter((name) => name === "summary" ? server !== "cacheless" : isFree);
    if (history.steps.some(({ kind }) => kind === "expire")) switches.push("compactWhenIdle");
    const isBusy = () => !["alone", "typing"].includes(this.away);
    this.pi = new Pi({
      api: this.server.api ?? api,
      parts: false,
      extensions: [(pi) => this.#addTools(pi), (pi) => this.#spy(pi), ...extensions, (pi) => this.#spy(pi)],
      files: { "project/AGENTS.md": this.rules.join("\n") },
      model: this.model,
      // Outside a pause the slots are busy, so that work ahead cannot race the next step in one run and not in another.
      server: { ...this.server, isBusy, intercept: (request) => this.#intercept(request) },
      settings: {
        systemPin: { ...Object.fromEntries(switches.map((name) => [name, true])), trim: trims },
        compaction: COMPACTION,
        retry: { enabled: false, provider: { maxRetries: 0, timeoutMs: hangs ? 2_000 : undefined } },
      },
      timeoutMs: PROMPT_TIMEOUT_MS,
    });
  }

  /** Returns what there is to compare after each step. */
  async play() {
    const { pi } = this;
    const outcomes = [];
    try {
      await pi.open();
      for (const step of [{ kind: "prompt", size: 400, turns: [], ends: "answer" }, ...this.history.steps]) {
        this.state.step++;
        this.marks = 1000 * this.state.step;
        this.away = step.pause;
        await this[step.kind](step);
        if (step.pause) await this.#pause();
        if (step.pause === "typing") await this.#type();
        outcomes.push(observe(this));
      }
    } finally {
      if (this.withPackage) this.idleCompactions.forEach(({ resolve }) => resolve(false));
      const isOnPurpose = ({ error }) => error === "On purpose.";
      pi.events.splice(0, Infinity, ...pi.events.filter((event) => !isOnPurpose(event)));
      await pi[Symbol.asyncDispose]();
    }
    return outcomes;
  }

  async prompt({ size, secret, turns, ends }) {
    const { pi } = this;
    const prompt = `Prompt ${this.#write(size, secret)}`;
    const steps = turns.map((turn) => this.#reply(this.#call(turn), turn.fillsWindow ? 0 : undefined));
    const ENDINGS = {
      "answer": this.#reply({}),
      "full window": this.#reply({}, 0),
      "nearly full": this.#reply({}, NEAR_TOKENS),
      "error": { status: 400 },
      "overloaded": { status: 529 },
      "Esc": () => pi.rpc.send("abort").then(() => ({ status: 499 })),
    };
    await pi.prompt(prompt, ...steps, ENDINGS[ends]);
    pi.server.script.length = 0;
  }

  async compact() {
    await this.pi.compact().catch((error) => {
      if (!/Nothing to compact|Already compacted|cancelled/.test(error.message)) throw error;
    });
  }

  async tree({ back, summarize }) {
    const target = this.session.getBranch().filter(({ message }) => message?.role === "user").slice(1).at(-back);
    if (target) await this.pi.command(`/puppet ${JSON.stringify({ tree: target.id, options: { summarize } })}`);
  }

  async edit({ how }) {
    const { step } = this.state;
    const hasSecret = (rule) => rule.includes("secret");
    const EDITS = {
      "add": (rules) => [...rules, `Law memo-${this.marks++}.`],
      "change": (rules) => rules.with(step, `Act memo-${this.marks++}.`),
      "add a secret": (rules) => [...rules, `The key is secret-${this.marks++}.`],
      "change the secrets": (rules) => rules.map((rule, i) => hasSecret(rule) ? `Key ${i} is in the vault.` : rule),
      "delete the secrets": (rules) => rules.filter((rule) => !hasSecret(rule)),
      "undo": (rules) => this.earlierRules ?? rules,
    };
    [this.earlierRules, this.rules] = [this.rules, EDITS[how](this.rules)];
    await this.pi.edit("project/AGENTS.md", this.rules.join("\n"));
  }

  section({ secret }) {
    this.pi.order({ sections: { memory: `It is ${secret ? "secret" : "memo"}-${this.marks++}.` } });
  }

  async toggle({ tool }) {
    await this.pi.tools({ [this.api.getActiveTools().includes(tool) ? "off" : "on"]: [tool] });
  }

  async restart() {
    // pi reopens a session at its last entry, so a move in the tree needs one to outlast a restart in both twins.
    this.api.appendEntry("bookmark");
    await this.pi.restart();
  }

  /** A refresh is a re-read that the user asks for, so this one does it when the server has lost its cache anyway. */
  async refresh() {
    if (this.model.compat?.supportsMidConvoSystemMessages) return;
    this.pi.server.cache.clear();
    await this.pi.reload();
    if (this.withPackage) await this.pi.command("/system-pin refresh");
  }

  async switch() {
    this.second = !this.second;
    await this.pi.switchModel(this.second ? "two" : "one");
  }

  async newSession() {
    await this.pi.newSession();
    this.summariesSeen = 0;
  }

  /** A five-minute cache runs out. If `compactWhenIdle` has compacted before that, the twin's user does so by hand. */
  async expire() {
    if (!this.model.promptCache) return;
    const compacted = this.idleCompactions[this.state.step];
    await this.idle({ minutes: 281 / 60 });
    if (this.withPackage) compacted.resolve(await this.#waitForIdleCompaction());
    else if (await compacted.promise) await this.compact();
    skip(this.pi, 60);
  }

  async #waitForIdleCompaction() {
    const count = (wanted) => this.pi.events.filter(({ type }) => type === wanted).length;
    const before = count("compaction_start");
    this.isExpiring = true;
    // Timers go off in the order in which they are due, so the package's next tick comes first.
    await setTimeout(TICK_MS);
    await this.pi.rest();
    await this.pi.catchUp();
    await this.pi.until("the compaction ended", () => count("compaction_end") === count("compaction_start"));
    this.isExpiring = false;
    return count("compaction_start") > before;
  }

  /** Both clocks jump, once the package has ended what it had begun. */
  async idle({ minutes }) {
    await this.#pause();
    skip(this.pi, minutes * 60);
  }

  /** A subagent or another client takes the slot of a llama.cpp server. */
  evict() {
    if (this.server.name) this.pi.server.cache.clear();
  }

  restartServer() {
    if (this.server.name || this.server.ollama) this.pi.server.restart();
  }

  /** The user begins a prompt, some seconds after the last key, and deletes it again. */
  async #type() {
    skip(this.pi, 3);
    this.pi.type();
    await this.#pause();
    this.pi.rpc.draft = "";
  }

  /** A pause lasts until the package has no work left in the background. */
  async #pause() {
    if (this.withPackage) await this.pi.rest(this.history.hangs);
  }

  #write(size, secret) {
    return `fact-${this.marks++} ${secret ? `secret-${this.marks++}` : ""}\n${lines(size, "Line")}`;
  }

  #call({ tool, size, secret }) {
    const mark = this.marks;
    this.marks += 2;
    const [name, args] = tool === "late" ? ["late", { mark }] : ["job", { mark, size, secret, loads: tool === "load" }];
    return { calls: [{ id: `id${String(mark).padStart(7, "0")}`, name, args }] };
  }

  /** The model repeats any placeholder that it has just been shown. It may bring the window near pi's threshold. */
  #reply(action, tokensToGo) {
    const fact = `fact-${this.marks++}`;
    return (request) => ({
      ...action,
      text: `Noted ${fact} ${find(/vault-\d+/g, request.newest).join(" ")}`,
      thinking: this.history.reasons ? "Let me see." : undefined,
      outputTokens: this.#countOutput(request, tokensToGo),
    });
  }

  #countOutput(request, tokensToGo) {
    if (tokensToGo === undefined) return undefined;
    const prompt = this.server.render?.(request) ?? request.bytes;
    return tokensToGo === 0 ? THRESHOLD_TOKENS : THRESHOLD_TOKENS - tokensToGo - (prompt.length >> 2);
  }

  /** In a history, `hangs` is true if all work in a pause hangs, and "prefills" if only those do. */
  #intercept(request) {
    const { server } = this.pi;
    const { neighbours, hangs, summaries } = this.history;
    const isOurs = asksForSummary(request);
    // A summary before an expiry takes the place of one that the twin's user waits and pays for.
    const isAhead = onlyReads(request) || isOurs && this.pi.isWorkingAhead() && !this.isExpiring;
    if (isAhead) this.ahead.add(request);
    if (isAhead && this.server.name && this.away === "beside a client") this.intrusions.push(this.state.step);
    // Work in the background may have been signed before the step began.
    const age = this.state.step - Number(request.headers.get("x-token") ?? -Infinity);
    if (neighbours.some((name) => name.startsWith("signs each")) && (isAhead ? age === Infinity : age > 0)) {
      this.unsigned++;
    }

    if (onlyReads(request)) return { hangs: Boolean(hangs) };
    if (isAhead && hangs === true) return { hangs };
    if (!isOurs && !server.summaries.includes(request)) return undefined;
    if (isOurs && summaries !== "good") return BAD_SUMMARIES[summaries];
    // Its length is fixed, so that pi keeps the same messages in both twins.
    const seen = find(FACTS, this.server.render?.(request) ?? request.bytes);
    return { text: `## Goal\n${seen.join(" ").padEnd(1600, ".")}\n## Progress` };
  }

  #spy(pi) {
    for (const type of ["before_agent_start", "context", "context_with_system", "before_provider_request"]) {
      pi.on(type, ({ systemPrompt, messages, payload }) => {
        const json = JSON.stringify(systemPrompt ?? messages ?? payload, (key, value) => {
          return INCIDENTAL.test(key) || this.history.trims && ["docs", "skills"].includes(key) ? undefined : value;
        });
        this.inputs.push(`${type} ${normalize(json, this)}`);
      });
    }
  }

  #addTools(pi) {
    const add = (name, run) =>
      pi.registerTool({
        name,
        description: `Does the ${name} thing`,
        parameters: { type: "object" },
        execute: (_id, args) => {
          this.ran.push([name, args]);
          return Promise.resolve({ content: [{ type: "text", text: run(args) }] });
        },
      });
    add("job", ({ mark, size, secret, loads }) => {
      if (loads) pi.setActiveTools([...new Set([...pi.getActiveTools(), "late"])]);
      return `fact-${mark ?? 0} ${secret ? `secret-${mark + 1}` : ""}\n${lines(size, "Line")}`;
    });
    add("late", ({ mark }) => `fact-${mark}`);
    // pi takes a reply from the millisecond of a compaction for an older one, and would skip the next compaction.
    pi.on("session_compact", async ({ compactionEntry }) => {
      while (Date.now() <= Date.parse(compactionEntry.timestamp)) await setTimeout(1);
    });
    pi.on("session_start", ({ reason }, ctx) => {
      [this.api, this.session] = [pi, ctx.sessionManager];
      if (reason !== "reload") pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "late"));
    });
  }
}
