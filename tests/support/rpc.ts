import { spawn } from "node:child_process";
import { once } from "node:events";

/** The fields of pi's RPC output that the harness reads. */
export interface RpcEvent {
  type: string;
  id?: string;
  method?: string;
  message?: string;
  statusText?: string;
  success?: boolean;
  error?: string;
  data?: Record<string, unknown>;
}

export const TIMEOUT_MS = 60_000;

/** A pi process in RPC mode. */
export class Rpc {
  readonly #child;
  readonly #exited: Promise<unknown>;
  readonly #listeners = new Set<(event: RpcEvent) => void>();
  #stderr = "";

  constructor([program, ...args]: string[], cwd: string, env: Record<string, string>, log: RpcEvent[]) {
    this.#child = spawn(program, args, { cwd, env });
    this.#exited = once(this.#child, "close");
    this.#child.stderr.on("data", (chunk) => this.#stderr += chunk);
    // Not with readline, which also splits at U+2028.
    let rest = "";
    this.#child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop()!;
      for (const event of lines.map((line): RpcEvent => JSON.parse(line))) {
        log.push(event);
        for (const listener of this.#listeners) listener(event);
      }
    });
  }

  /** The next event that `matches`. */
  next(what: string, matches: (event: RpcEvent) => boolean, timeoutMs = TIMEOUT_MS): Promise<RpcEvent> {
    const { promise, resolve, reject } = Promise.withResolvers<RpcEvent>();
    const fail = (why: string) => () => reject(new Error(`pi ${why} before ${what}\n${this.#stderr}`));
    const timer = setTimeout(fail("timed out"), timeoutMs);
    const listener = (event: RpcEvent) => matches(event) && resolve(event);
    this.#listeners.add(listener);
    this.#exited.then(fail("exited"));
    return promise.finally(() => {
      clearTimeout(timer);
      this.#listeners.delete(listener);
    });
  }

  async send(type: string, fields: object = {}, timeoutMs?: number): Promise<Record<string, unknown>> {
    const id = crypto.randomUUID();
    const answered = this.next(`answering ${type}`, (event) => event.type === "response" && event.id === id, timeoutMs);
    this.#child.stdin.write(JSON.stringify({ id, type, ...fields }) + "\n");
    const { success, error, data } = await answered;
    if (!success) throw new Error(`pi refused ${type}: ${error}`);
    return data ?? {};
  }

  async close(): Promise<void> {
    this.#child.stdin.end();
    await this.#exited;
  }
}
