// pi runs handlers in load order and tells none what the others did. Wrapping public methods of its ExtensionRunner is
// how this package acts before or after all of them. Sessions without our wraps, a subagent's for one, pass through.

import { type ExtensionContext, ExtensionRunner } from "@earendil-works/pi-coding-agent";

const METHODS = [
  "emit",
  "emitContext",
  "emitBeforeProviderHeaders",
  "emitBeforeProviderRequest",
  "emitMessageEnd",
  "emitCacheWarmingDecision",
] as const;

type Method = typeof METHODS[number];

/** `proceed` runs every extension's handlers, as pi would have. */
type Wrap<Input, Output> = (
  input: Input,
  proceed: (input: Input) => Promise<Output>,
  ctx: ExtensionContext,
) => Promise<Output>;

export type Wraps = {
  [Name in Method]: Wrap<Parameters<ExtensionRunner[Name]>[0], Awaited<ReturnType<ExtensionRunner[Name]>>>;
};

/** `/reload` evaluates this module again, so the registry is on pi's prototype. Each release must keep its shape. */
const REGISTRY = Symbol.for("system-pin.runner");

interface Registry {
  runners: WeakMap<ExtensionContext["sessionManager"], ExtensionRunner>;
  wraps: WeakMap<ExtensionRunner, Partial<Record<Method, unknown>>>;
}

type Emit = (this: ExtensionRunner, input: unknown, ...rest: unknown[]) => Promise<unknown>;
type Prototype = Record<Method, Emit> & { [REGISTRY]?: Registry };

/** Wraps the methods, unless any release has done so in this process. It leaves a pi that lacks one of them alone. */
export function wrapRunner(): void {
  const prototype = getPrototype();
  if (prototype[REGISTRY] || METHODS.some((name) => typeof prototype[name] !== "function")) return;
  const registry: Registry = { runners: new WeakMap(), wraps: new WeakMap() };
  prototype[REGISTRY] = registry;
  for (const name of METHODS) {
    const original = prototype[name];
    prototype[name] = function (input, ...rest) {
      const proceed = (changed: unknown): Promise<unknown> => original.call(this, changed, ...rest);
      const ctx = findLiveContext(this);
      if (!ctx) return proceed(input);
      registry.runners.set(ctx.sessionManager, this);
      const wrap = registry.wraps.get(this)?.[name] as Wrap<unknown, unknown> | undefined;
      return wrap ? wrap(input, proceed, ctx) : proceed(input);
    };
  }
}

/** A handler calls this. It returns the session's runner, or undefined if the wrap did not see that event. */
export function attachWraps(ctx: ExtensionContext, wraps: Partial<Wraps>): ExtensionRunner | undefined {
  const registry = getPrototype()[REGISTRY];
  const runner = registry?.runners.get(ctx.sessionManager);
  if (runner) registry?.wraps.set(runner, wraps);
  return runner;
}

/** Has the session's wraps run also for the calls that go to a stand-in for its runner. */
export function shareWraps(runner: ExtensionRunner, standIn: ExtensionRunner): void {
  const registry = getPrototype()[REGISTRY];
  registry?.wraps.set(standIn, registry.wraps.get(runner) ?? {});
}

function getPrototype(): Prototype {
  return (ExtensionRunner?.prototype ?? {}) as unknown as Prototype;
}

/** The context of a runner whose session has been replaced throws at every use. */
function findLiveContext(runner: ExtensionRunner): ExtensionContext | undefined {
  try {
    const ctx = runner.createContext();
    return ctx.sessionManager && ctx;
  } catch {
    return undefined;
  }
}
