// This file runs the `pi` on PATH, and talks to it over RPC.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { asRecord, type Fields } from "../../json.ts";

const DIALOGS: unknown[] = ["select", "confirm", "input", "editor"];
const MAX_ERROR_CHARS = 600;
/** Extensions get this long to end what they have started. */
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

  /** Once `signal` aborts, every command fails with its reason. */
  constructor({ args, cwd, env }: Launch, signal: AbortSignal) {
    // pi gets a process group of its own, so that what it starts can be ended with it.
    this.#child = spawn("pi", args, { cwd, env, detached: true });
    // A failure matters only to a command that is waiting, and that one hears of it in `send`.
    this.#failure.promise.catch(() => {});
    this.#child.stdin.on("error", () => {});
    signal.addEventListener("abort", () => this.#fail(String(signal.reason)));
    this.#child.on("error", ({ message }) => this.#fail(`pi did not start: ${message}. It must be on PATH`));

    let errors = "";
    this.#child.stderr.setEncoding("utf8").on("data", (text) => errors = (errors + text).slice(-MAX_ERROR_CHARS));
    this.#child.on("close", () => {
      const reason = stripVTControlCharacters(errors).replace(/\s+/g, " ").trim();
      this.#fail(`pi ended: ${reason || "it gave no reason, as when an extension's factory never returns"}`);
    });

    // Node's readline would also split a line at U+2028, which JSON may hold.
    let unfinished = "";
    this.#child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = (unfinished + text).split("\n");
      unfinished = lines.pop()!;
      for (const line of lines) this.#handle(parseEvent(line));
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
    listProcessTree(pid).forEach(killGroup);
    await exited;
    this.#child.stdout.destroy();
    this.#child.stderr.destroy();
  }

  #handle(event: Fields): void {
    if (event.type === "response") this.#waiting.get(event.id)?.(event);
    if (event.type === "extension_error") this.#fail(`it threw at ${event.event}: ${event.error}`);
    if (DIALOGS.includes(event.method)) this.#write({ type: "extension_ui_response", id: event.id, cancelled: true });
  }

  #fail(reason: string): void {
    this.#failure.reject(new Error(reason));
  }

  #write(command: Fields): void {
    this.#child.stdin.write(JSON.stringify(command) + "\n");
  }
}

/** `pid` and each of its descendants may lead a process group, which a pi that hangs cannot end itself. */
function listProcessTree(pid: number): number[] {
  const table = spawnSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).stdout ?? "";
  const rows = table.trim().split("\n").map((row) => row.trim().split(/\s+/).map(Number));
  const family = [pid];
  // The loop also visits the members that it adds.
  for (const member of family) {
    for (const [child, parent] of rows) {
      if (parent === member) family.push(child);
    }
  }
  return family;
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // The process leads no group, or the group has ended.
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
