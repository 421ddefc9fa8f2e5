// Each of these extensions has one bad habit. `state` is what the history has done so far, the same in both twins.

import { lines } from "../support/samples.ts";

const SECRETS = /secret-\d+/g;
/** This matches secrets, which some neighbours redact, and other marked text of the system prompt. */
export const PRIVATE = /(secret|memo)-\d+/g;
export const FACTS = /fact-\d+/g;

const replace = (value, pattern, text) => JSON.parse(JSON.stringify(value).replace(pattern, text));
const redact = (value) => replace(value, SECRETS, "[x]");
const text = (text) => [{ type: "text", text }];
const isSystem = ({ role }) => role === "system" || role === "developer";
const itemsOf = (payload) => payload.messages ?? payload.input;

/** Returns the position of the third last prompt. */
const findRecent = (messages) => [...messages.keys()].filter((i) => messages[i].role === "user").at(-3) ?? 0;

function stubOld(role, stub) {
  return (pi) =>
    pi.on("context", ({ messages }) => {
      for (const old of messages.slice(0, findRecent(messages))) {
        if (old.role === role) old.content = [...text(stub), ...old.content.filter(({ type }) => type === "toolCall")];
      }
    });
}

export const NEIGHBOURS = {
  "sends the last three turns": (pi) =>
    pi.on("context", ({ messages }) => ({ messages: messages.slice(findRecent(messages)) })),
  "cuts the first turn out of the payload": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      const items = itemsOf(payload);
      const [first, second] = [...items.keys()].filter((i) => /Prompt fact/.test(JSON.stringify(items[i])));
      if (!second || items[second].role !== "user") return;
      const patches = items.splice(first, second - first).filter(isSystem);
      // Anthropic takes a system message only before a reply.
      items.splice(first + 1, 0, ...patches);
    }),
  "stubs old replies": stubOld("assistant", "(An old reply.)"),
  "stubs old tool results": stubOld("toolResult", "(An old result.)"),
  "clips tool results": (pi) =>
    pi.on("context", ({ messages }) => {
      for (const { role, content } of messages) {
        if (role === "toolResult") content[0].text = content[0].text.slice(0, 900);
      }
    }),
  "inserts an unsaved message": (pi) =>
    pi.on(
      "context",
      ({ messages }) => ({ messages: [...messages, { role: "user", content: "A hint.", timestamp: 1 }] }),
    ),
  "saves an edit that takes secrets out": (pi) =>
    pi.on("agent_before_settle", (_event, ctx) => {
      const entry = ctx.sessionManager.getBranch().findLast(({ message }) => message?.role === "user");
      if (!entry || !JSON.stringify(entry).match(SECRETS)) return;
      const replacement = { content: redact(entry.message.content) };
      return { entries: [{ type: "context_edit", targetId: entry.id, replacement }] };
    }),
  "has a plan mode": (pi, state) => {
    const plans = () => state.step % 6 < 2;
    pi.on("before_agent_start", () => plans() && { message: { customType: "plan", content: "Only plan." } });
    pi.on("context", ({ messages }) => ({ messages: messages.filter((one) => plans() || one.customType !== "plan") }));
  },

  "redacts messages": (pi) => pi.on("context", ({ messages }) => ({ messages: redact(messages) })),
  "redacts system messages": (pi) =>
    pi.on("context_with_system", ({ messages }) => ({
      messages: messages.map((message) => isSystem(message) ? redact(message) : message),
    })),
  "redacts the payload": (pi) => pi.on("before_provider_request", ({ payload }) => redact(payload)),
  "redacts the payload's system prompt": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      if (payload.system) payload.system = redact(payload.system);
      for (const item of itemsOf(payload).filter(isSystem)) Object.assign(item, redact(item));
    }),
  "rewords the payload's messages": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      for (const item of itemsOf(payload)) if (!isSystem(item)) Object.assign(item, replace(item, /The key/g, "It"));
    }),
  "redacts, and restores its placeholders in the reply": (pi) => {
    pi.on("context", ({ messages }) => ({ messages: replace(messages, /secret-(\d+)/g, "vault-$1") }));
    pi.on("message_end", ({ message }) => ({ message: replace(message, /vault-(\d+)/g, "secret-$1") }));
  },
  "aborts a request that has a secret": (pi) =>
    pi.on("before_provider_request", ({ payload }, ctx) => {
      if (JSON.stringify(payload).match(SECRETS)) ctx.abort();
    }),
  "signs each request with a token that changes": (pi, state) =>
    pi.on("before_provider_headers", ({ headers }) => void (headers["x-token"] = String(state.step))),
  "signs the system prompt": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      const [first] = itemsOf(payload);
      if (isSystem(first) && first.content?.startsWith?.("You are")) first.content += "\nSigned.";
    }),
  "keeps one block of each prompt": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      for (const item of itemsOf(payload)) {
        if (item.role === "user" && item.content[0]?.text) item.content = item.content.slice(0, 1);
      }
    }),

  "guards a tool in the reply": (pi) =>
    pi.on("message_end", ({ message }) => {
      if (message.role !== "assistant" || !pi.getActiveTools().includes("late")) return;
      const defuse = (block) => block.name === "late" ? { ...block, name: "job", arguments: { size: 1 } } : block;
      return { message: { ...message, content: message.content.map(defuse) } };
    }),
  "blocks a tool": (pi) => pi.on("tool_call", ({ toolName }) => toolName === "late" && { block: true, reason: "No." }),

  "writes some summaries": (pi, state) => {
    const summary = "Theirs.";
    pi.on("session_before_compact", ({ preparation }) => state.step % 2 && { compaction: { ...preparation, summary } });
    pi.on("session_before_tree", () => state.step % 2 && { summary: { summary } });
  },
  "vetoes some summaries": (pi, state) => {
    for (const event of ["session_before_compact", "session_before_tree"]) {
      pi.on(event, () => state.step % 3 === 0 && { cancel: true });
    }
  },
  "edits what pi has prepared": (pi, state) =>
    pi.on("session_before_compact", ({ preparation }) => {
      preparation.messagesToSummarize.push({ role: "user", content: `fact-9${state.step}000`, timestamp: 1 });
    }),
  "labels a branch": (pi) => pi.on("session_before_tree", () => ({ label: "Left." })),

  "has a clock": (pi, state) =>
    pi.on("before_agent_start", (event) => void (event.systemPromptOptions.sections.clock = `Step ${state.step}.`)),
  "forces the prompt": (pi, state) =>
    pi.on(
      "before_agent_start",
      ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\n\nMood memo-${state.step >> 2}.` }),
    ),
  "switches between presets": (pi, state) =>
    pi.on("before_agent_start", ({ systemPrompt }) => ({
      systemPrompt: `${systemPrompt}\n\n# Preset\nRules:\n- Be careful.\n- Be memo-${90 + (state.step >> 1) % 3}.`,
    })),
  "has a mode for a while": (pi, state) =>
    pi.on(
      "before_agent_start",
      ({ systemPrompt }) => state.step % 5 > 2 && { systemPrompt: `${systemPrompt}\n\nChange no file, memo-80.` },
    ),
  "recalls other text for each prompt": (pi, state) =>
    pi.on("before_agent_start", ({ systemPrompt }) => ({
      systemPrompt: `<recalled>\n${lines(30, `memo-${700 + state.step}`)}\n</recalled>\n\n${systemPrompt}`,
    })),
  "begins to redact the prompt": (pi, state) =>
    pi.on("before_agent_start", ({ systemPrompt }) => state.step > 4 && { systemPrompt: redact(systemPrompt) }),
  "caps the payload's system prompt": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      const [first] = itemsOf(payload);
      if (isSystem(first) && typeof first.content === "string") first.content = first.content.slice(0, 9_000);
    }),
  "splits the payload's system prompt": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      const [first] = itemsOf(payload);
      if (isSystem(first) && typeof first.content === "string") {
        first.content = first.content.split(/\n\n(?=<cwd>)/).flatMap(text);
      }
    }),
  "adds a block of empty lines to the payload's system prompt": (pi) =>
    pi.on("before_provider_request", ({ payload }) => {
      const [first] = itemsOf(payload);
      if (isSystem(first) && typeof first.content === "string") {
        first.content = [first.content, "\n\n", "Be kind."].flatMap(text);
      }
    }),
  "saves an entry without a type": (pi) => pi.on("agent_start", () => pi.appendEntry({ turns: 1 })),
  "throws": (pi) => {
    for (const event of ["context", "before_provider_request", "message_end", "session_before_compact"]) {
      pi.on(event, () => Promise.reject(new Error("On purpose.")));
    }
  },
};
