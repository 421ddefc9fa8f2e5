// Real pi runs in front of a real server, with the verbs of the scripted tests.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { call, type Options, Pi, UNPRICED } from "../../support/pi.ts";
import type { Request } from "../../support/request.ts";
import type { Reply } from "../../support/server.ts";
import type { Client, ClientHooks } from "./client.ts";
import { CLIENT_HEADER, ServerProxy } from "./proxy.ts";
import type { RealServer } from "./real_server.ts";

export { asksForSummary, call, SUMMARY } from "../../support/pi.ts";
export { onlyReads as isPrefill } from "../../support/request.ts";
export { startLlama } from "./llama.ts";
export { startOllama } from "./ollama.ts";

export interface LocalOptions extends Omit<Options, "api" | "server"> {
  thinking?: boolean;
  server?: ClientHooks;
}

export class LocalPi extends Pi<Client> {
  #files = 0;

  /** Without an `agentDir` it uses that of its own sandbox. */
  constructor(private readonly proxy: ServerProxy, options: LocalOptions, private readonly agentDir?: string) {
    const { thinking, server: hooks, model, settings, ...rest } = options;
    const headers = { [CLIENT_HEADER]: "$TEST_CLIENT" };
    super({
      ...rest,
      model: { ...UNPRICED, ...proxy.server.model, headers, ...model },
      settings: { defaultThinkingLevel: thinking ? "medium" : "off", ...settings },
    }, proxy.connect(hooks));
  }

  override get env(): Record<string, string> {
    return { ...super.env, TEST_CLIENT: this.server.id, ...this.agentDir && { PI_CODING_AGENT_DIR: this.agentDir } };
  }

  /** The result of the call is `text`. A toy writes only about 100 tokens a second, so long arguments are slow. */
  callFor(text: string): Reply {
    const path = `result${this.#files++}.txt`;
    writeFileSync(join(this.box.cwd, path), text);
    return call("read", { path });
  }

  /** It returns the tokens that the server had to read. */
  readFor(request: Request): number {
    return this.server.readings.get(request)!.read;
  }

  /**
   * It starts a pi in another terminal, with this one's agent dir, and so its address, models and settings.
   * Unless it `shares` them, it has a project and a session of its own.
   */
  startAnother(options: LocalOptions & { shares?: "project" | "session" } = {}): Promise<LocalPi> {
    const { shares, ...rest } = options;
    const other = new LocalPi(this.proxy, rest, this.env.PI_CODING_AGENT_DIR);
    if (shares) other.box.cwd = this.box.cwd;
    if (shares === "session") other.sessionFile = this.sessionFile;
    return other.open();
  }
}

export function startPi(server: RealServer, options: LocalOptions = {}): Promise<LocalPi> {
  return new LocalPi(new ServerProxy(server), options).open();
}
