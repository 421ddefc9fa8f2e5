import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import type { Request } from "../../tests/support/request.ts";
import type { Reading } from "../../tests/support/server.ts";

const FLAGS = "--host 127.0.0.1 -fa on --jinja --offline --no-ui --no-warmup".split(" ");

/** A real llama-server on loopback. */
export class LlamaServer {
  readonly #port = findFreePort();
  readonly url: string = `http://127.0.0.1:${this.#port}`;
  /** Its `Server` header. */
  name?: string;
  #process?: ChildProcess;
  #closed?: Promise<unknown>;

  constructor(private readonly modelFile: string, private readonly flags: string[]) {
    if (!spawnSync("llama-server", ["--version"]).error) return;
    throw new Error(
      "Cannot measure a real cache: llama-server is not on PATH. " +
        "`micromamba create -y -p DIR -c conda-forge llama.cpp` puts one in DIR/bin.",
    );
  }

  /** Starts it, or starts it again, with an empty cache. */
  async start(): Promise<this> {
    await this[Symbol.asyncDispose]();
    const args = ["-m", this.modelFile, "--port", String(this.#port), ...FLAGS, ...this.flags];
    const server = spawn("llama-server", args, { stdio: ["ignore", "ignore", "pipe"] });
    this.#process = server;
    this.#closed = once(server, "close");
    let log = "";
    server.stderr.on("data", (chunk) => log = (log + chunk).slice(-4000));
    while (true) {
      const health = await fetch(`${this.url}/health`).catch(() => undefined);
      await health?.body?.cancel();
      this.name = health?.headers.get("server") ?? undefined;
      if (health?.ok) return this;
      if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server did not start:\n${log}`);
      await setTimeout(50);
    }
  }

  /** Has it read a request, and answer with one token. */
  async measure({ body }: Request): Promise<Reading> {
    const unstreamed = { stream: undefined, stream_options: undefined, max_completion_tokens: undefined };
    const { timings } = await this.#post("v1/chat/completions", {
      ...body,
      ...unstreamed,
      max_tokens: 1,
      temperature: 0,
    });
    return { read: timings.prompt_n, cached: timings.cache_n };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#process?.kill();
    await this.#closed;
  }

  async #post(path: string, body: object): Promise<{ timings: Record<string, number> }> {
    const response = await fetch(`${this.url}/${path}`, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`llama-server refused a request: ${await response.text()}`);
    return response.json();
  }
}

function findFreePort(): number {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}
