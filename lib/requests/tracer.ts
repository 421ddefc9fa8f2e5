// This file notes what a request holds after each extension's turn, so that lib/analysis/culprits.ts can name the one
// behind a break. What it notes stays in memory.

import { getCurrentSystemMessage, getSystemMessageText } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Reading, Trace } from "../analysis/culprits.ts";
import { fingerprintTools } from "../analysis/fingerprint.ts";
import { checksum, type Fields } from "../json.ts";
import type { Observer, ProbedEvent } from "../pi/probes.ts";
import { isSystem, type Message } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { toPlain } from "../wire/breakpoints.ts";
import { takeSnapshot } from "../wire/read.ts";

export class Tracer implements Observer {
  /** It holds the latest pass of each event. That of `before_agent_start` serves all requests of its run. */
  readonly #trace: Trace = {};

  constructor(private readonly findWire: (ctx: ExtensionContext) => Wire | undefined) {}

  /** Returns the way of the latest request. */
  copyTrace(): Trace {
    return { ...this.#trace };
  }

  noteStart(event: ProbedEvent, ctx: ExtensionContext): void {
    const start = this.#read(event, ctx);
    this.#trace[event.type] = start && { start, turns: [] };
  }

  noteExtension(extension: string, handlesEvent: boolean, event: ProbedEvent, ctx: ExtensionContext): void {
    const pass = this.#trace[event.type];
    if (!pass) return;
    const input = pass.turns.at(-1)?.reading ?? pass.start;
    const reading = handlesEvent ? this.#read(event, ctx) : input;
    if (reading) pass.turns.push({ extension, reading });
    else delete this.#trace[event.type];
  }

  /** An extension may hand on data of any shape. pi would show an error here as a fault of the request. */
  #read(event: ProbedEvent, ctx: ExtensionContext): Reading | undefined {
    try {
      if (event.type === "before_agent_start") return { prompt: event.systemPrompt.split("\n") };
      if (event.type !== "before_provider_request") return readMessages(event.messages);
      const wire = this.findWire(ctx);
      return wire && readPayload(wire, event.payload);
    } catch {
      return undefined;
    }
  }
}

/** Only a message's role and content count, since an extension may give the same message a new timestamp each time. */
function readMessages(messages: Message[]): Reading {
  const head = getCurrentSystemMessage(messages.filter(isSystem));
  const conversation = convertToLlm(messages.filter((message) => !isSystem(message)));
  return {
    prompt: head ? getSystemMessageText(head).split("\n") : [],
    ...readTools((head?.toolsAdded ?? []).map((tool) => ({ ...tool }))),
    messages: conversation.map(({ role, content }) => sumItem({ role, content })),
  };
}

function readPayload(wire: Wire, payload: unknown): Reading {
  const { text, tools, settings, items } = takeSnapshot(wire, payload);
  return {
    prompt: text.split("\n"),
    ...readTools(tools),
    settings: Object.entries(settings).map(([name, value]) => `${name} ${checksum(value)}`),
    messages: items.map(sumItem),
  };
}

/** The checksums are sorted, because `toolNames` shows a change of order. */
function readTools(tools: readonly Fields[]): Pick<Reading, "toolNames" | "tools"> {
  const fingerprints = fingerprintTools(tools);
  return {
    toolNames: fingerprints.map(({ name }) => name),
    tools: fingerprints.map(({ sum }) => String(sum)).sort(),
  };
}

function sumItem(item: Fields): string {
  return String(checksum(toPlain(item)));
}
