// What the proxy needs of llama.cpp and of Ollama.

import type { Body } from "../../support/request.ts";
import type { Reading } from "../../support/server.ts";
import type { Chunk } from "./chunks.ts";

/** A scripted reply, as Chat Completions has it. */
export interface AssistantMessage {
  role: "assistant";
  content: string;
  reasoning_content?: string;
  tool_calls?: { index: number; id: string; type: "function"; function: { name: string; arguments: string } }[];
}

/** What the model is to write for one request. */
export type Output =
  | { kind: "unscripted" }
  | { kind: "endless" }
  | { kind: "scripted"; message: AssistantMessage };

export interface Exchange {
  /** The request to pass on. */
  body: object;
  /** The text that the model is given. */
  prompt: string;
  /** Whether a scripted reply counts against the request's output cap. */
  obeysCap: boolean;
  /** The server's counts, once it has begun to write or the client has hung up. There are none if it never began. */
  measure(progress: Chunk["prompt_progress"], hasOutput: boolean): Promise<Reading | undefined>;
}

export interface RealServer {
  readonly url: string;
  /** What models.json says of its models. */
  readonly model: object;
  prepare(body: Body, output: Output): Promise<Exchange>;
}
