import { spawnSync } from "node:child_process";
import { ServerProgram } from "../../tests/servers/support/program.ts";
import type { Request } from "../../tests/support/request.ts";
import type { Reading } from "../../tests/support/server.ts";

/** The variable LLAMA_SERVER picks another build than the one on PATH. */
const PROGRAM = Deno.env.get("LLAMA_SERVER") ?? "llama-server";
const FLAGS = "--host 127.0.0.1 -fa on --jinja --offline --no-ui --no-warmup".split(" ");

/** A real llama-server on loopback. */
export class LlamaServer extends ServerProgram {
  protected flags: string[];

  /** Without a model it is a router. */
  constructor(modelFile?: string, flags: string[] = []) {
    requireProgram();
    super();
    this.flags = modelFile ? ["-m", modelFile, ...flags] : flags;
  }

  async start(): Promise<this> {
    await this.launch([PROGRAM, "--port", String(this.port), ...FLAGS, ...this.flags], {}, "/health");
    return this;
  }

  /** Has it read a request, and answer with one token. */
  async measure({ body }: Request): Promise<Reading> {
    const unstreamed = { stream: undefined, stream_options: undefined, max_completion_tokens: undefined };
    const question = { ...body, ...unstreamed, max_tokens: 1, temperature: 0 };
    const { timings } = await this.ask<{ timings: Record<string, number> }>("/v1/chat/completions", question);
    return { read: timings.prompt_n, cached: timings.cache_n };
  }
}

function requireProgram(): void {
  if (!spawnSync(PROGRAM, ["--version"]).error) return;
  throw new Error(
    `Cannot measure a real cache: ${PROGRAM} is not on PATH. ` +
      "`micromamba create -y -p DIR -c conda-forge llama.cpp` puts one in DIR/bin.",
  );
}
