// The system prompt and tools that pi itself has, before any handler.

import { isDeepStrictEqual } from "node:util";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { checksum } from "../json.ts";
import { outline } from "../session/outline.ts";
import type { Moments } from "./moments.ts";

export class BasePrompt {
  /** Its first line. */
  readonly opening: string;
  /** The hashes of its blocks, in order. */
  readonly hashes: number[];
  /** The texts of its blocks. */
  readonly texts: ReadonlySet<string>;

  /** `own` is a checksum of the user's own part of it: SYSTEM.md, and what is appended to that. */
  constructor(readonly text: string, readonly own: number) {
    this.opening = /.*/.exec(text)![0];
    const blocks = outline([text], this.opening);
    this.hashes = blocks.map((block) => block.hash);
    this.texts = new Set(blocks.map((block) => block.text));
  }
}

export class BasePromptTracker {
  /** Index 0 has the checksum of the tools at the user's last prompt, and index 1 that at the latest request. */
  readonly toolSums: number[] = [];
  #latest?: { inputs: unknown; prompt: BasePrompt };
  #ofRun?: BasePrompt;

  constructor(private readonly pi: ExtensionAPI, private readonly moments: Moments) {}

  noteInput(): void {
    this.toolSums[0] = this.sumTools();
  }

  noteRunStart(): void {
    this.#ofRun = this.isKnown ? this.read() : undefined;
  }

  noteTurnStart(): void {
    this.toolSums[1] = this.sumTools();
  }

  get isKnown(): boolean {
    return this.moments.runner !== undefined;
  }

  /** Returns pi's prompt as it is now. Call it between runs, since pi gives a run's own prompt during one. */
  read(): BasePrompt {
    // A handler's own context would show what earlier handlers have added.
    const ctx = this.moments.runner!.createCommandContext();
    const options = ctx.getSystemPromptOptions();
    // The model is an input too, because pi 1.9 names it in the prompt while the options may still name the one before.
    const inputs = [options, ctx.model?.provider, ctx.model?.id, ctx.model?.name];
    if (this.#latest && isDeepStrictEqual(inputs, this.#latest.inputs)) return this.#latest.prompt;
    const prompt = new BasePrompt(ctx.getSystemPrompt(), checksum([options.customPrompt, options.appendSystemPrompt]));
    // A copy, since an extension's command may edit the options in place.
    this.#latest = { inputs: structuredClone(inputs), prompt };
    return prompt;
  }

  /** This is pi's prompt as it was at the start of the latest run. */
  get ofRun(): BasePrompt {
    return this.#ofRun ?? this.read();
  }

  sumTools(): number {
    const tools = new Map(
      this.pi.getAllTools().map(({ name, description, parameters }) => [name, [description, parameters]]),
    );
    // Their order here changes at a restart, and the order in which they are sent does not.
    return checksum(this.pi.getActiveTools().toSorted().map((name) => [name, tools.get(name)]));
  }
}
