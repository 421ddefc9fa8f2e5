// Real pi, a scripted model and a scratch project, behind the verbs of a user.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { ExtensionCommandContext, ExtensionFactory, SessionEntry } from "@earendil-works/pi-coding-agent";
import systemPin from "../../mod.ts";
import { Embedded } from "./embedded.ts";
import { IDLE_WATCH_KEY } from "./idle_watch.ts";
import { fileOfPi, launcher } from "./launch.ts";
import type { Options } from "./options.ts";
import puppet, { type Orders } from "./puppet.ts";
import { type Channel, Rpc, type RpcEvent, TIMEOUT_MS } from "./rpc.ts";
import { ROOT, Sandbox } from "./sandbox.ts";
import { call, ModelServer, type Step, SUMMARY } from "./server.ts";
import { CURRENT, EMBEDDED } from "./versions.ts";
import { CLOUD_ENV } from "./apis.ts";
import type { Request } from "./request.ts";

export { call, SUMMARY };
export * from "./options.ts";
export { ALL_APIS, APIS } from "./apis.ts";
export { asksForSummary, breaks, newHeads, onlyReads } from "./request.ts";

const PUPPET = join(ROOT, "tests/support/puppet.ts");

const SWITCHES = ["trim", "pin", "keep", "summary", "warm", "report"];

/** The path of one of the example extensions that come with pi. */
export const example = (name: string): string => fileOfPi(CURRENT, `examples/extensions/${name}`);

/** What `Pi` needs of the server that it talks to. */
type Backend = Pick<ModelServer, "api" | "url" | "script" | "requests" | "open" | "close">;

export class Pi<Server extends Backend = ModelServer> {
  readonly box = new Sandbox();
  readonly server: Server;
  readonly events: RpcEvent[] = [];
  rpc!: Channel;
  sessionFile?: string;
  #skippedMs = 0;

  /** Given a `server`, it talks to that in place of a scripted one. */
  constructor(public options: Options = {}, server?: Server) {
    const backend: Backend = server ?? new ModelServer(options.api ?? "openai-completions", options.server);
    this.server = backend as Server;
    for (const [name, content] of Object.entries(options.files ?? {})) this.box.write(name, content);
    this.order(options.orders ?? {});
    this.configure();
  }

  configure(): void {
    const { parts, model, settings } = this.options;
    const off = parts ? SWITCHES.filter((name) => !parts.includes(name)) : [];
    const on = this.options.insist ?? [];
    const systemPin = Object.fromEntries([...off.map((name) => [name, false]), ...on.map((name) => [name, true])]);
    this.box.configure(this.server as Backend as ModelServer, model, { systemPin, ...settings });
  }

  /** Starts pi, on the same session if there is one. */
  async open(): Promise<this> {
    this.rpc = this.#needsProcess() ? this.#spawn() : await this.#embed();
    await this.#findSession();
    return this;
  }

  /** Another pi, the command line, extensions in files and pi's built-in MCP extension each need a process. */
  #needsProcess(): boolean {
    const { version = CURRENT, spawn, command, args, env, inherit, files = {}, extensions = [] } = this.options;
    const loadsFiles = extensions.some((extension) => typeof extension === "string") ||
      Object.keys(files).some((name) => /mcp\.json|extensions/.test(name));
    return Boolean(version !== EMBEDDED || spawn || command || args || env || inherit || loadsFiles);
  }

  #spawn(): Rpc {
    const { version = CURRENT, command = launcher(version) } = this.options;
    return new Rpc([...command, "--mode", "rpc", ...this.args], this.box.cwd, this.env, this.events);
  }

  #embed(): Promise<Embedded> {
    const extensions = this.#inLoadOrder(systemPin, puppet, this.options.extensions as ExtensionFactory[]);
    const launch = { cwd: this.box.cwd, env: this.env, extensions, sessionFile: this.sessionFile };
    return new Embedded(launch, this.events).open();
  }

  #inLoadOrder<Extension>(ours: Extension, puppet: Extension, extensions: Extension[] = []): Extension[] {
    const others = this.options.puppet === false ? extensions : [puppet, ...extensions];
    if (this.options.parts === false) return others;
    return this.options.last ? [...others, ours] : [ours, ...others];
  }

  /** Runs one prompt in a process of its own, as `pi -c -p` does. */
  async print(message: string, ...steps: Step[]): Promise<void> {
    this.server.script.push(...steps);
    this.sessionFile ??= this.box.path("session.jsonl");
    const [program, ...args] = [
      ...launcher(this.options.version ?? CURRENT),
      "--mode",
      "text",
      ...this.args,
      "-p",
      message,
    ];
    const options = { args, cwd: this.box.cwd, env: this.env, clearEnv: true };
    const { success, stderr } = await new Deno.Command(program, options).output();
    if (!success) throw new Error(`pi failed: ${new TextDecoder().decode(stderr)}`);
  }

  /** The extensions, the session and any other arguments. */
  get args(): string[] {
    const { extensions = [], args = [] } = this.options;
    // The files are plain JavaScript, which spares each start of pi a compiler.
    const files = extensions.map((extension, i) =>
      typeof extension === "string" ? extension : this.box.write(`extension${i}.mjs`, `export default ${extension}`)
    );
    return [
      ...this.#inLoadOrder(ROOT, PUPPET, files).flatMap((path) => ["-e", path]),
      ...args,
      ...this.sessionFile ? ["--session", this.sessionFile] : [],
    ];
  }

  get env(): Record<string, string> {
    return {
      ...this.options.inherit ?? CLOUD_ENV,
      ...this.box.env,
      ...this.options.env,
      SKIPPED_MS: `${this.#skippedMs}`,
    };
  }

  /** Quits, runs `meanwhile`, and resumes the session with the changed options. */
  async restart(changes: Options = {}, meanwhile?: () => unknown): Promise<void> {
    await this.rpc.close();
    this.options = { ...this.options, ...changes };
    this.configure();
    await meanwhile?.();
    await this.open();
  }

  get requests(): Request[] {
    return this.server.requests;
  }

  /** What extensions have shown to the user. */
  get notices(): string[] {
    return this.events.filter((event) => event.method === "notify").map((event) => event.message ?? "");
  }

  /** What extensions have shown in the status line. Undefined clears it. */
  get statuses(): (string | undefined)[] {
    const shown = this.events.filter(({ method, statusKey }) => method === "setStatus" && statusKey !== IDLE_WATCH_KEY);
    return shown.map((event) => event.statusText);
  }

  /** Waits until something has come about outside a run. */
  async until(what: string, holds: () => unknown): Promise<void> {
    const deadline = Date.now() + TIMEOUT_MS;
    while (!holds()) {
      if (Date.now() > deadline) throw new Error(`pi timed out before ${what}`);
      await setTimeout(10);
    }
  }

  /** Types into the editor of a pi that runs in this process. */
  type(text = "Now"): void {
    (this.rpc as Embedded).type(text);
  }

  /** Sets the clock forward, of a pi that runs in this process. */
  skip(seconds: number): void {
    this.#skippedMs += 1000 * seconds;
    (this.rpc as Embedded).launch.env.SKIPPED_MS = `${this.#skippedMs}`;
  }

  /** The package's work in a pause is "none", "planned", "running", or "awaited" by a prompt. */
  get idleWork(): string {
    return this.events.findLast(({ statusKey }) => statusKey === IDLE_WATCH_KEY)?.statusText ?? "none";
  }

  /** Whether a side request is under way in a pause. */
  isWorkingAhead(): boolean {
    return ["running", "awaited"].includes(this.idleWork);
  }

  /** Lets pi's next renewal fall due now, in a pi that runs in this process. It returns whether pi has sent one. */
  async offerRenewal(): Promise<boolean> {
    const before = this.requests.length;
    await (this.rpc as Embedded).fireRenewalTimer();
    return this.requests.length > before;
  }

  /** Waits for what the package has put off with a timer of no length, and for all events so far. */
  async catchUp(): Promise<void> {
    // Timers of the same length go off in the order in which they were set.
    await setTimeout(0);
    // Once pi has answered, all of its earlier events have arrived.
    await this.rpc.send("get_state");
  }

  /** Pauses until the package has nothing left to do, or until its request is open if that `hangs`. */
  async rest(hangs = false): Promise<void> {
    await this.catchUp();
    const isHanging = () => hangs && this.isWorkingAhead() && this.server.open.size > 0;
    await this.until("the work in the pause ended", () => this.idleWork === "none" || isHanging());
  }

  order(orders: Orders): void {
    this.box.write("orders.json", orders);
  }

  /** Runs a prompt to its end, with the model taking `steps` first, and returns the run's last request. */
  prompt(message = "Go on.", ...steps: Step[]): Promise<Request> {
    this.server.script.push(...steps);
    return this.#run({ message });
  }

  /** `data` is a PNG in base64. */
  promptWithImage(message: string, data: string): Promise<Request> {
    return this.#run({ message, images: [{ type: "image", mimeType: "image/png", data }] });
  }

  /** A run that an extension starts. It takes two turns, since pi before 1.2 flaps on the second. */
  wake(step: Step = call("work")): Promise<Request> {
    return this.prompt(`/puppet ${JSON.stringify({ wake: "A job has finished." })}`, step);
  }

  /** Runs a slash command and returns what it showed. */
  async command(message: string): Promise<string> {
    const before = this.notices.length;
    await this.rpc.send("prompt", { message });
    return this.notices.slice(before).join("\n");
  }

  async reload(): Promise<void> {
    await this.command(`/puppet {"reload":true}`);
  }

  /** Saves a file and has pi read it. */
  async edit(name: string, content: string | object): Promise<void> {
    this.box.write(name, content);
    await this.reload();
  }

  async tools(change: { on?: string[]; off?: string[] }): Promise<void> {
    await this.command(`/puppet ${JSON.stringify(change)}`);
  }

  /** Waits until pi knows a tool with this text in its name or description. */
  async awaitTool(text: string): Promise<void> {
    await this.command(`/puppet ${JSON.stringify({ awaitTool: text })}`);
  }

  async switchModel(modelId: string, provider = "local"): Promise<void> {
    await this.rpc.send("set_model", { provider, modelId });
  }

  compact(customInstructions?: string): Promise<Record<string, unknown>> {
    return this.rpc.send("compact", { customInstructions }, this.options.timeoutMs);
  }

  async newSession(): Promise<void> {
    await this.rpc.send("new_session");
    await this.#findSession();
  }

  async switchSession(sessionPath: string): Promise<void> {
    await this.rpc.send("switch_session", { sessionPath });
    await this.#findSession();
  }

  /** `/tree`, back to just before the user message that contains `text`. */
  async tree(text: string, options: Parameters<ExtensionCommandContext["navigateTree"]>[1] = {}): Promise<void> {
    await this.command(`/puppet ${JSON.stringify({ tree: this.#findPrompt(text), options })}`);
  }

  /** `/fork`, from just before the user message that contains `text`. */
  async fork(text: string): Promise<void> {
    await this.rpc.send("fork", { entryId: this.#findPrompt(text) });
    await this.#findSession();
  }

  /** The lines of the session file, its header included. */
  get entries(): SessionEntry[] {
    return readFileSync(this.sessionFile!, "utf8").trim().split("\n").map((line) => JSON.parse(line));
  }

  /** The data of the saved `system-pin.<kind>` entries. */
  saved(kind: string): unknown[] {
    return this.entries.flatMap((e) => e.type === "custom" && e.customType === `system-pin.${kind}` ? [e.data] : []);
  }

  /** Rewrites the session file with what `change` does to its entries. */
  rewrite(change: (entries: SessionEntry[]) => unknown): void {
    const { entries } = this;
    change(entries);
    writeFileSync(this.sessionFile!, entries.map((entry) => JSON.stringify(entry) + "\n").join(""));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.rpc?.close();
    await this.server.close();
    this.box[Symbol.dispose]();
    const failure = this.events.find((event) => event.type === "extension_error");
    if (failure) throw new Error(`An extension failed: ${JSON.stringify(failure)}`);
  }

  async #run(prompt: Record<string, unknown>): Promise<Request> {
    await Promise.all([
      this.rpc.next("the end of the run", (event) => event.type === "agent_settled", this.options.timeoutMs),
      this.rpc.send("prompt", prompt),
    ]);
    return this.requests.at(-1)!;
  }

  async #findSession(): Promise<void> {
    this.sessionFile = (await this.rpc.send("get_state")).sessionFile as string;
  }

  #findPrompt(text: string): string {
    return this.entries.findLast((entry) =>
      entry.type === "message" && entry.message.role === "user" && JSON.stringify(entry.message).includes(text)
    )!.id;
  }
}

export function start(options?: Options): Promise<Pi> {
  return new Pi(options).open();
}
