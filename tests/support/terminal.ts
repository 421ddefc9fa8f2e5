// A real terminal, for what a pipe does not show.

import { execFileSync, spawnSync } from "node:child_process";
import type { Pi } from "./pi.ts";

export interface Terminal extends Disposable {
  tmux(...args: string[]): string;
  /** Waits until the screen has this text. */
  shown(text: string): Promise<void>;
}

/** Runs a command in tmux, in the project's folder. */
export function openTerminal(pi: Pi, command: string[], columns = 80): Terminal {
  const socket = ["-S", pi.box.path("tmux")];
  const tmux = (...args: string[]): string =>
    execFileSync("tmux", [...socket, ...args], { env: { ...pi.env, LANG: "C.UTF-8" }, encoding: "utf8" });
  tmux("-f", "/dev/null", "new-session", "-d", "-x", `${columns}`, "-y", "24", "-c", pi.box.cwd, ...command);
  return {
    tmux,
    shown: (text) => pi.until(`showing ${text}`, () => tmux("capture-pane", "-p").includes(text)),
    [Symbol.dispose]: () => void spawnSync("tmux", [...socket, "kill-server"]),
  };
}
