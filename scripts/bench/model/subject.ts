// The model under test, and real pi in front of it.

import { existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { type AssistantMessage, contentText, type ToolCall } from "@earendil-works/pi-ai";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { isReply, splitModelKey } from "../../../lib/session/messages.ts";
import { type Options, Pi } from "../../../tests/support/pi.ts";
import { ROOT, type Sandbox } from "../../../tests/support/sandbox.ts";
import { LlamaServer } from "../llama.ts";

const CONTEXT_TOKENS = 8_192;
const RUN_TIMEOUT_MS = 900_000;
const OWN_TOOLS = ["read", "bash", "edit", "write", "work"];
/** props.ts comes first, because the puppet builds a forced prompt from the one that it finds. */
const EXTENSIONS = ["scripts/bench/model/props.ts", "tests/support/puppet.ts"].map((path) => join(ROOT, path));

/** A first turn that has nothing to do with any case. On a sum, a small model would make up a tool. */
export const OPENER = "Are you ready? Yes or no.";

export interface Answer {
  text: string;
  calls: ToolCall[];
}

export interface Subject extends AsyncDisposable {
  /** Of pi's own tools the model gets only `tools`. `maxTokens` caps the replies of a GGUF model. A provider's model keeps the user's own limits. */
  open(options: Options, tools: string[], maxTokens: number): Promise<Pi>;
}

/** `name` is the path of a GGUF file, or `provider/id` of a model that the user's own pi can use. */
export function checkSubject(name: string): void {
  if (name.endsWith(".gguf") ? existsSync(name) : name.includes("/")) return;
  throw new Error(`Cannot find the model "${name}": expected a .gguf file that exists, or provider/id.`);
}

/** `template` is a file that replaces the chat template of a GGUF model. */
export async function startSubject(name: string, template?: string): Promise<Subject> {
  if (!name.endsWith(".gguf")) {
    const [provider, id] = splitModelKey(name);
    return {
      open: (options, tools) => openPi(options, tools, provider, id, lendOwnModels),
      async [Symbol.asyncDispose]() {},
    };
  }
  const flags = ["-c", String(CONTEXT_TOKENS), "-np", "1", ...template ? ["--chat-template-file", template] : []];
  const llama = await new LlamaServer(name, flags).start();
  return {
    open: (options, tools, maxTokens) =>
      openPi(options, tools, "llama", "subject", (box) => {
        // pi-ai keeps 4,096 tokens of the window back, which these short conversations can do without.
        const model = {
          id: "subject",
          contextWindow: 2 * CONTEXT_TOKENS,
          maxTokens,
          samplingParams: { temperature: 0 },
        };
        const llamaProvider = {
          baseUrl: `${llama.url}/v1`,
          api: "openai-completions",
          apiKey: "none",
          models: [model],
        };
        box.write("agent/models.json", { providers: { llama: llamaProvider } });
        return {};
      }),
    [Symbol.asyncDispose]: () => llama[Symbol.asyncDispose](),
  };
}

/** Links, not copies: pi may renew a login, and the old token then ends. Returns the user's environment, for its keys. */
function lendOwnModels(box: Sandbox): Record<string, string> {
  for (const file of ["models.json", "auth.json"]) {
    rmSync(box.path(`agent/${file}`), { force: true });
    if (existsSync(join(getAgentDir(), file))) symlinkSync(join(getAgentDir(), file), box.path(`agent/${file}`));
  }
  return process.env as Record<string, string>;
}

async function openPi(
  options: Options,
  tools: string[],
  provider: string,
  id: string,
  configure: (box: Sandbox) => Record<string, string>,
): Promise<Pi> {
  const excluded = OWN_TOOLS.filter((name) => !tools.includes(name));
  const pi = new Pi({
    ...options,
    puppet: false,
    extensions: EXTENSIONS,
    // In a folded request keep sends notes to any model, also to one that would take pi's patches.
    orders: { ...options.orders, copy: true },
    args: ["--provider", provider, "--model", id, "--exclude-tools", excluded.join(",")],
    timeoutMs: RUN_TIMEOUT_MS,
  });
  pi.options.inherit = configure(pi.box);
  try {
    return await pi.open();
  } catch (error) {
    await pi[Symbol.asyncDispose]();
    throw error;
  }
}

/** The model's first reply to a prompt. */
export async function ask(pi: Pi, prompt: string): Promise<Answer> {
  const before = existsSync(pi.sessionFile!) ? pi.entries.length : 0;
  await pi.prompt(prompt);
  const replies = pi.entries.slice(before).filter(isReply).map(({ message }): AssistantMessage => message);
  const reply = replies.find(({ stopReason }) => stopReason !== "error");
  if (!reply) throw new Error(`The model failed: ${replies.at(-1)?.errorMessage}`);
  return { text: contentText(reply.content), calls: reply.content.filter((block) => block.type === "toolCall") };
}
