// The `pi` on PATH, in RPC mode.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { asRecord, type Fields } from "../../json.ts";

const DIALOGS: unknown[] = ["select", "confirm", "input", "editor"];
const MAX_ERROR_CHARS = 600;
/** For extensions to end what they have started. */
const SHUTDOWN_MS = 2_000;

export interface Launch {
  args: string[];
  cwd: string;
  env: Record<string, string>;
}

export class PiProcess {
  readonly #child;
  readonly #failure = Promise.withResolvers<never>();
  readonly #waiting = new Map<unknown, (response: Fields) => void>();
  #sent = 0;

  /** `signal` fails every command, with its reason. */
  constructor({ args, cwd, env }: Launch, signal: AbortSignal) {
    // In a process group of its own, so that what it starts can be ended with it.
    this.#child = spawn("pi", args, { cwd, env, detached: true });
    const fail = (why: string): void => this.#failure.reject(new Error(why));
    this.#failure.promise.catch(() => {});
    signal.addEventListener("abort", () => fail(String(signal.reason)));

    let [errors, unfinished] = ["", ""];
    this.#child.on("error", ({ message }) => fail(`pi did not start: ${message}. It must be on PATH`));
    this.#child.on("close", () => {
      const lastWords = stripVTControlCharacters(errors).replace(/\s+/g, " ").trim();
      fail(`pi ended: ${lastWords || "it gave no reason, as when an extension's factory never returns"}`);
    });
    this.#child.stdin.on("error", () => {});
    this.#child.stderr.setEncoding("utf8").on("data", (text) => errors = (errors + text).slice(-MAX_ERROR_CHARS));
    // Not with readline, which also splits at U+2028.
    this.#child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = (unfinished + text).split("\n");
      unfinished = lines.pop()!;
      for (const event of lines.map(parseEvent)) {
        if (event.type === "response") this.#waiting.get(event.id)?.(event);
        if (event.type === "extension_error") fail(`it threw at ${event.event}: ${event.error}`);
        if (DIALOGS.includes(event.method)) {
          this.#write({ type: "extension_ui_response", id: event.id, cancelled: true });
        }
      }
    });
  }

  async send(type: string, fields: Fields = {}): Promise<Fields> {
    const id = String(this.#sent++);
    const answered = new Promise<Fields>((resolve) => this.#waiting.set(id, resolve));
    this.#write({ id, type, ...fields });
    const { success, error, data } = await Promise.race([this.#failure.promise, answered]);
    if (!success) throw new Error(`pi refused a ${type}: ${error}`);
    return asRecord(data);
  }

  async close(): Promise<void> {
    const { pid, exitCode, signalCode } = this.#child;
    if (pid === undefined) return;
    const exited = exitCode === null && signalCode === null ? once(this.#child, "exit") : undefined;
    this.#child.stdin.end();
    await Promise.race([exited, sleep(SHUTDOWN_MS, undefined, { ref: false })]);
    listGroups(pid).forEach(killGroup);
    await exited;
    this.#child.stdout.destroy();
    this.#child.stderr.destroy();
  }

  #write(command: Fields): void {
    this.#child.stdin.write(JSON.stringify(command) + "\n");
  }
}

/** That of `pid`, and those which its descendants have begun. A pi that hangs cannot end them itself. */
function listGroups(pid: number): number[] {
  const table = spawnSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).stdout ?? "";
  const rows = table.trim().split("\n").map((row) => row.trim().split(/\s+/).map(Number));
  const family = [pid];
  for (const member of family) family.push(...rows.filter(([, parent]) => parent === member).map(([child]) => child));
  return family;
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // It leads no group, or nothing is left of that.
  }
}

/** A program that an extension starts may write to the same output. */
function parseEvent(line: string): Fields {
  try {
    return asRecord(JSON.parse(line));
  } catch {
    return {};
  }
}
