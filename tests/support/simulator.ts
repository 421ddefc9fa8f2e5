// The steps by which pi builds a request, around pi's real session manager, for when a pi process is too slow:
// thousands of random histories, or a conversation of 10,000 messages.

import { getCurrentSystemMessage, getSystemMessageText } from "@earendil-works/pi-ai";
import { convertToLlm, SessionManager } from "@earendil-works/pi-coding-agent";
import { assistant, patch, tool, user } from "./entries.ts";

const isSystem = (message) => message.role === "system";
const fold = (messages) => [getCurrentSystemMessage(messages), ...messages.filter((message) => !isSystem(message))];

export class Simulator {
  session = SessionManager.inMemory();
  model = { provider: "p", id: "m", api: "openai-completions" };
  /** What the next run starts with. In `force`, `$PROMPT` stands for the rendered sections. */
  sections = {};
  tools = ["read"];
  force;
  /** Another extension's `context` handler. */
  filter;
  notices = [];
  /** Wraps each call of a handler. */
  around = (handler, event, ctx) => handler(event, ctx);

  #extension;
  #handlers;
  #forced;
  #ticks = 0;

  constructor(extension) {
    this.#extension = extension;
    this.restart();
  }

  restart() {
    this.#handlers = [];
    this.#forced = undefined;
    this.#extension({
      on: (type, handler) => this.#handlers.push([type, handler]),
      appendEntry: (type, data) => this.session.appendCustomEntry(type, data),
      registerEntryRenderer() {},
      registerCommand() {},
      getActiveTools: () => this.tools,
    });
  }

  /** Timestamps repeat, as they do on a fast machine. */
  get now() {
    return Math.floor(this.#ticks++ / 5);
  }

  get wanted() {
    return this.#forced ?? getSystemMessageText(this.#head());
  }

  async startRun(text) {
    const systemPromptOptions = {};
    await this.#emit("before_agent_start", () => ({ systemPromptOptions }));
    this.writePatch();
    this.#forced = this.force?.replace("$PROMPT", () => getSystemMessageText(this.#head()));
    systemPromptOptions.forceSystemPrompt = this.#forced;
    this.session.appendMessage(user(this.now, text));
  }

  writePatch() {
    const { sections = {}, toolsAdded = [] } = this.#head() ?? {};
    const changed = Object.keys({ ...sections, ...this.sections })
      .map((name) => [name, this.sections[name] ?? null]).filter(([name, text]) => text !== sections[name]);
    const tools = {
      toolsAdded: this.tools.filter((name) => !toolsAdded.some((t) => t.name === name)).map((name) => tool(name)),
      toolsRemoved: toolsAdded.filter(({ name }) => !this.tools.includes(name)).map(({ name }) => ({ name })),
    };
    if (changed.length + tools.toolsAdded.length + tools.toolsRemoved.length === 0) return;
    this.session.appendMessage(patch(this.now, Object.fromEntries(changed), tools));
  }

  /** One request and its reply. Returns the payload, and the one that pi alone would have sent. */
  async request(reply = {}) {
    const saved = this.session.buildSessionContext().messages;
    const built = this.filter ? fold(saved.filter((message) => isSystem(message) || this.filter(message))) : saved;
    let messages = structuredClone(built);
    await this.#emit("context_with_system", () => ({ messages }), (result) => messages = result.messages);
    let payload = this.#toPayload(messages);
    await this.#emit("before_provider_request", () => ({ payload }), (result) => payload = result);
    const message = assistant(this.now, { model: this.model.id, ...reply });
    await this.#emit("message_end", () => ({ message }));
    this.session.appendMessage(message);
    return { payload, alone: this.#toPayload(built) };
  }

  #head() {
    return getCurrentSystemMessage(this.session.buildSessionContext().messages);
  }

  #toPayload(messages) {
    const [head, ...rest] = fold(messages);
    return {
      tools: head.toolsAdded ?? [],
      messages: [
        { role: "system", content: this.#forced ?? getSystemMessageText(head) },
        ...convertToLlm(rest).map(({ role, content }) => ({ role, content })),
      ],
    };
  }

  async #emit(type, makeEvent, accept) {
    const ctx = {
      model: this.model,
      sessionManager: this.session,
      getSystemPrompt: () => this.#forced ?? "",
      modelRegistry: { find() {} },
      hasUI: true,
      ui: { notify: (text) => this.notices.push(text) },
    };
    for (const [name, handler] of this.#handlers) {
      const result = name === type ? await this.around(handler, makeEvent(), ctx) : undefined;
      if (result !== undefined) accept(result);
    }
  }
}
