// This HTTP server on loopback always notices when a client hangs up. `Deno.serve` misses that while it prepares the
// answer to a request with a large body.

import { Buffer } from "node:buffer";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Duplex } from "node:stream";

/** The request's signal aborts when the response has ended, or the client has hung up. */
type Handler = (request: Request) => Promise<Response>;

export class Listener {
  /** Node's own `listen` would tell the port only later. */
  readonly #socket = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  readonly url: string = `http://127.0.0.1:${this.#socket.addr.port}`;
  readonly #connections = new Set<Duplex>();
  readonly #accepting: Promise<void>;

  constructor(private readonly handle: Handler) {
    this.#accepting = this.#accept();
  }

  async close(): Promise<void> {
    this.#socket.close();
    await this.#accepting;
    for (const connection of this.#connections) connection.destroy();
  }

  async #accept(): Promise<void> {
    const server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
      this.#answer(incoming, outgoing).catch((error) => {
        console.error(error);
        outgoing.destroy();
      });
    });
    for await (const accepted of this.#socket) {
      accepted.setNoDelay();
      const connection = Duplex.fromWeb(accepted as never);
      this.#connections.add(connection);
      connection.on("close", () => this.#connections.delete(connection));
      server.emit("connection", connection);
    }
  }

  async #answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const ending = new AbortController();
    outgoing.on("close", () => ending.abort());
    const parts: Buffer[] = await Array.fromAsync(incoming).catch(() => []);
    if (!incoming.complete) return;

    const { method, headers, url } = incoming;
    const body = parts.length > 0 ? Buffer.concat(parts) : undefined;
    const init = { method, headers: headers as Record<string, string>, body, signal: ending.signal };
    const response = await this.handle(new Request(this.url + url, init));
    // Deno closes each connection after one response, since this server does not listen by itself. A client that was
    // promised keep-alive might have sent its next request there already.
    outgoing.writeHead(response.status, { ...Object.fromEntries(response.headers), connection: "close" });
    outgoing.flushHeaders();
    for await (const bytes of response.body ?? []) outgoing.write(bytes);
    outgoing.end();
    ending.abort();
  }
}
