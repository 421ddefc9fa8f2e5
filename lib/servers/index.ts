// The servers of a session's models, and the credentials with which they are asked.

import { once } from "node:events";
import type { Api, Model, ProviderHeaders } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { modelKey } from "../session/messages.ts";
import { connect, type RequestHeaders } from "./http.ts";
import type { ServerMemory } from "./memory.ts";
import { Server } from "./server.ts";

export class Servers {
  readonly #servers = new Map<string, Server>();
  readonly #headers = new Map<string, ProviderHeaders>();

  constructor(private readonly memory: ServerMemory) {}

  /** By default, the server of the session's model. A virtual model has none, since it hides the real one. */
  find(ctx: ExtensionContext, model: Model<Api> | undefined = ctx.model): Server | undefined {
    if (!model?.baseUrl || model.api === "pi-virtual") return undefined;
    const key = toKey(model);
    const server = this.#servers.get(key) ?? this.#open(model, ctx);
    this.#servers.set(key, server);
    return server;
  }

  /** Keeps the headers object. Extensions edit it in place, so our questions to the server carry what they add. */
  noteHeaders(headers: ProviderHeaders, { model }: ExtensionContext): void {
    if (model) this.#headers.set(toKey(model), headers);
  }

  #open(model: Model<Api>, { modelRegistry }: ExtensionContext): Server {
    // A key may come from a command of the user's, which should not run for every question.
    let pending: ReturnType<typeof modelRegistry.getApiKeyAndHeaders> | undefined;
    const readHeaders = async (signal: AbortSignal): Promise<RequestHeaders> => {
      signal.throwIfAborted();
      pending ??= modelRegistry.getApiKeyAndHeaders(model);
      await Promise.race([pending, once(signal, "abort")]);
      signal.throwIfAborted();
      const auth = await pending;
      const own = auth.ok ? { Authorization: auth.apiKey ? `Bearer ${auth.apiKey}` : null, ...auth.headers } : {};
      return mergeHeaders({ ...own, ...this.#headers.get(toKey(model)) });
    };
    return new Server(model, this.memory, connect(model.baseUrl, readHeaders));
  }
}

function toKey(model: Model<Api>): string {
  return `${modelKey(model)} ${model.baseUrl}`;
}

/** A later header replaces one of the same name in any case, and null removes it. */
function mergeHeaders(headers: ProviderHeaders): RequestHeaders {
  const merged = new Headers();
  for (const [name, value] of Object.entries(headers)) {
    if (value === null) merged.delete(name);
    else merged.set(name, value);
  }
  return Object.fromEntries(merged);
}
