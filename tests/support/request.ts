// Reads request bodies the way a prefix cache does. It shares no code with the package, so that it can judge it.

export type Fields = Record<string, unknown>;

export interface Body extends Fields {
  model: string;
}

export const list = (value: unknown): Fields[] => Array.isArray(value) ? value : [];
export const fields = (value: unknown): Fields => (value ?? {}) as Fields;

const TEXT_KEYS = [
  "text",
  "content",
  "output",
  "parts",
  "result",
  "toolResult",
  "functionResponse",
  "response",
  "error",
];

const NO_OPTIONS = [
  ..."messages input contents context system instructions systemInstruction system_instruction tools".split(" "),
  ..."prompt_cache_key promptCacheKey sessionId return_progress".split(" "),
];

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value !== "object" || value === null) return "";
  if (Array.isArray(value)) return value.filter((block) => !block.cachePoint).map(textOf).join("\n");
  return textOf(TEXT_KEYS.map((key) => fields(value)[key]).find((inner) => inner !== undefined));
}

/** Responses takes a breakpoint on a tool's output only if that is wrapped in a block. */
function unwrapOutput(output: unknown): unknown {
  const [first, ...others] = list(output);
  return first?.type === "input_text" && others.length === 0 ? first.text : output;
}

/** A provider does not count cache breakpoints, which move with each request, as content. */
function serialize(value: unknown): string {
  const withoutBreakpoints = (key: string, inner: unknown): unknown => {
    if (key === "cache_control" || key === "prompt_cache_breakpoint") return undefined;
    if (key === "output") return unwrapOutput(inner);
    return Array.isArray(inner) ? inner.filter((block) => !block?.cachePoint) : inner;
  };
  return JSON.stringify(value, withoutBreakpoints) + "\n";
}

/** What a gateway would pass on of one of pi's own messages. */
function convert({ role, content, sections, toolName, toolsAdded, toolsRemoved }: Fields): Fields {
  if (role !== "system") return { role, content, toolName };
  const text = [content, ...Object.values(fields(sections))].filter(Boolean).join("\n\n");
  return { role, content: text, tools: toolsAdded, toolsRemoved };
}

function isReply({ role, type }: Fields): boolean {
  return role === "assistant" || role === "model" || type === "model_output" || type === "function_call";
}

/** One request, as the server received it. */
export class Request {
  /** The system prompt. */
  readonly system: string;
  /** The head's tools, as the API declares them. */
  readonly declarations: Fields[];
  /** The conversation after the head. */
  readonly items: Fields[];
  /** The bytes of tools and system prompt. */
  readonly head: string;
  /** The bytes of the head and the conversation, in the order in which a provider reads them. */
  readonly bytes: string;

  constructor(readonly raw: string, readonly headers: Headers = new Headers(), readonly body: Body = JSON.parse(raw)) {
    const all = body.context
      ? list(fields(body.context).messages).map(convert)
      : list(body.messages ?? body.input ?? body.contents);
    const separate = body.system ?? body.instructions ?? body.systemInstruction ?? body.system_instruction;
    const start = separate ? 0 : all.findIndex(({ role }) => role !== "system" && role !== "developer");
    const leading = all.slice(0, start);
    const prompts = separate ? [separate] : leading.filter(({ content }) => content);
    const tools = [body, fields(body.toolConfig), ...leading].flatMap((holder) => list(holder.tools));

    this.declarations = tools.flatMap((tool) => list(tool.functionDeclarations ?? [tool]));
    this.system = textOf(prompts);
    this.items = all.slice(start);
    const prompt = prompts.map((message) => body.context ? textOf(message) : message);
    this.head = serialize(this.declarations) + serialize(prompt[0] ?? "");
    this.bytes = this.head + this.items.map(serialize).join("");
  }

  get tools(): string[] {
    return this.declarations.map((tool) => String(fields(tool.function ?? tool.toolSpec ?? tool).name));
  }

  /** The tools, without breakpoints. */
  get toolList(): string {
    return serialize(this.declarations);
  }

  /** Each message as JSON, without breakpoints, and with text in one form however it was wrapped for one. */
  get conversation(): string[] {
    return this.items.map((item) =>
      serialize(typeof item.content === "string" ? { ...item, content: [{ type: "text", text: item.content }] } : item)
        .trimEnd()
    );
  }

  /** All but the prompt, less what differs from one session to the next, and llama.cpp's switch for progress. */
  get options(): string {
    return JSON.stringify(this.body, (key, value) => NO_OPTIONS.includes(key) ? undefined : value);
  }

  /** Whether a message is the user's, and holds no tool result. */
  isPrompt(index: number): boolean {
    const isUsers = ["user", "user_input"].includes(this.roles[index]);
    return isUsers && !/"(tool_result|toolResult|functionResponse)"/.test(JSON.stringify(this.items[index]));
  }

  get roles(): string[] {
    return this.items.map((item) => String(item.role ?? item.type));
  }

  /** The cap on the reply's tokens, under whichever name the API has for it. */
  get outputLimit(): number | undefined {
    const limit = this.raw.match(/"max_?(?:output_?|completion_?)?tokens":(\d+)/i)?.[1];
    return limit === undefined ? undefined : Number(limit);
  }

  /** All that the model reads, but for the tools. */
  get text(): string {
    return `${this.system}\n${textOf(this.items)}`;
  }

  /** The text that follows the model's last turn. */
  get newest(): string {
    return textOf(this.items.slice(this.items.findLastIndex(isReply) + 1));
  }

  /** How many leading characters this request has in common with `other`. */
  shared(other: Request): number {
    return countShared(this.bytes, other.bytes);
  }
}

/** How many leading characters two texts have in common. */
export function countShared(a: string, b: string): number {
  let length = b.startsWith(a) ? a.length : 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** The positions, counted from 1, of the requests that do not extend the one before. */
export function breaks(requests: Request[]): number[] {
  return requests.flatMap((request, i) => i > 0 && !request.bytes.startsWith(requests[i - 1].bytes) ? [i + 1] : []);
}

/** The positions, counted from 1, of the requests whose head differs from that of the one before. */
export function newHeads(requests: Request[]): number[] {
  return requests.flatMap((request, i) => i > 0 && request.head !== requests[i - 1].head ? [i + 1] : []);
}

/** The characters that a prefix cache has to read for all requests but the first. */
export function charactersRead(requests: Request[]): number {
  return requests.slice(1).reduce((sum, request, i) => sum + request.bytes.length - request.shared(requests[i]), 0);
}

/** Whether a request is the package's own for a summary. */
export function asksForSummary({ newest }: Request): boolean {
  return newest.includes("Reply with a summary and nothing else.");
}

/** Whether a request asks for next to no reply, as a read-ahead and pi's cache warming do. */
export function onlyReads({ outputLimit = Infinity }: Request): boolean {
  return outputLimit <= 16;
}
