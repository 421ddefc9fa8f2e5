// pi reaches a real server through this proxy. It scripts and records chat requests, and passes all else through.

import { Listener } from "../../support/listener.ts";
import { Request as ChatRequest } from "../../support/request.ts";
import { Client, type ClientHooks } from "./client.ts";
import type { RealServer } from "./real_server.ts";
import { Relay } from "./relay.ts";

/** It tells the pis at one address apart. */
export const CLIENT_HEADER = "x-test-client";

export class ServerProxy {
  readonly #clients = new Map<string, Client>();
  readonly #log: string[] = [];
  readonly #listener = new Listener((http) => this.#handle(http).catch(answerAsGateway));

  constructor(readonly server: RealServer) {}

  /** The proxy closes with its last client. */
  connect(hooks: ClientHooks = {}): Client {
    const url = `${this.#listener.url}/v1`;
    const client: Client = new Client(url, this.#log, hooks, () => this.#disconnect(client));
    this.#clients.set(client.id, client);
    return client;
  }

  async #disconnect(client: Client): Promise<void> {
    this.#clients.delete(client.id);
    if (this.#clients.size === 0) await this.#listener.close();
  }

  async #handle(http: Request): Promise<Response> {
    const { pathname, search } = new URL(http.url);
    this.#log.push(`${http.method} ${pathname}${search}`);
    const { headers, signal } = http;
    const raw = await http.text();
    const forward = (body: string): Promise<Response> => {
      const init = { method: http.method, headers: toForwarded(headers), body: body || undefined, signal };
      return fetch(this.server.url + pathname + search, init);
    };

    const client = this.#clients.get(headers.get(CLIENT_HEADER) ?? "");
    if (!client || !pathname.endsWith("/chat/completions")) return await forward(raw);
    const request = new ChatRequest(raw, headers);
    const relay = new Relay(this.server, client, request);
    return await relay.run((body) => forward(JSON.stringify(body)), signal);
  }
}

function toForwarded(received: Headers): Headers {
  const headers = new Headers(received);
  headers.delete("content-length");
  // A server may be closing an idle connection just as it is used again.
  headers.set("connection", "close");
  return headers;
}

/** This is what a client sees while the server is stopped. */
function answerAsGateway(error: Error): Response {
  return Response.json({ error: { message: error.message } }, { status: 502 });
}
