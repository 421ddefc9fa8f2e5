import { spawn } from "node:child_process";
import { once } from "node:events";

/** The fields of pi's RPC output that the harness reads. */
export interface RpcEvent {
  type: string;
  id?: string;
  method?: string;
  message?: string;
  statusKey?: string;
  statusText?: string;
  success?: boolean;
  error?: string;
  data?: Record<string, unknown>;
}

export const TIMEOUT_MS = 60_000;

/** The commands and events of one pi. */
export abstract class Channel {
  /** Resolves, with its last words, if pi ends by itself. */
  protected exited: Promise<string> = new Promise(() => {});
  readonly #listeners = new Set<(event: RpcEvent) => void>();

  constructor(private readonly log: RpcEvent[]) {}

  abstract send(type: string, fields?: object, timeoutMs?: number): Promise<Record<string, unknown>>;
  abstract close(): Promise<void>;

  /** The next event that `matches`. */
  next(what: string, matches: (event: RpcEvent) => boolean, timeoutMs = TIMEOUT_MS): Promise<RpcEvent> {
    const { promise, resolve, reject } = Promise.withResolvers<RpcEvent>();
    const timer = setTimeout(() => reject(new Error(`pi timed out before ${what}`)), timeoutMs);
    const listener = (event: RpcEvent) => matches(event) && resolve(event);
    this.#listeners.add(listener);
    this.exited.then((stderr) => reject(new Error(`pi exited before ${what}\n${stderr}`)));
    return promise.finally(() => {
      clearTimeout(timer);
      this.#listeners.delete(listener);
    });
  }

  protected receive(event: RpcEvent): void {
    this.log.push(event);
    for (const listener of this.#listeners) listener(event);
  }
}

/** A pi process in RPC mode. */
export class Rpc extends Channel {
  readonly #child;

  constructor([program, ...args]: string[], cwd: string, env: Record<string, string>, log: RpcEvent[]) {
    super(log);
    let stderr = "";
    this.#child = spawn(program, args, { cwd, env });
    this.exited = once(this.#child, "close").then(() => stderr);
    this.#child.stderr.on("data", (chunk) => stderr += chunk);
    // Not with readline, which also splits at U+2028.
    let rest = "";
    this.#child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop()!;
      for (const line of lines) this.receive(JSON.parse(line));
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
    await this.exited;
  }
}
