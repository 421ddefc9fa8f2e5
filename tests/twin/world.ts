// Plays a history in one pi, and notes what the rules need after each step.

import { setTimeout } from "node:timers/promises";
import systemPin from "../../mod.ts";
import { asksForSummary, call, MID_CONVERSATION, onlyReads, Pi, TAKES_TOOLS, UNPRICED, use } from "../support/pi.ts";
import { CACHELESS, dropsReasoning, truncating } from "../support/quirks.ts";
import { USER_AFTER_TOOL } from "../support/refusals.ts";
import { lines } from "../support/samples.ts";
import { FACTS, NEIGHBOURS, SECRETS } from "./neighbours.ts";

/** No history comes near the threshold, so both twins compact just where a reply says that it has filled the window. */
const THRESHOLD_TOKENS = 500_000;
const COMPACTION = { enabled: true, keepRecentTokens: 5_000, reserveTokens: 1_000_000 - THRESHOLD_TOKENS };
/** Near enough for a summary in a pause, and far from the size of any prompt. */
const NEAR_TOKENS = 1_500;
const CUT_TOKENS = 16_000;
const PROMPT_TIMEOUT_MS = 20_000;

const SERVERS = {
  "plain": {},
  "llama.cpp": { name: "llama.cpp" },
  "drops reasoning": { name: "llama.cpp", render: dropsReasoning },
  "cuts": truncating(CUT_TOKENS),
  "silent": { silent: true },
  "cacheless": CACHELESS,
  "strict roles": { refuses: [USER_AFTER_TOOL] },
};

const MODELS = { folding: {}, patches: MID_CONVERSATION, tools: TAKES_TOOLS };

const BAD_SUMMARIES = {
  "chat": { text: "Sure, next I'll edit the file." },
  "tool call": call("late", { from: "a summary" }),
  "tool call as text": { text: '<tool_call>{"name": "work", "arguments": {}}</tool_call>' },
  "error": { status: 400 },
};

const find = (pattern, text) => [...new Set(text.match(pattern))];

const isCut = (request) => SERVERS.cuts.render(request) !== truncating(Infinity).render(request);

export class World {
  /** The neighbours see this. */
  state = { step: 0 };
  /** Each tool that has run, with its arguments. */
  ran = [];
  rules = lines(60).split("\n");
  /** Requests that lack what a neighbour adds to pi's own. */
  unsigned = 0;
  summaryCount = 0;
  /** Requests that were sent while the user was away. */
  ahead = new Set();
  afterGivingUp = new Set();

  constructor(readonly history, readonly withPackage) {
    const { api, model, priced, reasons, server, insist, neighbours, position, hangs } = history;
    const extensions = neighbours.map((name) => (pi) => NEIGHBOURS[name](pi, this.state));
    if (withPackage) extensions.splice(position, 0, systemPin);
    // A user who says that a server has a cache is taken to be right.
    const switches = insist.filter((name) => name !== "summary" || server !== "cacheless");
    this.pi = new Pi({
      api,
      parts: false,
      extensions: [(pi) => this.#addTools(pi), ...extensions],
      files: { "project/AGENTS.md": this.rules.join("\n") },
      model: { ...MODELS[model], ...priced ? {} : UNPRICED, reasoning: reasons },
      server: { ...SERVERS[server], intercept: (request) => this.#intercept(request) },
      settings: {
        systemPin: Object.fromEntries(switches.map((name) => [name, true])),
        compaction: COMPACTION,
        retry: { enabled: false, provider: { maxRetries: 0, timeoutMs: hangs ? 2_000 : undefined } },
      },
      timeoutMs: PROMPT_TIMEOUT_MS,
    });
  }

  /** What there is to compare after each step. */
  async play() {
    const { pi } = this;
    const outcomes = [];
    try {
      await pi.open();
      for (const step of [{ kind: "prompt", size: 400, turns: [], ends: "answer" }, ...this.history.steps]) {
        this.state.step++;
        this.marks = 1000 * this.state.step;
        await this[step.kind](step);
        if (step.pauses) await this.pause();
        outcomes.push(this.#observe());
      }
    } finally {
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

  /** Long enough for work in the background to start, and to end. */
  async pause() {
    if (!this.#mayWorkAhead()) return;
    await setTimeout(150);
    if (!this.history.hangs) await this.pi.until("the server was idle", () => this.pi.server.open.size === 0);
  }

  async tree({ back, summarize }) {
    const target = this.session.getBranch().filter(({ message }) => message?.role === "user").slice(1).at(-back);
    if (target) await this.pi.command(`/puppet ${JSON.stringify({ tree: target.id, options: { summarize } })}`);
  }

  async edit({ how }) {
    const { step } = this.state;
    const hasSecret = (rule) => rule.includes("secret");
    const EDITS = {
      "add": (rules) => [...rules, `Law ${step}.`],
      "change": (rules) => rules.with(step, `Act ${step}.`),
      "add a secret": (rules) => [...rules, `The key is secret-${this.marks++}.`],
      "change the secrets": (rules) => rules.map((rule, i) => hasSecret(rule) ? `Key ${i} is in the vault.` : rule),
      "delete the secrets": (rules) => rules.filter((rule) => !hasSecret(rule)),
    };
    this.rules = EDITS[how](this.rules);
    await this.pi.edit("project/AGENTS.md", this.rules.join("\n"));
  }

  section({ secret }) {
    this.pi.order({ sections: { memory: secret ? `It is secret-${this.marks++}.` : `Memory ${this.state.step}.` } });
  }

  async toggle({ tool }) {
    await this.pi.tools({ [this.api.getActiveTools().includes(tool) ? "off" : "on"]: [tool] });
  }

  async restart() {
    // pi reopens a session at its last entry, so a move in the tree needs one to outlast a restart in both twins.
    this.api.appendEntry("bookmark");
    await this.pi.restart();
  }

  async refresh() {
    if (this.withPackage) await this.pi.command("/system-pin refresh");
  }

  async switch() {
    this.second = !this.second;
    await this.pi.switchModel(this.second ? "two" : "one");
  }

  #write(size, secret) {
    return `fact-${this.marks++} ${secret ? `secret-${this.marks++}` : ""}\n${lines(size, "Line")}`;
  }

  #call({ tool, size, secret }) {
    const mark = this.marks;
    this.marks += 2;
    return tool === "late" ? use("late", { mark }) : call("job", { mark, size, secret, loads: tool === "load" });
  }

  /** The model repeats any placeholder that it has just been shown. It may bring the window near pi's threshold. */
  #reply(action, tokensToGo) {
    const fact = `fact-${this.marks++}`;
    return (request) => ({
      ...typeof action === "function" ? action(request) : action,
      text: `Noted ${fact} ${find(/vault-\d+/g, request.newest).join(" ")}`,
      thinking: this.history.reasons ? "Let me see." : undefined,
      outputTokens: this.#countOutput(request, tokensToGo),
    });
  }

  #countOutput(request, tokensToGo) {
    if (tokensToGo === undefined) return undefined;
    const prompt = this.pi.server.quirks.render?.(request) ?? request.bytes;
    return tokensToGo === 0 ? THRESHOLD_TOKENS : THRESHOLD_TOKENS - tokensToGo - (prompt.length >> 2);
  }

  #intercept(request) {
    const { server } = this.pi;
    const { neighbours, hangs, summaries } = this.history;
    const signs = neighbours.some((name) => name.startsWith("signs each"));
    const isAhead = this.withPackage && (onlyReads(request) || this.#showsWriting() && asksForSummary(request));
    if (isAhead) this.ahead.add(request);
    // Work in the background may have been signed before the step began, and have left the footer by now.
    const age = this.state.step - Number(request.headers.get("x-token") ?? -Infinity);
    const mayBeOld = this.#mayWorkAhead() && (isAhead || asksForSummary(request));
    if (signs && (mayBeOld ? age === Infinity : age > 0)) this.unsigned++;

    if (!isAhead && server.requests.includes(request)) this.#noteGivingUp(request);
    if (onlyReads(request) || isAhead && hangs) return { hangs };
    const isOurs = asksForSummary(request);
    if (!isOurs && !server.summaries.includes(request)) return undefined;
    if (isOurs && summaries !== "good") return BAD_SUMMARIES[summaries];
    // Its length is fixed, so that pi cuts both twins in the same place.
    const seen = find(FACTS, server.quirks.render?.(request) ?? request.bytes);
    return { text: `## Goal\n${seen.join(" ").padEnd(1600, ".")}\n## Progress` };
  }

  /** When another extension turns out to undo its work, keep goes back to pi's own request with the next one. */
  #noteGivingUp(request) {
    if (asksForSummary(request)) return;
    // A request that failed has read nothing, so the next one pays.
    if (this.pi.server.readings.has(this.paying)) [this.givesUp, this.paying] = [false, undefined];
    if (this.givesUp) this.afterGivingUp.add(this.paying = request);
    const isHarm = ({ data }) => ["note-removed", "prompt-edited"].includes(data?.kind);
    const harms = this.session.getEntries().filter(isHarm).length;
    this.givesUp ||= harms > (this.harms ?? 0);
    this.harms = harms;
  }

  #mayWorkAhead() {
    return this.withPackage && (SERVERS[this.history.server].name || this.history.insist.includes("warm"));
  }

  #showsWriting() {
    return this.pi.events.findLast(({ statusKey }) => statusKey === "system-pin.warm")?.statusText?.startsWith(
      "writing",
    );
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

  /** Summaries that were saved in this step, although a neighbour vetoes all in it. */
  #listVetoed() {
    const all = this.session.getEntries().filter(({ summary }) => summary !== undefined);
    const fresh = all.slice(this.summaryCount);
    this.summaryCount = all.length;
    return this.history.neighbours.includes("vetoes some summaries") && this.state.step % 3 === 0 ? fresh : [];
  }

  /** Two of pi's own summary requests may share their start. Only a server with one slot loses that to a read-ahead. */
  #countRead(request) {
    const { readings, summaries } = this.pi.server;
    const { read = 0, cached = 0 } = readings.get(request) ?? {};
    return summaries.includes(request) ? read + cached : read;
  }

  #observe() {
    const { server, notices } = this.pi;
    const requests = [...server.requests, ...server.summaries];
    const branch = this.session.getBranch();
    const summaries = branch.filter(({ summary }) => summary !== undefined);
    const awaited = requests.filter((request) => !this.ahead.has(request) && !this.afterGivingUp.has(request));
    return {
      secrets: find(SECRETS, requests.map(({ raw }) => raw).join()),
      facts: find(FACTS, JSON.stringify(this.session.buildSessionContext().messages)),
      ran: [...this.ran],
      answers: branch.filter(({ message }) => message?.stopReason === "stop").length,
      theirSummaries: summaries.filter(({ summary }) => summary === "Theirs.").length,
      compactions: branch.filter(({ type }) => type === "compaction").length,
      vetoed: this.#listVetoed(),
      gateSawNote: /stopped,prompt-edited/.test(this.session.getEntries().map(({ data }) => data?.kind).join()),
      labels: branch.filter(({ type }) => type === "label").length,
      tokens: awaited.reduce((total, request) => total + this.#countRead(request), 0),
      wasCut: requests.some((request) => this.history.server === "cuts" && isCut(request)),
      asked: awaited.filter(asksForSummary).length,
      fromCache: this.session.getEntries().filter(({ fromHook, summary }) => fromHook && summary !== "Theirs.").length,
      readAheads: requests.filter(onlyReads).length,
      ahead: this.pi.saved("summary").filter(({ ahead }) => ahead).length,
      asides: this.pi.saved("summary").map(({ aside }) => aside),
      notes: requests.filter(({ raw }) => raw.includes("<prompt_update>")).length,
      heads: this.session.getEntries().flatMap(({ customType, data }) =>
        customType?.endsWith(".head") ? data.reason : []
      ),
      refusals: [...server.refusals],
      unsigned: this.unsigned,
      failures: notices.filter((text) => text.includes("pi goes on as it would alone")),
    };
  }
}
