// This file shows what each extension does to a request, by having pi run a probe after each one's handlers. A probe
// only reads, and the handlers run in pi's own loop, so their order, input, results and errors stay as they were.

import type {
  BeforeAgentStartEvent,
  BeforeProviderRequestEvent,
  ContextEvent,
  ContextWithSystemEvent,
  Extension,
  ExtensionContext,
  ExtensionRunner,
} from "@earendil-works/pi-coding-agent";
import { createStandIn, listExtensions, nameExtension } from "./extensions.ts";
import { shareWraps } from "./runner.ts";

export type ProbedEvent = BeforeAgentStartEvent | ContextEvent | ContextWithSystemEvent | BeforeProviderRequestEvent;

/** These are the events in which an extension can change a request, and the runner's methods that emit them. */
const EVENTS: ProbedEvent["type"][] = [
  "before_agent_start",
  "context",
  "context_with_system",
  "before_provider_request",
];
const METHODS = ["emitBeforeAgentStart", "emitContext", "emitBeforeProviderRequest"] as const;

type Emitters = Record<typeof METHODS[number], (...args: unknown[]) => Promise<unknown>>;

/** Neither method may throw, or change the event. */
export interface Observer {
  /** It is called before the first handler of an event. */
  noteStart(event: ProbedEvent, ctx: ExtensionContext): void;
  /** It is called after each extension's turn, also if the extension has no handler for the event. */
  noteExtension(name: string, handlesEvent: boolean, event: ProbedEvent, ctx: ExtensionContext): void;
}

/**
 * Starts the probes, and returns a function that ends them. It returns undefined on a pi where they cannot work.
 *
 * The methods are replaced on this one runner and not on pi's prototype. Other sessions therefore pay nothing, and it
 * does not matter which release of this package has wrapped the prototype.
 */
export function startProbes(runner: ExtensionRunner, observer: Observer): (() => void) | undefined {
  const extensions = listExtensions(runner);
  const standIn = extensions && createStandIn(runner, interleaveProbes(extensions, observer));
  if (!standIn || METHODS.some((name) => typeof runner[name] !== "function")) return undefined;
  shareWraps(runner, standIn);

  let isOn = true;
  const emitters = runner as unknown as Emitters;
  for (const name of METHODS) {
    const emit = emitters[name];
    emitters[name] = (...args) => emit.apply(isOn ? standIn : runner, args);
  }
  return () => {
    isOn = false;
  };
}

function interleaveProbes(
  extensions: readonly Extension[],
  observer: Observer,
): Pick<Extension, "path" | "handlers">[] {
  const list = [createProbe((event, ctx) => observer.noteStart(event, ctx))];
  for (const extension of extensions) {
    const name = nameExtension(extension);
    // A handler may unsubscribe itself, so the question whether there is one comes before the extension's turn.
    let handlesEvent = false;
    const before = createProbe(({ type }) => {
      handlesEvent = Boolean(extension.handlers.get(type)?.length);
    });
    const after = createProbe((event, ctx) => observer.noteExtension(name, handlesEvent, event, ctx));
    list.push(before, extension, after);
  }
  return list;
}

function createProbe(read: (event: ProbedEvent, ctx: ExtensionContext) => void): Pick<Extension, "path" | "handlers"> {
  const handler = (event: unknown, ctx: unknown): Promise<void> => {
    read(event as ProbedEvent, ctx as ExtensionContext);
    return Promise.resolve();
  };
  return { path: "<system-pin:probe>", handlers: new Map(EVENTS.map((type) => [type, [handler]])) };
}
