import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Background } from "./background.ts";
import { callRoll, isFilteredOut, listOurCommands } from "./copies.ts";
import { recordCut } from "./cuts.ts";
import { type Hook, Hooks } from "./hooks.ts";
import { LLAMA_CPP } from "./llama.ts";
import { Notices } from "./notices.ts";
import { Requests } from "./requests.ts";
import { wrapRunner } from "./runner.ts";
import { parseSettings, PARTS, readPiSettings, type Settings, type Switch } from "./settings.ts";
import { SideRequests } from "./side.ts";

type Handler = (event: unknown, ctx: ExtensionContext) => unknown;

/** pi's API, and `hook` to act before or after all extensions' handlers. */
export type PartApi = ExtensionAPI & { hook: Hooks["add"] };

/** What the parts of one loaded copy share. pi shows little at load, so most is looked up at the first event. */
export class Host {
  readonly notices: Notices = new Notices();
  readonly requests: Requests;
  readonly hooks: Hooks;
  readonly side: SideRequests;
  readonly background: Background;

  readonly #pi: ExtensionAPI;
  #addCommand?: () => void;
  #works?: boolean;
  #filteredOut?: boolean;
  #settings?: Settings;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
    this.requests = new Requests(pi);
    this.hooks = new Hooks(this.notices, this.requests);
    this.side = new SideRequests(pi, this.hooks, this.requests);
    this.background = new Background(this.side);
  }

  /** Starts to follow pi's requests. Call it after the parts have registered, so that it sees what they send. */
  watch(): void {
    wrapRunner();
    const pi = this.apiFor("keep", "summary", "warm", "report");
    this.background.watch(pi);
    this.requests.watch(pi);
    this.apiFor("keep", "summary").hook("beforeMessageEndHandlers", "check the server's count", (message, ctx) => {
      if (message.role === "assistant") recordCut(pi, this.requests, message, ctx);
    });
    this.hooks.watch(pi);
  }

  /** Registers the command, unless another copy has. */
  claim(addCommand: () => void): void {
    if (callRoll(this.#pi)) this.#addCommand = addCommand;
    else addCommand();
  }

  /** False in a second copy of the package. */
  works(): boolean {
    if (this.#works !== undefined) return this.#works;
    const ownCommands = this.#addCommand ? 0 : 1;
    this.#works = listOurCommands(this.#pi).length <= ownCommands;
    // A copy that answered the roll call, but has no command here, serves another session on a shared event bus.
    if (this.#works) this.#addCommand?.();
    return this.#works;
  }

  /** Whether the user has switched the whole package off, in a way that pi no longer sees. */
  isFilteredOut(ctx: ExtensionContext): boolean {
    this.#filteredOut ??= isFilteredOut(this.#pi, ctx);
    return this.#filteredOut;
  }

  /** Read once, so an edit takes effect at `/reload`. */
  settings(ctx: ExtensionContext): Settings {
    if (this.#settings) return this.#settings;
    this.#settings = parseSettings(readPiSettings(this.#pi, ctx));
    for (const warning of this.#settings.warnings) this.notices.once(ctx, warning);
    return this.#settings;
  }

  isOn(name: Switch, ctx: ExtensionContext): boolean {
    return this.works() && !this.isFilteredOut(ctx) && this.settings(ctx).switches[name] !== false;
  }

  /** Whether work in the background is free on a server with this `Server` header, or the user has asked for it. */
  mayWorkAhead(server: string | undefined, ctx: ExtensionContext): boolean {
    const isAllowed = this.settings(ctx).switches.warm ?? server === LLAMA_CPP;
    return isAllowed && this.hooks.runner !== undefined;
  }

  isOnlyPart(name: Switch, ctx: ExtensionContext): boolean {
    return PARTS.every((part) => this.isOn(part, ctx) === (part === name));
  }

  /** pi's API, with handlers and hooks that run only while one of these parts is on. */
  apiFor(...parts: Switch[]): PartApi {
    const whileOn = <Value>(handler: Hook<Value>): Hook<Value> => (value, ctx) =>
      parts.some((part) => this.isOn(part, ctx)) ? handler(value, ctx) : undefined;
    const register = this.#pi.on as (event: string, handler: Handler) => () => void;
    const on = (event: string, handler: Handler): () => void => register(event, whileOn(handler));
    const hook: PartApi["hook"] = (moment, action, handler) => this.hooks.add(moment, action, whileOn(handler));
    return { ...this.#pi, on: on as ExtensionAPI["on"], hook };
  }
}
