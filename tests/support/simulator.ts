// The steps by which pi builds a request, around pi's real session manager, for when a pi process is too slow:
// hundreds of random histories.

import {
  getCurrentSystemMessage,
  getSystemMessageText,
  renderSystemMessageUpdate,
  resolveTranscript,
  resolveTranscriptTools,
} from "@earendil-works/pi-ai";
import { convertToLlm, SessionManager } from "@earendil-works/pi-coding-agent";
import { assistant, patch, tool, user } from "./entries.ts";

const isSystem = (message) => message.role === "system";
const fold = (messages) => [getCurrentSystemMessage(messages), ...messages.filter((message) => !isSystem(message))];

export class Simulator {
  session = SessionManager.inMemory();
  model = { provider: "p", id: "m", api: "openai-completions", compat: {} };
  settings = {};
  /** What the next run starts with. In `force`, `$PROMPT` stands for the rendered sections. */
  sections = {};
  tools = [tool("read")];
  force;
  /** Another extension's `context` handler. */
  filter;
  /** An earlier extension's `before_provider_request` handler. */
  redact = (payload) => payload;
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
      getCommands: () => [],
      getSettings: () => this.settings,
      getThinkingLevel: () => "off",
      getActiveTools: () => this.tools.map(({ name }) => name),
      getAllTools: () => this.tools.map((tool) => ({ ...tool, sourceInfo: { source: "local" } })),
    });
  }

  /** Timestamps repeat, as they do on a fast machine. */
  get now() {
    return Math.floor(this.#ticks++ / 3);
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
    const { sections = {}, toolsAdded: before = [] } = this.#head() ?? {};
    const changed = Object.keys({ ...sections, ...this.sections })
      .map((name) => [name, this.sections[name] ?? null]).filter(([name, text]) => text !== sections[name]);
    const lacks = (tools) => (tool) => !tools.some((other) => JSON.stringify(other) === JSON.stringify(tool));
    const toolsAdded = this.tools.filter(lacks(before));
    const toolsRemoved = before.filter(lacks(this.tools)).map(({ name }) => ({ name }));
    if (changed.length + toolsAdded.length + toolsRemoved.length === 0) return;
    // A request takes more than a millisecond, so no two patches share a timestamp.
    this.#ticks += 3;
    this.session.appendMessage(patch(this.now, Object.fromEntries(changed), { toolsAdded, toolsRemoved }));
  }

  /** One request and its reply. Returns the payload, the one that pi alone would have sent, and the saved reply. */
  async request(reply) {
    const saved = this.session.buildSessionContext().messages;
    const built = this.filter ? fold(saved.filter((message) => isSystem(message) || this.filter(message))) : saved;
    let messages = structuredClone(built);
    await this.#emit("context_with_system", () => ({ messages }), (result) => messages = result.messages);
    let payload = this.redact(this.#toPayload(messages));
    await this.#emit("before_provider_request", () => ({ payload }), (result) => payload = result);
    let message = assistant(this.now, { api: this.model.api, model: this.model.id, ...reply(payload) });
    await this.#emit("message_end", () => ({ message }), (result) => message = result.message);
    this.session.appendMessage(message);
    return { payload, alone: this.redact(this.#toPayload(built)), message };
  }

  #head() {
    return getCurrentSystemMessage(this.session.buildSessionContext().messages);
  }

  /** The shape of Chat Completions. A patch also has its `sections`, for the test to read. */
  #toPayload(messages) {
    const { supportsMidConvoSystemMessages, supportsMidConvoToolAdditions } = this.model.compat;
    const inPlace = supportsMidConvoSystemMessages && this.#forced === undefined;
    const all = resolveTranscript({ messages: convertToLlm(messages) }, inPlace).messages;
    const support = supportsMidConvoToolAdditions ? "additions" : "none";
    const { requestTools, foldedSystemMessages } = resolveTranscriptTools(all, support);
    const declaring = all.filter(isSystem).slice(foldedSystemMessages);
    const [head, ...rest] = all;
    const toItems = (message) => {
      if (message.stopReason === "error") return [];
      if (!isSystem(message)) return { role: message.role.replace("toolResult", "tool"), content: message.content };
      const tools = declaring.includes(message) ? message.toolsAdded ?? [] : [];
      const content = renderSystemMessageUpdate(message);
      return content || tools.length > 0 ? { role: "system", content, sections: message.sections, tools } : [];
    };
    return {
      tools: requestTools.map((tool) => ({ function: tool })),
      messages: [{ role: "system", content: this.#forced ?? getSystemMessageText(head) }, ...rest.flatMap(toItems)],
    };
  }

  async #emit(type, makeEvent, accept) {
    const ctx = {
      model: this.model,
      sessionManager: this.session,
      getSystemPrompt: () => this.#forced ?? "",
      hasUI: true,
      ui: { notify: (text) => this.notices.push(text) },
    };
    for (const [name, handler] of this.#handlers) {
      const result = name === type ? await this.around(handler, makeEvent(), ctx) : undefined;
      if (result !== undefined) accept(result);
    }
  }
}
