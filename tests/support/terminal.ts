// A real terminal, for what a pipe does not show.

import { execFileSync, spawnSync } from "node:child_process";
import process from "node:process";
import type { Pi } from "./pi.ts";

export interface Terminal extends AsyncDisposable {
  tmux(...args: string[]): string;
  /** Waits until the screen has this text. */
  shown(text: string): Promise<void>;
}

/** Runs a command in tmux, in the project's folder. */
export function openTerminal(pi: Pi, command: string[], columns = 80): Terminal {
  const socket = ["-S", pi.box.path("tmux")];
  const tmux = (...args: string[]): string =>
    execFileSync("tmux", [...socket, ...args], { env: { ...pi.env, LANG: "C.UTF-8" }, encoding: "utf8" });
  const window = ["-x", `${columns}`, "-y", "24", "-c", pi.box.cwd];
  const pid = Number(tmux("-f", "/dev/null", "new-session", "-d", "-P", "-F", "#{pane_pid}", ...window, ...command));
  const isRunning = (): boolean => spawnSync("tmux", [...socket, "has-session"]).status === 0;
  return {
    tmux,
    shown: (text) => pi.until(`showing ${text}`, () => tmux("capture-pane", "-p").includes(text)),
    // The command must have ended before its folder is removed, since it may still write there. tmux ends with it.
    async [Symbol.asyncDispose]() {
      if (isRunning()) process.kill(-pid, "SIGKILL");
      await pi.until("the terminal closed", () => !isRunning());
    },
  };
}
