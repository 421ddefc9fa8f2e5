// An extension that notes the processor time of each run, and loads the package unless WITHOUT_PACKAGE is set.
// pi must run with `--expose-gc`. `/probe` answers once with what was measured, and unloads the package to weigh it.

import process from "node:process";
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import systemPin from "../../mod.ts";

export interface Measures {
  /** All that pi's main thread did from each prompt to the next: pi's own work, handlers, wraps and timers. */
  runsMs: number[];
  /** `/system-pin`, the first time. */
  reportMs: number;
  heldBytes: number;
  copyBytes: number;
  /** Of the whole process, before any collection. */
  residentBytes: number;
}

type Handler = (input: unknown, ctx: unknown) => unknown;

/** Unlike the time on the clock, it does not count what other programs do meanwhile. */
function readProcessorMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/** One collection may leave garbage that the next frees. */
function weighHeap(): number {
  for (let round = 0; round < 3; round++) (globalThis as { gc?: () => void }).gc!();
  return process.memoryUsage().heapUsed;
}

export default function probe(pi: ExtensionAPI): void {
  const promptsAtMs: number[] = [];
  pi.on("input", () => void promptsAtMs.push(readProcessorMs()));

  // pi gets no reference to the package, so emptying these frees all that it holds.
  const handlers: [event: string, Handler][] = [];
  let report: Handler | undefined;
  const forward = (index: number): Handler => (event, ctx) => handlers[index]?.[1](event, ctx);
  const on = pi.on as (event: string, handler: Handler) => unknown;
  const api = {
    ...pi,
    on: (event: string, handler: Handler) => on(event, forward(handlers.push([event, handler]) - 1)),
    registerCommand: (_name: string, { handler }: { handler: Handler }) => void (report = handler),
  };
  if (!process.env.WITHOUT_PACKAGE) systemPin(api as ExtensionAPI);

  /** The package lets go of pi's runner, and stops its timers, when it is told that the session ends. */
  async function unload(ctx: ExtensionCommandContext): Promise<void> {
    for (const [type, handler] of handlers.splice(0)) if (type === "session_shutdown") await handler({ type }, ctx);
    report = undefined;
  }

  /** Holds a copy of the conversation while it is weighed. */
  const kept: unknown[] = [];
  async function measure(ctx: ExtensionCommandContext): Promise<Measures> {
    const reportAtMs = readProcessorMs();
    const residentBytes = process.memoryUsage.rss();
    const runsMs = promptsAtMs.map((startMs, index) => (promptsAtMs[index + 1] ?? reportAtMs) - startMs);
    await report?.("", ctx);
    const reportMs = readProcessorMs() - reportAtMs;

    const loaded = weighHeap();
    await unload(ctx);
    const unloaded = weighHeap();
    kept.push(structuredClone(ctx.sessionManager.getBranch().map((entry) => "message" in entry && entry.message)));
    const copyBytes = weighHeap() - unloaded;
    return { runsMs, reportMs, heldBytes: loaded - unloaded, copyBytes, residentBytes };
  }
  pi.registerCommand("probe", { handler: async (_args, ctx) => ctx.ui.notify(JSON.stringify(await measure(ctx))) });
}
