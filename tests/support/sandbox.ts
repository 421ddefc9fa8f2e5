import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { credentialsFor } from "./apis.ts";
import type { ModelServer } from "./server.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** A scratch home, agent dir and project, where pi sees one model server and none of the user's keys. */
export class Sandbox {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "pin-")));
  cwd = this.path("project");

  constructor() {
    mkdirSync(this.cwd);
    this.write("orders.json", {});
  }

  /** The agent dir is "agent", and the project "project". */
  path(name: string): string {
    return join(this.dir, name);
  }

  read(name: string): string {
    return readFileSync(this.path(name), "utf8");
  }

  /** Writes text as it is and anything else as JSON, in one step: another process may be polling the file. */
  write(name: string, content: string | object): string {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path("draft"), typeof content === "string" ? content : JSON.stringify(content));
    renameSync(this.path("draft"), this.path(name));
    return this.path(name);
  }

  /** Offers the models "one" and "two", and selects the first. */
  configure(server: ModelServer, model: object = {}, settings: object = {}): void {
    const cost = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 0 };
    const models = ["one", "two"].map((id) => ({ id, contextWindow: 1_000_000, cost, ...model }));
    const provider = { baseUrl: server.url, api: server.api, ...credentialsFor(server.api), models };
    this.write("agent/models.json", { providers: { local: provider } });
    this.write("agent/settings.json", {
      defaultProvider: "local",
      defaultModel: "one",
      compaction: { enabled: false, keepRecentTokens: 1 },
      retry: { baseDelayMs: 1, provider: { maxRetries: 0 } },
      // Codex would try a WebSocket first.
      transport: "sse",
      ...settings,
    });
  }

  get env(): Record<string, string> {
    return {
      PATH: Deno.env.get("PATH") ?? "",
      HOME: this.path("home"),
      PI_CODING_AGENT_DIR: this.path("agent"),
      PI_OFFLINE: "1",
      PI_SKIP_VERSION_CHECK: "1",
      PI_TELEMETRY: "0",
      DENO_NO_UPDATE_CHECK: "1",
      NPM_CONFIG_UPDATE_NOTIFIER: "false",
      PUPPET_ORDERS: this.path("orders.json"),
    };
  }

  /** Copies the working tree to "clone", as a fresh clone would have it. */
  copyCheckout(): string {
    const filter = (path: string) => ![".git", ".cache", "dist", "node_modules"].includes(relative(ROOT, path));
    cpSync(ROOT, this.path("clone"), { recursive: true, filter });
    return this.path("clone");
  }

  [Symbol.dispose](): void {
    rmSync(this.dir, { recursive: true, force: true });
  }
}
