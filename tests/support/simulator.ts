// The steps by which pi builds a request, around pi's real session manager and extension runner, for when even a
// session is too slow: hundreds of long random histories.

import {
  getCurrentSystemMessage,
  getSystemMessageText,
  renderSystemMessageUpdate,
  resolveTranscript,
  resolveTranscriptTools,
} from "@earendil-works/pi-ai";
import { convertToLlm, ExtensionRunner, SessionManager } from "@earendil-works/pi-coding-agent";
import { assistant, deepFreeze, patch, tool, user } from "./entries.ts";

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
  /** Another extension's `before_provider_request` handler. */
  redact = (payload) => payload;
  notices = [];

  #extension;
  #runner;
  #forced;
  #ticks = 0;

  constructor(extension) {
    this.#extension = extension;
    this.restart();
  }

  restart() {
    const handlers = new Map();
    const on = (type, handler) => handlers.set(type, [...handlers.get(type) ?? [], handler]);
    this.#runner = new ExtensionRunner([{ path: "extension", handlers }], {}, ".", this.session, {});
    this.#runner.createContext = () => this.#createContext();
    this.#runner.onError(({ error }) => this.notices.push(error));
    this.#forced = undefined;
    // The package must not edit pi's data in place.
    on("context_with_system", ({ messages }) => void deepFreeze([messages, this.session.getBranch()]));
    on("before_provider_request", ({ payload }) => deepFreeze(this.redact(payload)));
    this.#extension({
      on,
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
    await this.#runner.emit({ type: "before_agent_start", systemPromptOptions });
    await this.#runner.emit({ type: "agent_start" });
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
    const messages = await this.#runner.emitContext(built);
    const payload = await this.#runner.emitBeforeProviderRequest(deepFreeze(this.#toPayload(messages)));
    const written = assistant(this.now, { api: this.model.api, model: this.model.id, ...reply(payload) });
    const message = await this.#runner.emitMessageEnd({ type: "message_end", message: written }) ?? written;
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

  #createContext() {
    return {
      model: this.model,
      sessionManager: this.session,
      getSystemPrompt: () => this.#forced ?? "",
      hasUI: true,
      ui: { notify: (text) => this.notices.push(text) },
    };
  }
}
