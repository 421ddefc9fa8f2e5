// Real pi inside the test's own process, behind the RPC commands that the tests use. A session takes a twentieth of
// the time of a pi process to start.

import { AsyncLocalStorage } from "node:async_hooks";
import process from "node:process";
import {
  type AgentSessionRuntime,
  createAgentSessionFromServices,
  createAgentSessionRuntime,
  createAgentSessionServices,
  type ExtensionFactory,
  type ExtensionUIContext,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { Channel, type RpcEvent, TIMEOUT_MS } from "./rpc.ts";

/** Test files share the real environment, so each session reads one of its own. */
const environment = new AsyncLocalStorage<Record<string, string>>();
const realEnvironment = process.env;
Object.defineProperty(process, "env", { get: () => environment.getStore() ?? realEnvironment });

/** Each session also has a clock of its own, which a test may set forward. */
const realNow = Date.now;
Date.now = () => realNow() + Number(environment.getStore()?.SKIPPED_MS ?? 0);
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, args) => Reflect.construct(RealDate, args.length > 0 ? args : [Date.now()]),
});

export interface Launch {
  cwd: string;
  env: Record<string, string>;
  extensions: ExtensionFactory[];
  sessionFile?: string;
}

/** What the tests use of the class in pi's cache-warmer.js. */
interface CacheWarmer {
  run?: { timer?: ReturnType<typeof setTimeout> };
  refresh(run: unknown): Promise<void>;
}

type Fields = Record<string, never>;

export class Embedded extends Channel {
  /** What the user has typed and not sent. */
  draft = "";
  readonly #keyHandlers = new Set<(data: string) => unknown>();
  #runtime!: AgentSessionRuntime;

  constructor(readonly launch: Launch, log: RpcEvent[]) {
    super(log);
  }

  open(): Promise<this> {
    return environment.run(this.launch.env, async () => {
      const { cwd, env, extensions, sessionFile } = this.launch;
      const sessionManager = sessionFile
        ? SessionManager.open(sessionFile, undefined, cwd)
        : SessionManager.create(cwd);
      this.#runtime = await createAgentSessionRuntime(async ({ cwd, agentDir, ...rest }) => {
        const resourceLoaderOptions = { extensionFactories: extensions, noThemes: true };
        const services = await createAgentSessionServices({ cwd, agentDir, resourceLoaderOptions });
        return { ...await createAgentSessionFromServices({ services, ...rest }), services, diagnostics: [] };
      }, { cwd, agentDir: env.PI_CODING_AGENT_DIR, sessionManager });
      this.#runtime.setRebindSession(() => this.#bind());
      await this.#bind();
      return this;
    });
  }

  async send(type: string, fields: object = {}, timeoutMs = TIMEOUT_MS): Promise<Record<string, unknown>> {
    const { promise: late, reject } = Promise.withResolvers<never>();
    const timer = setTimeout(() => reject(new Error(`pi timed out before answering ${type}`)), timeoutMs);
    try {
      const answer = environment.run(this.launch.env, () => this.#run(type, fields as Fields));
      return { ...await Promise.race([answer, late]) as object };
    } finally {
      clearTimeout(timer);
    }
  }

  /** As in the TUI, handlers see the key before the editor does. */
  type(text: string): void {
    environment.run(this.launch.env, () => this.#keyHandlers.forEach((handler) => handler(text)));
    this.draft += text;
  }

  /** Does what pi's timer for renewals does when it goes off, if it is set. pi has no public way to hurry it. */
  async fireRenewalTimer(): Promise<void> {
    const warmer = (this.#runtime.session as unknown as { _cacheWarmer: CacheWarmer })._cacheWarmer;
    const { run } = warmer;
    if (!run) return;
    clearTimeout(run.timer);
    await environment.run(this.launch.env, () => warmer.refresh(run));
  }

  async close(): Promise<void> {
    await environment.run(this.launch.env, () => this.#runtime.dispose());
    // Deno can leak this session's context into the next test, whose clock must not be ahead.
    delete this.launch.env.SKIPPED_MS;
  }

  #run(type: string, fields: Fields): unknown {
    const runtime = this.#runtime;
    const { session } = runtime;
    const commands: Record<string, () => unknown> = {
      prompt: () =>
        new Promise((resolve, reject) => {
          // An older pi also reports a failure here, before it throws.
          const preflightResult = (outcome: unknown) => outcome !== false && resolve(outcome);
          session.prompt(fields.message, { images: fields.images, source: "rpc", preflightResult }).catch(reject);
        }),
      steer: () => session.steer(fields.message),
      abort: () => session.abort(),
      compact: () => session.compact(fields.customInstructions),
      get_state: () => ({ sessionFile: session.sessionFile }),
      get_session_stats: () => session.getSessionStats(),
      set_model: () => session.setModel(runtime.services.modelRuntime.getModel(fields.provider, fields.modelId)!),
      set_thinking_level: () => session.setThinkingLevel(fields.level),
      set_auto_compaction: () => session.setAutoCompactionEnabled(fields.enabled),
      block_images: () => session.settingsManager.setBlockImages(true),
      new_session: () => runtime.newSession(),
      switch_session: () => runtime.switchSession(fields.sessionPath),
      fork: () => runtime.fork(fields.entryId),
    };
    return commands[type]();
  }

  async #bind(): Promise<void> {
    const runtime = this.#runtime;
    const { session } = runtime;
    this.#keyHandlers.clear();
    session.subscribe((event) => this.receive(event as RpcEvent));
    const ui: Partial<ExtensionUIContext> = {
      ...session.extensionRunner.getUIContext(),
      notify: (message) => this.receive({ type: "ui", method: "notify", message }),
      setStatus: (statusKey, statusText) => this.receive({ type: "ui", method: "setStatus", statusKey, statusText }),
      getEditorText: () => this.draft,
      onTerminalInput: (handler) => {
        this.#keyHandlers.add(handler);
        return () => this.#keyHandlers.delete(handler);
      },
    };
    await session.bindExtensions({
      uiContext: ui as ExtensionUIContext,
      mode: "rpc",
      commandContextActions: {
        waitForIdle: () => session.waitForIdle(),
        newSession: (options) => runtime.newSession(options),
        fork: (entryId, options) => runtime.fork(entryId, options),
        navigateTree: (targetId, options) => session.navigateTree(targetId, options),
        switchSession: (path, options) => runtime.switchSession(path, options),
        reload: () => session.reload(),
      },
      onError: (error) => this.receive({ type: "extension_error", ...error }),
    });
  }
}
