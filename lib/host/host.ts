import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { callRoll, listOurCommands } from "./copies.ts";
import { findNeighbours, type Neighbourhood } from "./neighbours.ts";
import { Notices } from "./notices.ts";
import { Requests } from "./requests.ts";
import { parseSettings, PARTS, readPiSettings, type Settings, type Switch } from "./settings.ts";

type Handler = (event: unknown, ctx: ExtensionContext) => unknown;

/** What the parts of one loaded copy share. pi shows little at load, so most is looked up at the first event. */
export class Host {
  readonly notices: Notices = new Notices();
  readonly requests: Requests = new Requests();

  readonly #pi: ExtensionAPI;
  #addCommand?: () => void;
  #works?: boolean;
  #settings?: Settings;
  #neighbourhood?: Promise<Neighbourhood>;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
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

  /** Read once, so an edit takes effect at `/reload`. */
  settings(ctx: ExtensionContext): Settings {
    if (this.#settings) return this.#settings;
    this.#settings = parseSettings(readPiSettings(this.#pi, ctx));
    for (const warning of this.#settings.warnings) this.notices.once(ctx, warning);
    return this.#settings;
  }

  isOn(name: Switch, ctx: ExtensionContext): boolean {
    return this.works() && this.settings(ctx).switches[name] !== false;
  }

  isOnlyPart(name: Switch, ctx: ExtensionContext): boolean {
    return PARTS.every((part) => this.isOn(part, ctx) === (part === name));
  }

  neighbourhood(ctx: ExtensionContext): Promise<Neighbourhood> {
    this.#neighbourhood ??= findNeighbours(this.#pi, ctx).catch(() => ({ neighbours: [], complete: false }));
    return this.#neighbourhood;
  }

  /** pi's API, with handlers that run only while one of these parts is on. */
  apiFor(...parts: Switch[]): ExtensionAPI {
    const register = this.#pi.on as (event: string, handler: Handler) => () => void;
    const on = (event: string, handler: Handler): () => void =>
      register(event, (data, ctx) => parts.some((part) => this.isOn(part, ctx)) ? handler(data, ctx) : undefined);
    return { ...this.#pi, on: on as ExtensionAPI["on"] };
  }
}
