// This answers questions as a llama-server with one slot does. tests/servers/claims_test.ts checks that.

import type { Program, Question } from "./questions.ts";
import { Request } from "./request.ts";
import type { ModelServer } from "./server.ts";

const DEFAULT_WINDOW = 1_000_000;

export class ScriptedLlama implements Program {
  /** The real one makes up this marker at each start. */
  #mediaMarker = crypto.randomUUID();
  #isAsleep = false;
  #taskCount = 0;
  /** It is undefined if the slot has had no task since the model was loaded. */
  #lastTask?: number;

  constructor(private readonly server: ModelServer) {}

  answer({ path, body }: Question): Response | undefined {
    if (path === "/props") return Response.json(this.#describe());
    if (path === "/slots") return Response.json(this.#listSlots());
    if (path === "/apply-template" && body) return Response.json({ prompt: this.#render(new Request(body)) });
  }

  begin(): void {
    this.#isAsleep = false;
    this.#lastTask = this.#taskCount++;
  }

  sleep(): void {
    this.server.cache.clear();
    this.#isAsleep = true;
    this.#lastTask = undefined;
  }

  restart(): void {
    this.sleep();
    this.#isAsleep = false;
    this.#taskCount = 0;
    this.#mediaMarker = crypto.randomUUID();
  }

  #describe(): object {
    const { asleep = false, window = DEFAULT_WINDOW } = this.server.quirks;
    return {
      default_generation_settings: { n_ctx: window },
      total_slots: 1,
      media_marker: `<__media_${this.#mediaMarker}__>`,
      endpoint_slots: true,
      is_sleeping: asleep || this.#isAsleep,
    };
  }

  #listSlots(): object[] {
    const { isBusy, window = DEFAULT_WINDOW } = this.server.quirks;
    this.#isAsleep = false;
    const hasOtherClient = isBusy?.() === true;
    const isProcessing = hasOtherClient || this.server.open.size > 0;
    const task = hasOtherClient ? this.#taskCount : this.#lastTask;
    return [{ id: 0, n_ctx: window, is_processing: isProcessing, id_task: task }];
  }

  /** The template is the one that the cache goes by. That renders JSON, and a real one leaves text unescaped. */
  #render(request: Request): string {
    this.#isAsleep = false;
    const json = this.server.quirks.render?.(request) ?? request.bytes;
    return json.replace(/\\["\\nrt]/g, (escaped) => JSON.parse(`"${escaped}"`));
  }
}

/** As in Qwen3.5's template, only replies since the last user message have a block for reasoning, even an empty one. */
export function rewritesLastRun({ head, items, roles }: Request): string {
  const lastPrompt = roles.lastIndexOf("user");
  const rendered = items.map(({ reasoning_content = "", ...item }, index) => {
    const hasBlock = item.role === "assistant" && index > lastPrompt;
    return JSON.stringify(hasBlock ? { reasoning_content, ...item } : item) + "\n";
  });
  return head + rendered.join("");
}
