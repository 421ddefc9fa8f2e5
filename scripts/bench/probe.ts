// An extension that runs the package inside pi, with a stopwatch around each of its handlers.
// pi must run with `--expose-gc`. `/probe` answers once with what was measured, and unloads the package to weigh it.

import process from "node:process";
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import systemPin from "../../mod.ts";

export interface Measures {
  /** For each run: all our handlers together, and one `structuredClone` of the request's messages. */
  runs: { handlersMs: number; cloneMs: number }[];
  /** `/system-pin`, the first time. */
  reportMs: number;
  heldBytes: number;
  copyBytes: number;
}

type Handler = (input: unknown, ctx: unknown) => unknown;

function weighHeap(): number {
  (globalThis as { gc?: () => void }).gc!();
  return process.memoryUsage().heapUsed;
}

export default function probe(pi: ExtensionAPI): void {
  const runs: Measures["runs"] = [];
  pi.on("before_agent_start", () => void runs.push({ handlersMs: 0, cloneMs: 0 }));
  pi.on("context_with_system", ({ messages }) => {
    const start = performance.now();
    structuredClone(messages);
    runs.at(-1)!.cloneMs = performance.now() - start;
  });

  // pi gets no reference to the package, so emptying these frees all that it holds.
  const handlers: Handler[] = [];
  let report: Handler | undefined;
  const timed = (index: number): Handler => async (event, ctx) => {
    const start = performance.now();
    const result = await handlers[index]?.(event, ctx);
    if (runs.length > 0) runs.at(-1)!.handlersMs += performance.now() - start;
    return result;
  };
  const on = pi.on as (event: string, handler: Handler) => unknown;
  systemPin({
    ...pi,
    on: (event: string, handler: Handler) => on(event, timed(handlers.push(handler) - 1)),
    registerCommand: (_name: string, { handler }: { handler: Handler }) => void (report = handler),
  } as ExtensionAPI);

  /** Holds a copy of the conversation while it is weighed. */
  const kept: unknown[] = [];
  async function measure(ctx: ExtensionCommandContext): Promise<Measures> {
    const start = performance.now();
    await report!("", ctx);
    const reportMs = performance.now() - start;

    const loaded = weighHeap();
    [handlers.length, report] = [0, undefined];
    const unloaded = weighHeap();
    kept.push(structuredClone(ctx.sessionManager.getBranch().map((entry) => "message" in entry && entry.message)));
    const copyBytes = weighHeap() - unloaded;
    return { runs, reportMs, heldBytes: loaded - unloaded, copyBytes };
  }
  pi.registerCommand("probe", { handler: async (_args, ctx) => ctx.ui.notify(JSON.stringify(await measure(ctx))) });
}
