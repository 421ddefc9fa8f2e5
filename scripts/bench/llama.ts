import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import type { Request } from "../../tests/support/request.ts";
import { CONTEXT_TOKENS } from "./gguf.ts";

export interface Reading {
  /** The tokens that the server had to process. */
  read: number;
  /** The tokens that it took from its cache. */
  cached: number;
}

export function requireLlamaServer(): void {
  if (!spawnSync("llama-server", ["--version"]).error) return;
  throw new Error(
    "Cannot measure a real cache: llama-server is not on PATH. " +
      "`micromamba create -y -p DIR -c conda-forge llama.cpp` puts one in DIR/bin.",
  );
}

/** Sends recorded requests, in order, to a llama-server that has seen nothing else. */
export async function replay(requests: Request[], modelFile: string, ramCache: boolean): Promise<Reading[]> {
  const port = findFreePort();
  const flags =
    `--host 127.0.0.1 --port ${port} -c ${CONTEXT_TOKENS} -np 1 -fa on --jinja --offline --no-ui --no-warmup`;
  const args = ["-m", modelFile, ...flags.split(" "), ...ramCache ? [] : ["--cache-ram", "0"]];
  const server = spawn("llama-server", args, { stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(server, "close");
  let log = "";
  server.stderr.on("data", (chunk) => log += chunk);
  try {
    const url = `http://127.0.0.1:${port}`;
    while (!await fetch(`${url}/health`).then(({ ok }) => ok, () => false)) {
      if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server did not start:\n${log}`);
      await setTimeout(50);
    }
    const readings: Reading[] = [];
    for (const request of requests) readings.push(await send(url, request));
    return readings;
  } finally {
    server.kill();
    await closed;
  }
}

async function send(url: string, { body }: Request): Promise<Reading> {
  const unstreamed = { stream: undefined, stream_options: undefined, max_completion_tokens: undefined };
  const response = await fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    body: JSON.stringify({ ...body, ...unstreamed, max_tokens: 1, temperature: 0 }),
  });
  if (!response.ok) throw new Error(`llama-server refused a request: ${await response.text()}`);
  const { timings } = await response.json();
  return { read: timings.prompt_n, cached: timings.cache_n };
}

function findFreePort(): number {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}
