// This reads the event stream of Chat Completions, as llama.cpp and Ollama write it.

export interface Chunk {
  choices?: { index: number; delta: object; finish_reason: string | null }[];
  usage?: { prompt_tokens: number; completion_tokens: number; prompt_tokens_details?: { cached_tokens: number } };
  prompt_progress?: { total: number; cache: number; processed: number; time_ms: number };
  error?: { message: string };
}

/** Each event comes as it was sent, without the blank line that ends it. */
export async function* readEvents(response: Response): AsyncGenerator<string> {
  let rest = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const events = (rest + text).split("\n\n");
    rest = events.pop()!;
    yield* events;
  }
}

/** A comment and the closing `[DONE]` hold no chunk. */
export function parseChunk(event: string): Chunk | undefined {
  return event.startsWith("data: {") ? JSON.parse(event.slice("data: ".length)) : undefined;
}

export function toEvent(chunk: Chunk): string {
  return `data: ${JSON.stringify(chunk)}`;
}
