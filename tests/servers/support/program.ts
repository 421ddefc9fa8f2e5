// This runs other programs, both servers and those that do a job and end.

import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { TIMEOUT_MS } from "../../support/rpc.ts";
import { Sandbox } from "../../support/sandbox.ts";

const POLL_MS = 20;
/** llama-server may never end if a question arrives with the signal. Ollama needs time to end its runner. */
const STOP_MS = 5_000;
const SHOWN_LOG_CHARACTERS = 4_000;

export function runProgram(program: string, ...args: string[]): void {
  const { error, status, stderr } = spawnSync(program, args, { encoding: "utf8" });
  if (status !== 0) throw new Error(`Cannot run ${program} ${args.join(" ")}: ${error?.message ?? stderr}`);
}

/** It asks until there is an answer, and returns it. */
export async function waitFor<Answer>(what: string, ask: () => Answer | Promise<Answer>): Promise<NonNullable<Answer>> {
  const deadline = performance.now() + TIMEOUT_MS;
  while (performance.now() < deadline) {
    const answer = await ask();
    if (answer) return answer;
    await setTimeout(POLL_MS);
  }
  throw new Error(`The server timed out before ${what}`);
}

/** With a body it is a POST. Each has a new connection, since the server may be closing an idle one. */
export function send(url: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const headers = { "content-type": "application/json", connection: "close" };
  return fetch(url, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
}

/** It returns the JSON of the answer, and throws for an error. */
export async function ask<Answer>(url: string, body?: object): Promise<Answer> {
  const response = await send(url, body);
  if (!response.ok) throw new Error(`The server refused ${url}: ${await response.text()}`);
  return response.json();
}

/** A server keeps its port on loopback and its scratch folder when it is started again. */
export abstract class ServerProgram {
  protected readonly box: Sandbox = new Sandbox();
  protected readonly port: number = findFreePort();
  readonly url: string = `http://127.0.0.1:${this.port}`;
  #process?: ChildProcess;
  #closed?: Promise<unknown>;

  /** A server that is running starts again, with an empty cache. */
  abstract start(): Promise<this>;

  /** The log goes back only to the last start. */
  get log(): string {
    return readFileSync(this.box.path("log"), "utf8");
  }

  send(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
    return send(this.url + path, body, signal);
  }

  ask<Answer>(path: string, body?: object): Promise<Answer> {
    return ask(this.url + path, body);
  }

  async stop(): Promise<void> {
    const child = this.#process;
    child?.kill();
    const timer = globalThis.setTimeout(() => child?.kill("SIGKILL"), STOP_MS);
    await this.#closed;
    clearTimeout(timer);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
    this.box[Symbol.dispose]();
  }

  /** It returns once `healthPath` answers. Of this process's environment the program gets only PATH. */
  protected async launch([program, ...args]: string[], env: Record<string, string>, healthPath: string): Promise<void> {
    await this.stop();
    const log = openSync(this.box.path("log"), "w");
    const scratch = { PATH: this.box.env.PATH, HOME: this.box.env.HOME };
    const child = spawn(program, args, { env: { ...scratch, ...env }, stdio: ["ignore", log, log] });
    let hasEnded = false;
    this.#process = child;
    this.#closed = once(child, "close").catch(() => {}).then(() => hasEnded = true);
    closeSync(log);
    try {
      await waitFor(`${program} started`, () => {
        if (hasEnded) throw new Error(`${program} did not start:\n${this.log.slice(-SHOWN_LOG_CHARACTERS)}`);
        return this.#answers(healthPath);
      });
    } catch (error) {
      await this[Symbol.asyncDispose]();
      throw error;
    }
  }

  async #answers(path: string): Promise<boolean> {
    const response = await this.send(path).catch(() => undefined);
    await response?.body?.cancel();
    return response?.ok === true;
  }
}

function findFreePort(): number {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}
