// This is what the proxy needs of llama.cpp and of Ollama.

import type { Body } from "../../support/request.ts";
import type { Reading } from "../../support/server.ts";
import type { Chunk } from "./chunks.ts";

/** Chat Completions has a scripted reply in this form. */
export interface AssistantMessage {
  role: "assistant";
  content: string;
  reasoning_content?: string;
  tool_calls?: { index: number; id: string; type: "function"; function: { name: string; arguments: string } }[];
}

/** The output is what the model is to write for one request. */
export type Output =
  | { kind: "unscripted" }
  | { kind: "endless" }
  | { kind: "scripted"; message: AssistantMessage };

export interface Exchange {
  /** The proxy passes this on to the server. */
  body: object;
  /** The model is given this text. */
  prompt: string;
  /** If this holds, a scripted reply counts against the request's output cap. */
  obeysCap: boolean;
  /** It is called at the first output, or when the client hangs up. A request that never began has no counts. */
  measure(progress: Chunk["prompt_progress"], hasOutput: boolean): Promise<Reading | undefined>;
}

export interface RealServer {
  readonly url: string;
  /** models.json says this of its models. */
  readonly model: object;
  prepare(body: Body, output: Output): Promise<Exchange>;
}
