// The scripted model listens on loopback, and keeps the requests of the conversation.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { json } from "node:stream/consumers";
import { API, type ScriptedCall, streamReply } from "../../wire/scripted.ts";
import { TURN_HEADER } from "./probe.ts";

export const MODEL = {
  provider: "check",
  id: "scripted",
  api: API,
  contextWindow: 200_000,
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
};

export class ScriptedModel {
  /** The key is the probe's number for the turn. An extension's own calls of the model have none, and are not kept. */
  readonly payloads = new Map<number, unknown>();
  /** The next turn is answered with this call, and any other with a sentence. */
  nextCall?: ScriptedCall;
  readonly #server = createServer((request, response) => this.#answer(request, response).catch(() => response.end()));

  async listen(): Promise<void> {
    this.#server.on("connect", (_request, socket) => refuseTunnel(socket));
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  get url(): string {
    const { port } = this.#server.address() as AddressInfo;
    return `http://127.0.0.1:${port}`;
  }

  /** This is its entry in models.json. */
  get provider(): object {
    const models = [{ id: MODEL.id, reasoning: true, contextWindow: MODEL.contextWindow }];
    return { baseUrl: this.url, api: API, apiKey: "none", models };
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // As a proxy, it refuses a request for any other server.
    if (request.headers.host !== new URL(this.url).host) {
      response.writeHead(403).end("system-pin check lets no extension reach another server.");
      return;
    }
    const payload = await json(request);
    const turn = request.headers[TURN_HEADER];
    const call = turn ? this.nextCall : undefined;
    if (turn) {
      this.payloads.set(Number(turn), payload);
      this.nextCall = undefined;
    }
    response.setHeader("content-type", "text/event-stream");
    response.end(streamReply(payload, this.payloads.size, call));
  }
}

/** A client takes a refusal as final. If the connection were only closed, npm would try again for over a minute. */
function refuseTunnel(socket: Duplex): void {
  socket.on("error", () => {});
  socket.end("HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
}
